"""Locate the format catalog in which SAS stores the value labels of a data set."""

from pathlib import PurePath

CATALOG_SUFFIX = ".sas7bcat"


def list_catalog_names(data_path: PurePath) -> list[str]:
    """Return the paths that the catalog of `data_path` may have, the preferred one first."""
    return [str(data_path.parent / (stem + CATALOG_SUFFIX)) for stem in (data_path.stem, "formats")]
