"""Time each feature through the CLI and the library, at a small size and at ten times that size.

The CLI runs in this process, because its start-up time would hide the growth of a small job.
"""

import io
import os
import runpy
import shlex
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from feature_inputs import write_row_inputs, write_rule_inputs
from loan_data import TARGET
from settings import Settings
from timing import print_header, print_row

import id3gen
import id3gen.cli
from id3gen import load

SMALL_ROW_COUNT, SMALL_RULE_COUNT = 5_000, 50
SIZE_FACTOR = 10

_SQLITE = {"db": "sqlite:///t.db", "table": "loans"}
_DUCKDB = {"db": "duckdb:///t.duckdb", "table": "loans"}


class Feature(NamedTuple):
    command: str
    """The CLI's arguments or, if `has_command` is false, a title."""
    call_library: Callable[[], object]
    has_command: bool = True


def _format_command(*arguments: str, **keywords: object) -> str:
    """Return `arguments`, followed by the flag for each of the library's `keywords`."""
    words = list(arguments)
    for name, value in keywords.items():
        flag = {"types": "type", "output": "o"}.get(name, name).replace("_", "-")
        words.append(f"-{flag}" if len(flag) == 1 else f"--{flag}")
        if isinstance(value, dict):
            words += [f"{key}={item}" for key, item in value.items()]
        elif value is not True:
            words.append(str(value))
    return shlex.join(words)


def _create_training(*data: str, **options: Any) -> Feature:
    def train() -> object:
        policy = {"policy": Path(options["policy"])} if "policy" in options else {}
        return id3gen.train(*data, target=TARGET, **options | policy).render("rules")

    return Feature(_format_command("train", *data, target=TARGET, **options), train)


def _create_call(command: str, rules_name: str, *arguments: str, **options: Any) -> Feature:
    """Return the feature of a command whose method of `Rules` has the same name and keywords."""
    return Feature(
        _format_command(command, rules_name, *arguments, **options),
        lambda: getattr(load(rules_name), command)(*arguments, **options),
    )


def _create_compilation(rules_name: str, extension: str, **options: Any) -> Feature:
    output = f"Output.{extension}"
    return Feature(
        _format_command("compile", rules_name, output=output, **options),
        lambda: load(rules_name).save(output, **options),
    )


def _create_prediction(rules_name: str, extension: str, **options: Any) -> Feature:
    output = f"Output.{extension}"
    return Feature(
        _format_command("predict", rules_name, "loans.csv", output=output, **options),
        lambda: load(rules_name).score_file("loans.csv", output, **options),
    )


def _iter_scoring_features(rules_name: str) -> Iterator[Feature]:
    yield _create_prediction(rules_name, "csv", reasons=4)
    yield _create_call("cutoff", rules_name, "loans.csv", max_rate="10%")
    yield _create_call("evaluate", rules_name, "loans.csv", by="region")
    yield _create_call("monitor", rules_name, "loans.csv", by="applied", output="Output.html")
    yield _create_call("monitor", rules_name, **_DUCKDB)
    yield _create_call("cutoff", rules_name, **_SQLITE)
    yield Feature(
        f"predict_batch of {Path(rules_name).stem}.py",
        lambda: runpy.run_path(str(Path(rules_name).with_suffix(".py")))["predict_batch"](
            pd.read_csv("loans.csv")
        ),
        has_command=False,
    )


def _iter_row_features() -> Iterator[Feature]:
    for options in (
        {"boost": True},
        {"scorecard": True},
        {"bag": 2},
        {"policy": "policy.rules", "split_first": "housing"},
        {"monotone": {"bureau_score": "decreasing"}, "positive": "bad"},
        {"types": {"married": "ordered:married_0,married_1"}, "on_unknown": "abstain"},
        {"max_depth": 4, "min_rows": "2%"},
        {"time": "applied"},
    ):
        yield _create_training("loans.csv", **options)
    yield _create_training("people.csv", group="customer_id", cv=3)
    yield _create_training(**_DUCKDB, scorecard=True)
    for table, database in (("people", _SQLITE), ("formatted", _DUCKDB)):
        yield _create_training(f"{table}.csv")
        yield _create_training(**database | {"table": table})
    for extension in ("feather", "html", "txt", "csv.zst", "sav"):
        yield _create_training(f"narrow.{extension}")
    yield from _iter_scoring_features("points.rules")
    yield _create_call("verify", "tree.rules", "tree.sql", **_SQLITE)
    yield Feature(
        "diff points.rules strict.rules --data loans.csv",
        lambda: load("points.rules").diff(load("strict.rules"), "loans.csv"),
    )
    yield Feature(
        "compile points.rules --data loans.csv --refit -o Output.rules",
        lambda: load("points.rules").recount("loans.csv", refit=True).save("Output.rules"),
    )
    yield Feature(
        "predict points.rules --db sqlite:///t.db --table loans --into scored --replace",
        lambda: load("points.rules").score_into("scored", **_SQLITE, replace=True),
    )


def _iter_rule_features() -> Iterator[Feature]:
    yield Feature(
        "import ensemble.txt -o Output.rules",
        lambda: id3gen.from_model("ensemble.txt").save("Output.rules"),
    )
    for extension in ("py", "sql", "html", "xlsx", "js", "ts", "c", "go", "java", "pmml", "dmn"):
        yield _create_compilation("points.rules", extension)
    for extension in ("svg", "c", "pmml", "dmn"):
        yield _create_compilation("tree.rules", extension)
    for name in ("tree", "points"):
        yield _create_compilation(f"{name}.rules", "py", reasons=4)
        yield _create_compilation(
            f"{name}.rules", "sql", reasons=4, schema=_DUCKDB["db"], table="loans"
        )
        yield _create_compilation(f"{name}.xlsx", "rules")
        yield from _iter_scoring_features(f"{name}.rules")
        yield Feature(f"Rules.plot of {name}.rules", partial(_plot, name), has_command=False)
    yield _create_compilation("points.rules", "sql", dialect="trino")
    yield _create_call("check", "points.rules")
    yield _create_call("verify", "points.rules", "points.js")
    yield Feature(
        "compile points.rules --data loans.csv --refit -o Output.rules",
        lambda: load("points.rules").recount("loans.csv", refit=True).save("Output.rules"),
    )


def _plot(model_name: str) -> object:
    return load(f"{model_name}.rules").plot()


def _run_command(command: str) -> None:
    with (
        io.TextIOWrapper(io.BytesIO()) as output,
        redirect_stdout(output),
        redirect_stderr(output),
    ):
        try:
            id3gen.cli.main(shlex.split(command))
        except SystemExit as exit_request:
            # Exit code 1 reports a finding, such as drift.
            if exit_request.code not in (0, 1):
                output.seek(0)
                raise RuntimeError(f"id3gen {command}: {output.read()}") from None


def _measure_cpu_seconds(function: Callable[[], object], directory: Path) -> float:
    """Return the CPU time of `function` and its child processes, run in `directory`."""

    def read_cpu_seconds() -> float:
        return time.process_time() + os.times().children_user + os.times().children_system

    for path in directory.glob("Output.*"):
        path.unlink()
    with chdir(directory):
        start_seconds = read_cpu_seconds()
        function()
        return read_cpu_seconds() - start_seconds


def _measure_feature(feature: Feature, directories: Sequence[Path]) -> Iterator[str]:
    """Yield the times and their ratio, for the CLI and then for the library."""
    run_command = partial(_run_command, feature.command)
    functions = (
        [run_command, feature.call_library] if feature.has_command else [feature.call_library]
    )
    _measure_cpu_seconds(functions[0], directories[0])  # Runs the lazy imports.
    if not feature.has_command:
        yield from ("", "")
    for function in functions:
        small, large = (_measure_cpu_seconds(function, directory) for directory in directories)
        yield from (f"{small:.2f} to {large:.2f}", f"{large / small:.1f}x")


def benchmark_features(settings: Settings) -> None:
    warnings.simplefilter("ignore")
    divisor = 5 if settings.is_smoke_test else 1
    for unit, small_size, write_inputs, features in (
        ("rows", SMALL_ROW_COUNT // divisor, write_row_inputs, _iter_row_features()),
        ("rules", SMALL_RULE_COUNT // divisor, write_rule_inputs, _iter_rule_features()),
    ):
        sizes = (small_size, SIZE_FACTOR * small_size)
        directories = [settings.temp_directory / f"features_{size}_{unit}" for size in sizes]
        for directory, size in zip(directories, sizes, strict=True):
            directory.mkdir()
            write_inputs(directory, size, settings.seed)
        title = f"Features, from {sizes[0]:,} to {sizes[1]:,} {unit}: CPU seconds"
        print_header(title, "Feature", "CLI", "Ratio", "Library", "Ratio")
        for feature in features:
            print_row(f"`{feature.command}`", *_measure_feature(feature, directories))
