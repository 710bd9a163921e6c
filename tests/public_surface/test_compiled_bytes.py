"""The bytes that `compile` writes."""

from pathlib import Path

import pytest

COMPILED_DIRECTORY = Path(__file__).parent / "compiled"
DIALECTS = {"monotonic_tree": "sqlite", "recounted_list": "postgres", "awkward_text": "duckdb"}


@pytest.mark.parametrize("name", DIALECTS)
@pytest.mark.parametrize(("source", "output"), [("rules", "json"), ("json", "rules")])
def test_rule_file_bytes(run_command, format_1_directory, name, source, output):
    directory = format_1_directory / name
    run_command("compile", directory / f"model.{source}", "-o", f"actual.{output}")
    assert Path(f"actual.{output}").read_bytes() == (directory / f"model.{output}").read_bytes()


@pytest.mark.parametrize("name", DIALECTS)
@pytest.mark.parametrize("extension", ["py", "sql"])
def test_generated_code_bytes(run_command, format_1_directory, name, extension):
    output = Path(f"actual.{extension}")
    source = format_1_directory / name / "model.rules"
    run_command("compile", source, "--dialect", DIALECTS[name], "-o", output)
    assert output.read_bytes() == (COMPILED_DIRECTORY / f"{name}.{extension}.expected").read_bytes()
