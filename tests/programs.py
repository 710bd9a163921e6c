"""Compile many rule sets to one language, with its strict checks, and compare with the oracle."""

import shutil
import unicodedata
from dataclasses import replace

import oracle
import pytest
from engine_servers import skip_or_fail

from id3gen.api.formats import RenderRequest
from id3gen.api.output_files import write_outputs
from id3gen.emit.options import RenderOptions
from id3gen.verification.program_runner import TOOLCHAINS, Program, ProgramRunner

EXTENSIONS = list(TOOLCHAINS)
REQUIRED_PROGRAMS = {
    "ts": ["node", "tsc"],
    "js": ["node"],
    "java": ["javac", "java"],
    "c": ["cc"],
    "go": ["go", "gofmt"],
}
STRICT_FLAGS = {
    "java": ["-Xlint:all", "-Werror", "-encoding", "ascii", "-J-XX:TieredStopAtLevel=1"],
    "c": [
        *["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wno-overlength-strings", "-Werror"],
        *["-fsanitize=address,undefined", "-fno-sanitize-recover=all"],
    ],
}


def require_toolchain(extension):
    for name in REQUIRED_PROGRAMS[extension]:
        if not shutil.which(name):
            skip_or_fail(name)


def build_programs(extension, rulesets, directory, reason_count=3):
    """Return a runner for `rulesets`, after the language's linters have accepted them."""
    require_toolchain(extension)
    programs = []
    for index, ruleset in enumerate(rulesets):
        path = directory / f"Model{index}.{extension}"
        options = RenderOptions(reasons=0 if ruleset.positive is None else reason_count)
        write_outputs([path], RenderRequest(ruleset, options))
        programs.append(Program(ruleset, path))
    toolchain = TOOLCHAINS[extension]
    if flags := STRICT_FLAGS.get(extension):
        compiler, *arguments = toolchain.build_command
        toolchain = replace(toolchain, build_command=(compiler, *flags, *arguments))
    (directory / "build").mkdir()
    runner = ProgramRunner(programs, directory / "build", toolchain)
    paths = runner.source_paths
    if extension == "ts":
        runner.run_tool(["tsc", "--strict", "--noEmit", "--lib", "es2020", *paths])
    if extension == "go":
        assert runner.run_tool(["gofmt", "-d", *paths]) == ""
        runner.run_tool(["go", "vet", "-trimpath", "./..."])
    return runner


def compute_expected_output(program, row):
    ruleset = program.ruleset
    prediction = oracle.predict_row(ruleset, row)
    rules = {rule.id: rule for rule in ruleset.all_rules}
    values, raw_values = {}, {}
    for column in ruleset.inputs:
        arguments = row[column.name], oracle.list_tested_texts(ruleset, column)
        values[column.name], _ = oracle.prepare_value(column, *arguments)
        raw_values[column.name], _ = oracle.prepare_value(column.unintercepted, *arguments)
    groups = ruleset.points.groups if prediction.scores else ()
    matches = filter(None, (oracle.find_first_match(group.rules, values) for group in groups))
    scores, probabilities = list(prediction.scores), prediction.probabilities
    expected = {
        "class": prediction.label,
        "action": prediction.action,
        "score": scores[0] if len(scores) == 1 else scores or None,
        "points": {rule.id: [*rule.points, *filter(None, [rule.reason])] for rule in matches}
        or None,
        "rule": prediction.rule,
        "probabilities": probabilities and pytest.approx(list(probabilities), abs=1e-12),
        "assumed": ", ".join(prediction.assumed),
        "reason": prediction.rule and rules[prediction.rule].reason,
        "missing": [name for name, value in raw_values.items() if value is None],
        "unseen": [
            column.name
            for column in ruleset.inputs
            if column.categories and raw_values[column.name] not in (None, *column.categories)
        ],
    }
    if program.reason_count:
        reasons = oracle.list_reasons(ruleset, row, program.reason_count)
        expected["reason codes"] = [text for text in reasons if text is not None] or None
    return expected


def assert_matches_oracle(runner, row_lists):
    indexed_rows = [(index, row) for index, rows in enumerate(row_lists) for row in rows]
    assert indexed_rows
    for (index, row), output in zip(indexed_rows, runner.run_rows(indexed_rows), strict=True):
        program = runner.programs[index]
        if "error" in output and not program.language.normalizes_unicode:
            assert not unicodedata.is_normalized("NFC", " ".join(map(str, row.values()))), row
            continue
        assert output == compute_expected_output(program, row), (program.path, row)
