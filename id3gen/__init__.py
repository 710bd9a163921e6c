"""A rule compiler: learn IF-THEN rules from a table, and emit them as Python, SQL or JSON."""

lazy from id3gen.api.classifier import ID3Classifier as ID3Classifier
lazy from id3gen.api.messages import Id3genWarning, StaleCountsWarning, UnseenCategoryWarning
lazy from id3gen.api.model_import import from_model
lazy from id3gen.api.rules import Rules, load, loads
lazy from id3gen.api.training import train
lazy from id3gen.base.errors import Id3genError

# ID3Classifier is not listed, so that `import *` works without the optional scikit-learn.
__all__ = [
    "Id3genError",
    "Id3genWarning",
    "Rules",
    "StaleCountsWarning",
    "UnseenCategoryWarning",
    "from_model",
    "load",
    "loads",
    "train",
]


def __dir__() -> list[str]:
    """Omit ID3Classifier, because `help` resolves every listed name."""
    return [name for name in globals() if name != "ID3Classifier"]
