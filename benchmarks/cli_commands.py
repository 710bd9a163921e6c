"""Benchmarks of whole processes, from interpreter start-up to exit."""

import compileall
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import peers
from loan_data import TARGET, generate_loans
from settings import Settings
from timing import (
    COMPARISON_COLUMNS,
    Job,
    Measurement,
    compare_jobs,
    create_cli_job,
    create_python_job,
    format_measurement,
    measure_medians,
    print_header,
    print_row,
)

import id3gen

ROW_COUNTS = (1000, 1_000_000)


def _ensure_csv(settings: Settings, row_count: int) -> Path:
    csv_path = settings.temp_directory / f"loans_{row_count}.csv"
    if not csv_path.exists():
        generate_loans(row_count, settings.seed).to_csv(csv_path, index=False)
    return csv_path


def _build_output_arguments(path: Path, *extensions: str) -> list[str | Path]:
    return [*("-o", path.with_suffix(f".{extension}")) for extension in extensions]


def _create_train_job(csv_path: Path, *extensions: str) -> Job:
    output_arguments = _build_output_arguments(csv_path, *extensions)
    return create_cli_job("train", csv_path, "--target", TARGET, *output_arguments)


def _compile_bytecode() -> None:
    """pip compiles the baselines to bytecode, but not an editable install."""
    compileall.compile_dir(Path(id3gen.__file__).parent, quiet=1)


def benchmark_processes(settings: Settings) -> None:
    print_header("Whole processes", *COMPARISON_COLUMNS)
    _compile_bytecode()
    for row_count in map(settings.scale_row_count, ROW_COUNTS[: 1 if settings.is_quick else None]):
        csv_path = _ensure_csv(settings, row_count)
        title = f"CSV to SQL and Python, {row_count:,} rows, vs. scikit-learn and m2cgen"
        peer_job = create_python_job(peers.__file__, csv_path, settings.temp_directory / "peer.py")
        compare_jobs(settings, title, _create_train_job(csv_path, "sql", "py"), peer_job)

    csv_path = _ensure_csv(settings, ROW_COUNTS[0])
    train_job = _create_train_job(csv_path, "rules")

    def train_with_empty_cache() -> Measurement:
        os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=settings.temp_directory)
        return train_job()

    cold, warm = measure_medians(settings, train_with_empty_cache, train_job)
    del os.environ["NUMBA_CACHE_DIR"]
    print_row(
        "`train`, cold vs. warm JIT cache",
        format_measurement(cold),
        format_measurement(warm),
        "",
        f"{cold.seconds - warm.seconds:.1f} s longer",
    )

    rules_path = csv_path.with_suffix(".rules")
    output_arguments = _build_output_arguments(csv_path, "py", "sql")
    jobs = {
        "`--help`": create_cli_job("--help"),
        "`compile` to Python and SQL": create_cli_job("compile", rules_path, *output_arguments),
        "`check`": create_cli_job("check", rules_path),
    }
    import_job = create_python_job("-c", "import pandas")
    for title, job in jobs.items():
        compare_jobs(settings, f"{title}, vs. `import pandas`", job, import_job)


def _install_release(settings: Settings) -> Path:
    """Install `settings.release_revision` without its dependencies, and return the directory."""
    directory = settings.temp_directory / "release"
    repository = Path(__file__).resolve().parents[1]
    requirement = f"git+{repository.as_uri()}@{settings.release_revision}"
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
    subprocess.run([*command, directory, requirement], stdout=sys.stderr, check=True)
    return directory


def benchmark_release(settings: Settings) -> None:
    """Time the commands that have no peer, beside the release."""
    _compile_bytecode()
    release_path, directory = _install_release(settings), settings.temp_directory
    print_header(f"Whole processes, vs. commit {settings.release_revision}", *COMPARISON_COLUMNS)

    def compare_versions(title: str, *arguments: object) -> None:
        release_job = create_cli_job(*arguments, python_path=release_path)
        compare_jobs(settings, title, create_cli_job(*arguments), release_job)

    def train_with_release(csv_path: Path, name: str, *options: object) -> Path:
        """Return a rule file that both versions read."""
        arguments = ["train", csv_path, "--target", TARGET, *options, "-o", directory / name]
        create_cli_job(*arguments, python_path=release_path)()
        return directory / name

    row_count = settings.scale_row_count(100_000)
    csv_path = _ensure_csv(settings, row_count)
    rules_path = train_with_release(csv_path, "release.rules")
    title = f"`predict` to xlsx, {row_count:,} rows"
    compare_versions(title, "predict", rules_path, csv_path, "-o", directory / "scored.xlsx")

    row_count, database_path = settings.scale_row_count(200_000), directory / "release.db"
    with closing(sqlite3.connect(database_path)) as connection:
        generate_loans(row_count, settings.seed).to_sql("loans", connection, index=False)
    source = ["--db", f"sqlite:///{database_path}", "--table", "loans"]
    compare_versions(f"`train` in SQLite, {row_count:,} rows", "train", *source, "--target", TARGET)

    csv_path = _ensure_csv(settings, settings.scale_row_count(400_000))
    options = ["--max-rules", settings.scale_rule_count(3000), "--simplicity", 0.01]
    rules_path = train_with_release(csv_path, "large.rules", *options)
    jobs = []
    for name, python_path in (("current.sql", None), ("release.sql", release_path)):
        create_cli_job("compile", rules_path, "-o", directory / name, python_path=python_path)()
        jobs.append(create_cli_job("verify", rules_path, directory / name, python_path=python_path))
    compare_jobs(settings, f"`verify` of {len(id3gen.load(rules_path)):,} rules in SQL", *jobs)


def benchmark_commands(settings: Settings) -> None:
    row_counts = list(map(settings.scale_row_count, ROW_COUNTS))
    columns = (f"{row_count:,} rows" for row_count in row_counts)
    print_header("Other commands, on the loans and their rules", "Benchmark", *columns)
    scored_path = settings.temp_directory / "scored.csv"
    jobs_by_title: dict[str, list[Job]] = {}
    for row_count in row_counts:
        csv_path = _ensure_csv(settings, row_count)
        rules_path = csv_path.with_suffix(".rules")
        simpler_path = csv_path.with_suffix(".simpler.rules")
        _create_train_job(csv_path, "rules", "py", "sql")()
        create_cli_job(
            "train", csv_path, "--target", TARGET, "--simplicity", 2, "-o", simpler_path
        )()
        commands = {
            "`predict` to CSV": ["predict", rules_path, csv_path, "-o", scored_path],
            "`evaluate`": ["evaluate", rules_path, csv_path],
            "`verify` Python": ["verify", rules_path, csv_path.with_suffix(".py")],
            "`verify` SQL": ["verify", rules_path, csv_path.with_suffix(".sql")],
            "`check`": ["check", rules_path],
            "`diff`": ["diff", rules_path, simpler_path],
            "`diff --data`": ["diff", rules_path, simpler_path, "--data", csv_path],
            "`compile` to HTML": ["compile", rules_path, "-o", csv_path.with_suffix(".html")],
        }
        for title, arguments in commands.items():
            jobs_by_title.setdefault(title, []).append(create_cli_job(*arguments))
    for title, jobs in jobs_by_title.items():
        print_row(title, *map(format_measurement, measure_medians(settings, *jobs)))
