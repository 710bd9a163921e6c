"""The registry of output formats. A new format is one entry here and one template.

Back ends are imported lazily, so entries reference them only inside function bodies.
"""
# ruff: noqa: PLW0108

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

from id3gen.api.output_checksum import embed_text_checksum, embed_workbook_checksum
from id3gen.base.errors import Id3genError, suggest_names
from id3gen.base.gc_control import pause_gc
from id3gen.base.text_format import format_list
from id3gen.emit.options import RenderOptions
from id3gen.rules.ruleset import RuleSet
lazy from id3gen.emit.languages.program import render_program
lazy from id3gen.emit.sql.renderer import render_sql
lazy from id3gen.emit.standards.dmn import render_dmn
lazy from id3gen.emit.standards.pmml import render_pmml
lazy from id3gen.emit.template_renderer import render_generic, render_json, render_python
lazy from id3gen.evaluation.result import Evaluation
lazy from id3gen.learn.trace import TrainingTrace
lazy from id3gen.reports.context import ReportContext
lazy from id3gen.reports.renderer import render_report_template
lazy from id3gen.reports.workbook import render_workbook
lazy from id3gen.rules.text_writer import format_rules
lazy from id3gen.verification import file_verifier, program_runner
lazy from id3gen.verification.dmn_runner import open_dmn_file_runner
lazy from id3gen.verification.file_verifier import FileRunner
lazy from id3gen.verification.options import VerifyOptions
lazy from id3gen.verification.pmml_runner import open_pmml_file_runner

type RunnerFactory = Callable[[RuleSet, Path, VerifyOptions], AbstractContextManager[FileRunner]]

_EXTENSION_ALIASES = {"python": "py"}


@dataclass(frozen=True)
class RenderRequest:
    """What a format can render. The callables are expensive, so only reports call them."""

    ruleset: RuleSet
    options: RenderOptions = field(default_factory=RenderOptions)
    evaluation: Evaluation | None = None
    cross_validate: Callable[[], Evaluation] | None = None
    """Computes held-out metrics when training requested none."""
    build_trace: Callable[[], TrainingTrace] | None = None
    table_name: str | None = None
    recounted_from: RuleSet | None = None
    file_stem: str | None = None
    """The name of the output file without its extension, if there is a file."""


@dataclass(frozen=True)
class OutputFormat:
    extension: str
    title: str
    description: str
    render: Callable[[RenderRequest], bytes]
    open_runner: RunnerFactory | None = None
    """None if `verify` cannot run the format."""
    is_binary: bool = False
    is_rule_file: bool = False
    """Whether `load` reads the format, so that an existing file may hold manual edits."""
    is_report: bool = False
    preview: Literal["text", "page", "sheet"] = "text"
    """How the studio shows the format."""
    default_stem: str | None = None
    """Set if the content depends on the name of the file: the stem that applies without a file."""
    companion_extension: str | None = None
    """The format of a second file that is written beside this one."""
    yields_to_template: bool = False
    """Whether a user's `rules.EXT.j2` replaces the format, and gets the generic context."""

    @property
    def template_name(self) -> str:
        """The template that renders a text format, relative to a directory of templates."""
        return f"{'report/report' if self.is_report else 'rules'}.{self.extension}.j2"


def _render_generic(extension: str, request: RenderRequest) -> bytes:
    """Render the template `rules.<extension>.j2` with the language-independent context."""
    return render_generic(request.ruleset, extension, request.options).encode()


def _render_report(extension: str, request: RenderRequest, *, has_metrics: bool) -> bytes:
    context = _build_report_context(request, has_metrics=has_metrics)
    return render_report_template(context, extension, request.options.templates).encode()


def _build_report_context(request: RenderRequest, *, has_metrics: bool) -> ReportContext:
    evaluation = request.evaluation
    if has_metrics and request.cross_validate:
        evaluation = request.cross_validate()
    trace = request.build_trace() if request.build_trace else None
    return ReportContext(
        request.ruleset, evaluation, trace, request.table_name, request.recounted_from
    )


def _define_program_format(
    extension: str, title: str, description: str, default_stem: str | None = None
) -> OutputFormat:
    def render(request: RenderRequest) -> bytes:
        file_stem = request.file_stem or default_stem or ""
        return render_program(request.ruleset, extension, request.options, file_stem).encode()

    def open_runner(*arguments: Any) -> AbstractContextManager[FileRunner]:
        return program_runner.open_program_file_runner(*arguments)

    return OutputFormat(
        extension,
        title,
        description,
        render,
        None if extension == "h" else open_runner,
        default_stem=default_stem,
        companion_extension="h" if extension == "c" else None,
        yields_to_template=True,
    )


OUTPUT_FORMATS = (
    OutputFormat(
        "rules",
        "Rule file",
        "The rules as text. Keep this file: every other format is compiled from it.",
        lambda request: format_rules(request.ruleset).encode(),
        is_rule_file=True,
    ),
    OutputFormat(
        "py",
        "Python",
        "One module with no dependencies.",
        lambda request: render_python(request.ruleset, request.options).encode(),
        lambda *arguments: file_verifier.open_python_file_runner(*arguments),
    ),
    OutputFormat(
        "sql",
        "SQL",
        "Scores a table inside your database.",
        lambda request: render_sql(request.ruleset, request.options).encode(),
        lambda *arguments: file_verifier.open_sql_file_runner(*arguments),
    ),
    OutputFormat(
        "json",
        "JSON",
        "The rules for another program to read.",
        lambda request: render_json(request.ruleset, request.options).encode(),
        lambda *arguments: file_verifier.open_json_file_runner(*arguments),
        is_rule_file=True,
    ),
    _define_program_format("ts", "TypeScript", "One typed module with no dependencies."),
    _define_program_format("js", "JavaScript", "One ES module with no dependencies."),
    _define_program_format("java", "Java", "One class with no dependencies.", "Model"),
    _define_program_format("c", "C", "Allocates no memory. It needs the C header.", "model"),
    _define_program_format("h", "C header", "The declarations for the C file.", "model"),
    _define_program_format("go", "Go", "One file with no dependencies.", "model"),
    OutputFormat(
        "pmml",
        "PMML",
        "The model for a scoring engine that reads PMML 4.4.",
        lambda request: render_pmml(request.ruleset, request.options).encode(),
        lambda *arguments: open_pmml_file_runner(*arguments),
        yields_to_template=True,
    ),
    OutputFormat(
        "dmn",
        "DMN",
        "Decision tables for a DMN modeler or engine.",
        lambda request: render_dmn(request.ruleset, request.options).encode(),
        lambda *arguments: open_dmn_file_runner(*arguments),
        yields_to_template=True,
    ),
    OutputFormat(
        "html",
        "HTML report",
        "One page to read, print and sign off.",
        partial(_render_report, "html", has_metrics=True),
        is_report=True,
        preview="page",
    ),
    OutputFormat(
        "md",
        "Markdown",
        "The report as text, for a pull request.",
        partial(_render_report, "md", has_metrics=True),
        is_report=True,
    ),
    OutputFormat(
        "xlsx",
        "Excel",
        "A decision table: a row per rule, a column per input.",
        lambda request: render_workbook(_build_report_context(request, has_metrics=True)),
        is_binary=True,
        is_report=True,
        preview="sheet",
    ),
    OutputFormat(
        "svg",
        "Tree diagram",
        "The tree or the points as SVG, for a slide or a document.",
        partial(_render_report, "svg", has_metrics=False),
        is_report=True,
        preview="page",
    ),
    OutputFormat(
        "dot",
        "Graphviz",
        "The tree, to lay out and style yourself.",
        partial(_render_report, "dot", has_metrics=False),
        is_report=True,
    ),
)


def list_formats(templates: Path | None = None) -> Mapping[str, OutputFormat]:
    """Return the formats by extension, with one for each `rules.EXT.j2` in `templates`."""
    formats = {output_format.extension: output_format for output_format in OUTPUT_FORMATS}
    for path in sorted(templates.glob("rules.*.j2")) if templates else ():
        extension = path.name.removeprefix("rules.").removesuffix(".j2")
        # Python, SQL and JSON load the user's template themselves, with their own context.
        built_in = formats.get(extension)
        if built_in is None or built_in.is_report or built_in.yields_to_template:
            render = partial(_render_generic, extension)
            formats[extension] = OutputFormat(extension, extension, path.name, render)
    return formats


def get_format(extension: str, templates: Path | None = None) -> OutputFormat:
    formats = list_formats(templates)
    if output_format := formats.get(_EXTENSION_ALIASES.get(extension, extension)):
        return output_format
    raise Id3genError(
        f"unknown output format {extension!r}. {suggest_names(extension, formats)} "
        f"To add it, put rules.{extension}.j2 in a directory and pass that as --templates."
    )


def get_format_for_path(path: Path, templates: Path | None = None) -> OutputFormat:
    """Return the format with the longest extension that `path` ends in, ignoring case."""
    formats = list_formats(templates)
    matches = [name for name in formats if path.name.lower().endswith(f".{name.lower()}")]
    if not matches:
        raise Id3genError(
            f"{path}: the extension selects the output format, so use one of "
            f"{', '.join(f'.{name}' for name in formats)}, or add a format with --templates."
        )
    return formats[max(matches, key=len)]


def get_runner_factory(path: Path) -> RunnerFactory:
    output_format = list_formats().get(path.suffix.lower().removeprefix("."))
    if output_format is None or output_format.open_runner is None:
        extensions = format_extensions(runnable_only=True)
        raise Id3genError(f"verify runs a {extensions} file, but was given {path}.")
    return output_format.open_runner


def format_extensions(*, runnable_only: bool = False) -> str:
    """Return the built-in extensions as a phrase, such as ".py, .sql or .json"."""
    extensions = [
        f".{output_format.extension}"
        for output_format in OUTPUT_FORMATS
        if output_format.open_runner or not runnable_only
    ]
    return format_list(extensions, len(extensions), "or")


@pause_gc()
def render_output(output_format: OutputFormat, request: RenderRequest) -> bytes:
    content = output_format.render(request)
    if output_format.is_rule_file:  # Its fingerprint shows edits.
        return content
    if output_format.is_binary:
        return embed_workbook_checksum(content)
    return embed_text_checksum(content)
