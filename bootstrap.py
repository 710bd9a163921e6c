"""Use a fresh clone with nothing but Python: `python3 bootstrap.py demo`, `test` or `bench`."""

# Use only syntax that Python 3.6 parses, so that an old interpreter reaches the version check.
import os
import subprocess
import sys
import venv
from pathlib import Path

MIN_PYTHON_VERSION = (3, 15)
PROJECT_DIRECTORY = Path(__file__).resolve().parent
VENV_DIRECTORY = PROJECT_DIRECTORY / ".venv"
VENV_PYTHON = VENV_DIRECTORY / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
DEMO_INPUT = "examples/credit_risk/credit_risk.csv"
DEMO_EXTENSIONS = ("rules", "py", "sql", "json", "html")


def run_module(*arguments: str) -> None:
    """Run `python -m` in the virtual environment, and exit with its code if it fails."""
    command = [VENV_PYTHON, "-m", *arguments]
    exit_code = subprocess.run(command, cwd=PROJECT_DIRECTORY, check=False).returncode
    if exit_code:
        sys.exit(exit_code)


def is_venv_usable() -> bool:
    """Return whether `VENV_PYTHON` starts, is at least `MIN_PYTHON_VERSION` and has pip."""
    script = f"import pip, sys; sys.exit(sys.version_info < {MIN_PYTHON_VERSION})"
    try:
        return subprocess.call([VENV_PYTHON, "-c", script], stderr=subprocess.DEVNULL) == 0
    except OSError:
        return False


def install_project(*extras: str) -> None:
    if not is_venv_usable():
        if VENV_DIRECTORY.exists():
            print(f"Replacing {VENV_DIRECTORY.name}: it is outdated or broken.", file=sys.stderr)
        venv.create(VENV_DIRECTORY, clear=True, with_pip=True, symlinks=os.name != "nt")
    extra_names = ",".join(filter(None, extras))
    print(f"Installing into {VENV_DIRECTORY.name} ...", file=sys.stderr)
    requirement = f".[{extra_names}]" if extra_names else "."
    run_module("pip", "install", "--quiet", "--editable", requirement)


def run_demo() -> None:
    install_project()
    output_arguments = []
    for extension in DEMO_EXTENSIONS:
        output_arguments += ["-o", f"out/credit_risk.{extension}"]
    run_module("id3gen", "train", DEMO_INPUT, "--target", "Class", *output_arguments)


def install_test_dependencies() -> None:
    install_project("test", os.environ.get("ID3GEN_EXTRAS", ""))


def run_tests(*pytest_arguments: str) -> None:
    if not os.environ.get("ID3GEN_SKIP_INSTALL"):  # Reinstalling would break a concurrent run.
        install_test_dependencies()
    xdist_arguments = ["--numprocesses", "auto", "--maxprocesses", "4", "--dist", "loadgroup"]
    # tests/conftest.py orders the groups.
    run_module("pytest", *xdist_arguments, "--no-loadscope-reorder", *pytest_arguments)


def run_benchmarks(*speed_arguments: str) -> None:
    install_project("benchmarks")
    command = [VENV_PYTHON, "benchmarks/speed.py", *speed_arguments]
    sys.exit(subprocess.call(command, cwd=PROJECT_DIRECTORY))


def main() -> None:
    if sys.version_info < MIN_PYTHON_VERSION:
        required_version = ".".join(map(str, MIN_PYTHON_VERSION))
        actual_version = sys.version.split()[0]
        sys.exit(f"id3gen needs Python {required_version} or later; this is {actual_version}.")
    if sys.argv[1:] == ["demo"]:
        run_demo()
    elif sys.argv[1:] == ["install"]:
        install_test_dependencies()
    elif sys.argv[1:2] == ["test"]:
        run_tests(*sys.argv[2:])
    elif sys.argv[1:2] == ["bench"]:
        run_benchmarks(*sys.argv[2:])
    else:
        commands = "demo | install | test [PYTEST OPTIONS] | bench [--quick]"
        sys.exit(f"usage: python3 bootstrap.py {commands}")


if __name__ == "__main__":
    main()
