"""Compile generated TypeScript, JavaScript, Java, C or Go with a driver, and run it on rows.

A driver reads a line per row: the index of a program, then a cell per input. A cell is `-` for a
missing value, or a letter for the type and the value. It writes a line per row: the outputs, or `!`
and an error. Text is hexadecimal UTF-8 in both directions, so that no driver needs a parser.
"""

import math
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from id3gen.base.errors import Id3genError
from id3gen.base.file_io import decode_unicode
from id3gen.emit.jinja_environment import get_built_in_environment
from id3gen.emit.languages.inputs import InputField, list_input_fields, list_unreadable_characters
from id3gen.emit.languages.language import LANGUAGES, Language
from id3gen.emit.languages.program import format_class_text
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.stored_values import list_known_texts
from id3gen.verification.boundary_values import InputValue, Row
from id3gen.verification.comparison import ExecutionError
from id3gen.verification.expected_outputs import RowOutput, pack_scores
from id3gen.verification.file_verifier import FileRunner, read_optionless_file
from id3gen.verification.options import VerifyOptions

_MAX_ERROR_LINE_COUNT = 5


@dataclass(frozen=True)
class Toolchain:
    """The commands run in a directory that has the driver, and a subdirectory per program."""

    requirement: str
    driver_name: str
    run_command: tuple[str, ...]
    build_command: tuple[str, ...] = ()
    """`{sources}` stands for the paths of the programs."""
    source_name: str = "{stem}.{extension}"
    package_pattern: str = "(?!)"
    extra_files: tuple[tuple[str, str], ...] = ()


_NODE = Toolchain(
    "Node.js 26 or later", "driver.mjs", ("node", "driver.mjs"), source_name="model.m{extension}"
)
TOOLCHAINS = {
    "ts": _NODE,
    "js": _NODE,
    "java": Toolchain(
        "a JDK, version 17 or later",
        "Id3genDriver.java",
        ("java", "-cp", "classes", "Id3genDriver"),
        ("javac", "-d", "classes", "Id3genDriver.java", "{sources}"),
        package_pattern=r"^package ([\w.]+);",
    ),
    "c": Toolchain(
        "a C compiler",
        "driver.c",
        ("./driver",),
        ("cc", "-o", "driver", "driver.c", "{sources}", "-lm"),
        package_pattern=r"^\w+ (\w+)_predict\(",
    ),
    "go": Toolchain(
        "Go 1.26 or later",
        "driver.go",
        ("./driver",),
        ("go", "build", "-trimpath", "-buildvcs=false", "-o", "driver", "."),
        # Go would skip a file that is named like a test or for another platform.
        source_name="model.go",
        extra_files=(("go.mod", "module driver\n\ngo 1.26\n"),),
    ),
}


@dataclass(frozen=True)
class Program:
    """A generated file, and the rules whose inputs and classes it should have."""

    ruleset: RuleSet
    path: Path

    @property
    def language(self) -> Language:
        return LANGUAGES[self.path.suffix.lower().removeprefix(".")]

    @cached_property
    def sources(self) -> dict[Path, str]:
        paths = [self.path, *[self.path.with_suffix(".h")] * (self.language.extension == "c")]
        return {path: decode_unicode(path.read_bytes(), path) for path in paths}

    @cached_property
    def fields(self) -> list[InputField]:
        return list_input_fields(self.ruleset, self.language)

    @property
    def package(self) -> str:
        return self._find_declaration(TOOLCHAINS[self.language.extension].package_pattern)

    @cached_property
    def reason_count(self) -> int:
        pattern = r"^[\w #]*(?:REASON_COUNT|ReasonCount) (?:= )?(\d+)"
        return int(self._find_declaration(pattern) or 0)

    def _find_declaration(self, pattern: str) -> str:
        match = re.search(pattern, "\n".join(self.sources.values()), re.MULTILINE)
        return match[1] if match else ""

    @cached_property
    def _unreadable_texts(self) -> list[tuple[str, set[str], dict[str, str | None]]]:
        columns = () if self.language.normalizes_unicode else self.ruleset.inputs
        known_texts = {
            column.name: list_known_texts(self.ruleset, column)
            for column in columns
            if column.data_type == "text"
        }
        return [
            (name, set(list_unreadable_characters(texts)), texts)
            for name, texts in known_texts.items()
        ]

    def may_reject(self, row: Row) -> bool:
        """Return whether `row` has text that the language cannot normalize."""
        return any(
            row[name] not in known_texts and not characters.isdisjoint(str(row[name] or ""))
            for name, characters, known_texts in self._unreadable_texts
        )


@dataclass(frozen=True)
class ProgramRunner:
    """Runs programs of one language, which are compiled together on first use."""

    programs: Sequence[Program]
    directory: Path
    toolchain: Toolchain

    @cached_property
    def source_paths(self) -> list[str]:
        """The paths of the programs' copies in `directory`, which also gets the driver."""
        language, paths = self.programs[0].language, []
        for index, program in enumerate(self.programs):
            (self.directory / f"model{index}").mkdir()
            for path, source in program.sources.items():
                extension = path.suffix.lower().removeprefix(".")
                name = self.toolchain.source_name.format(stem=path.stem, extension=extension)
                (self.directory / f"model{index}/{name}").write_bytes(source.encode())
                paths += [f"model{index}/{name}"] * (path == program.path)
        template = get_built_in_environment().get_template(f"drivers/{language.template_name}.j2")
        driver = template.render(programs=self.programs, extension=language.extension)
        for name, text in ((self.toolchain.driver_name, driver), *self.toolchain.extra_files):
            (self.directory / name).write_bytes(text.encode())
        return paths

    @cached_property
    def _run_command(self) -> Sequence[str]:
        paths = self.source_paths
        if command := self.toolchain.build_command:
            parts = (paths if part == "{sources}" else [part] for part in command)
            self.run_tool([argument for part in parts for argument in part])
        return self.toolchain.run_command

    def run_tool(self, command: Sequence[str], input_text: str = "") -> str:
        """Return the standard output of `command`. Raise an `ExecutionError` if it fails."""
        name, *arguments = command
        program = shutil.which(self.directory / name if name.startswith("./") else name)
        if program is None:
            raise Id3genError(
                f"verify needs {self.toolchain.requirement} to run {self.programs[0].path}, "
                f"and {name} is not on PATH."
            )
        result = subprocess.run(
            [program, *arguments],
            input=input_text.encode(),
            capture_output=True,
            cwd=self.directory,
            env=os.environ | {"GOTOOLCHAIN": "local", "GOWORK": "off"},
            check=False,
        )
        if result.returncode:
            lines = (result.stderr or result.stdout).decode(errors="replace").strip().splitlines()
            message = "\n".join(lines[:_MAX_ERROR_LINE_COUNT]) or f"exit code {result.returncode}"
            raise ExecutionError(f"{name}: {message}")
        return result.stdout.decode(errors="replace")

    def run_rows(self, indexed_rows: Sequence[tuple[int, Row]]) -> list[RowOutput]:
        """Return the output for each row, which is paired with the index of its program."""
        lines = (
            [
                str(index),
                *(_encode_cell(row[item.column.name]) for item in self.programs[index].fields),
            ]
            for index, row in indexed_rows
        )
        input_text = "".join(f"{' '.join(cells)}\n" for cells in lines)
        output_lines = self.run_tool(self._run_command, input_text).splitlines()
        if len(output_lines) != len(indexed_rows):
            raise ExecutionError(
                f"it prints {len(output_lines)} lines for {len(indexed_rows)} rows"
            )
        return [
            _decode_output(self.programs[index], line)
            for (index, _), line in zip(indexed_rows, output_lines, strict=True)
        ]


def _encode_cell(value: InputValue) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return f"b{value:d}"
        case str():
            return f"t{value.encode().hex()}"
        case date():
            return f"d{value.isoformat()}"
    if math.isfinite(value):
        return f"n{value!r}"
    return "nNaN" if math.isnan(value) else f"n{'-' * (value < 0)}Infinity"


def _decode_text(item: str) -> str | None:
    return bytes.fromhex(item[1:]).decode(errors="replace") if item else None


def _decode_output(program: Program, line: str) -> RowOutput:
    if line.startswith("!"):
        return {"error": _decode_text(line[1:])}
    sections = [section.split(",") if section else [] for section in line.split(";")]
    predicted, explained, action, scores, probabilities, rule, points, *text_lists = sections
    reasons, missing, unseen, assumed = ([*map(_decode_text, items)] for items in text_lists)
    labels = {format_class_text(label): label for label in program.ruleset.classes}
    class_texts = (_decode_text("".join(items)) for items in (predicted, explained))
    label, explained_label = (text and labels.get(text, text) for text in class_texts)
    rule_id, reason = map(_decode_text, rule or ["", ""])
    output = {
        "class": label if label == explained_label else [label, explained_label],
        "action": _decode_text("".join(action)),
        "score": pack_scores(list(map(int, scores))),
        "points": dict(map(_decode_point_line, points)) or None,
        "rule": rule_id,
        "probabilities": list(map(float, probabilities)) or None,
        "assumed": ", ".join(map(str, assumed)),
        "reason": reason,
        "missing": missing,
        "unseen": unseen,
    }
    return output | ({"reason codes": reasons or None} if program.reason_count else {})


@lru_cache(maxsize=2**16)  # Each line recurs in many rows.
def _decode_point_line(item: str) -> tuple[str | None, list[Any]]:
    rule_id, reason, *points = item.split(":")
    return _decode_text(rule_id), [*map(int, points), *([_decode_text(reason)] if reason else [])]


@contextmanager
def open_program_file_runner(
    ruleset: RuleSet, path: Path, options: VerifyOptions
) -> Iterator[FileRunner]:
    read_optionless_file(path, options)
    program = Program(ruleset, path)
    with tempfile.TemporaryDirectory() as directory:
        runner = ProgramRunner([program], Path(directory), TOOLCHAINS[program.language.extension])

        def run_rows(rows: Sequence[Row]) -> list[RowOutput | None]:
            rows = list(rows)
            outputs = runner.run_rows([(0, row) for row in rows])
            return [
                None
                if "error" in output and program.may_reject(row)
                else {key: output[key] for key in output if key not in ("missing", "unseen")}
                for row, output in zip(rows, outputs, strict=True)
            ]

        note = "how the program that embeds the file fills in its input."
        yield FileRunner(run_rows, note, reason_count=program.reason_count)
