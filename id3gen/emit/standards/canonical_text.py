"""Unicode normalization (NFC) for languages that lack it, but have regular expressions.

Only the characters of the known texts need to be composed: any other text is unseen either way.
"""

import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import permutations

MAX_CLUSTER_LENGTH = 6
"""In decomposed code points. The number of equivalent forms grows with its factorial."""
_LAST_DECOMPOSABLE_CODE_POINT = 0x2FA1D
_ASCII_EQUIVALENTS = {"K": ["\u212a"], ";": ["\u037e"], "`": ["\u1fef"]}

decompose_text = partial(unicodedata.normalize, "NFD")


def list_clusters(texts: Iterable[str]) -> list[str]:
    """Return the distinct characters, each with its combining marks, the longest first."""
    clusters: list[str] = []
    for text in texts:
        for index, character in enumerate(text):
            if index and unicodedata.combining(character):
                clusters[-1] += character
            else:
                clusters.append(character)
    return sorted(set(clusters), key=lambda cluster: (-len(decompose_text(cluster)), cluster))


def list_equivalent_forms(cluster: str) -> list[str]:
    """Return the other strings whose NFC is `cluster`, the longest first."""
    if cluster.isascii():
        return _ASCII_EQUIVALENTS.get(cluster, [])
    decomposed = decompose_text(cluster)
    orders = {"".join(order) for order in permutations(decomposed)}
    forms = {
        form
        for order in orders
        if decompose_text(order) == decomposed
        for form in _iter_compositions(order)
    }
    return sorted(forms - {cluster}, key=lambda form: (-len(form), form))


def _iter_compositions(decomposed: str) -> Iterator[str]:
    if not decomposed:
        yield ""
    for length in range(1, len(decomposed) + 1):
        prefix = decomposed[:length]
        for head in [prefix] * (length == 1) + _index_characters().get(prefix, []):
            yield from (head + tail for tail in _iter_compositions(decomposed[length:]))


@cache
def _index_characters() -> dict[str, list[str]]:
    """Return the decomposable characters by their decomposition."""
    characters: dict[str, list[str]] = {}
    for character in map(chr, range(_LAST_DECOMPOSABLE_CODE_POINT + 1)):
        if (decomposed := decompose_text(character)) != character:
            characters.setdefault(decomposed, []).append(character)
    return characters
