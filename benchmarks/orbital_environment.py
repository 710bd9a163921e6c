"""Run orbital, which has no Python 3.15 build, in its own Python 3.14 environment."""

import pickle
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pandas as pd

PYTHON_VERSION = "3.14"
# orbital's dependency skl2onnx 1.20 imports estimators that scikit-learn 1.10 removed.
ORBITAL_REQUIREMENTS = ("orbital>=0.6.0", "scikit-learn==1.9.*")
# Pinned to this process's versions, because a pickled DataFrame is not portable between versions.
PINNED_PACKAGES = ("numpy", "pandas", "pyarrow")

_EXPORT_SCRIPT = Path(__file__).resolve().with_name("orbital_export.py")
_ENVIRONMENT_DIRECTORY = _EXPORT_SCRIPT.parents[1] / "build" / "orbital"
_ENVIRONMENT_PYTHON = _ENVIRONMENT_DIRECTORY / "bin" / "python"
# Written after the installation succeeds, so that an interrupted one is repeated.
_REQUIREMENTS_PATH = _ENVIRONMENT_DIRECTORY / "requirements.txt"


def install_orbital() -> None:
    """Create the environment, unless it exists with the same requirements."""
    requirements = [
        *ORBITAL_REQUIREMENTS,
        *(f"{name}=={version(name)}" for name in PINNED_PACKAGES),
    ]
    is_installed = _ENVIRONMENT_PYTHON.exists() and _REQUIREMENTS_PATH.exists()
    if is_installed and _REQUIREMENTS_PATH.read_text().splitlines() == requirements:
        return
    print(f"Installing orbital into {_ENVIRONMENT_DIRECTORY} ...", file=sys.stderr)
    create_command = _build_create_command()
    shutil.rmtree(_ENVIRONMENT_DIRECTORY, ignore_errors=True)
    install_command = [_ENVIRONMENT_PYTHON, "-I", "-m", "pip", "install", "--quiet", *requirements]
    for command in (create_command, install_command):
        subprocess.run(command, stdout=sys.stderr, check=True)
    _REQUIREMENTS_PATH.write_text("\n".join(requirements) + "\n")


def _build_create_command() -> list[str | Path]:
    python = shutil.which(f"python{PYTHON_VERSION}")
    # A version manager's shim can be on PATH and fail, and Debian packages ensurepip separately.
    if (
        python
        and subprocess.call([python, "-c", "import ensurepip"], stderr=subprocess.DEVNULL) == 0
    ):
        return [python, "-m", "venv", _ENVIRONMENT_DIRECTORY]
    if micromamba := shutil.which("micromamba"):
        return [
            *(micromamba, "create", "--yes", "--quiet", "--prefix", _ENVIRONMENT_DIRECTORY),
            *("--override-channels", "--channel", "conda-forge", f"python={PYTHON_VERSION}", "pip"),
        ]
    sys.exit(f"orbital needs python{PYTHON_VERSION} with ensurepip, or micromamba, on PATH.")


def export_orbital_sql(
    training_table: pd.DataFrame, table_name: str, leaf_counts: list[int], dialect_names: list[str]
) -> dict[tuple[int, str], str]:
    """Return orbital's queries by leaf count and dialect name. Requires `install_orbital`."""
    arguments = pickle.dumps((training_table, table_name, leaf_counts, dialect_names))
    command = [_ENVIRONMENT_PYTHON, "-E", "-X", "utf8", _EXPORT_SCRIPT]
    return pickle.loads(subprocess.check_output(command, input=arguments))
