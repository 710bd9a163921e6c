"""The registry of output formats."""

from pathlib import Path

import pytest

import id3gen
from id3gen.api import formats
from id3gen.api.formats import (
    OUTPUT_FORMATS,
    OutputFormat,
    RenderRequest,
    get_format,
    render_output,
)

RULES = id3gen.loads("IF x < 1 THEN y = a\nELSE y = b")


@pytest.mark.parametrize("output_format", OUTPUT_FORMATS, ids=lambda entry: entry.extension)
def test_declared_properties_match_behavior(output_format, tmp_path):
    extension = output_format.extension
    RULES.save(path := tmp_path / f"{output_format.default_stem or 'out'}.{extension.upper()}")
    assert path.read_bytes() == RULES.render_bytes(extension)
    if output_format.is_binary:
        with pytest.raises(id3gen.Id3genError, match="is binary"):
            RULES.render(extension)
    else:
        assert RULES.render(extension).encode() == path.read_bytes()
    if output_format.is_rule_file:
        assert id3gen.load(path) == RULES
    if output_format.open_runner is None:
        with pytest.raises(id3gen.Id3genError, match=r"verify runs a \.py, \.sql, .* file"):
            RULES.verify(path)


def test_one_entry_adds_a_format_to_the_library_and_the_command_line(cli, monkeypatch):
    entry = OutputFormat("count", "Count", "", lambda request: b"%d" % len(request.ruleset.rules))
    monkeypatch.setattr(formats, "OUTPUT_FORMATS", (*OUTPUT_FORMATS, entry))
    RULES.save("source.rules")
    assert cli("compile", "source.rules", "-o", "out.count").exit_code == 0
    assert Path("out.count").read_text() == RULES.render("count") == "2"


def test_user_templates_add_formats_and_the_longest_extension_wins(tmp_path):
    for extension in ("test.py", "md"):
        (tmp_path / f"rules.{extension}.j2").write_text(f"{extension} {{{{ rules | length }}}}")
    RULES.save(tmp_path / "out.test.py", tmp_path / "out.md", templates=str(tmp_path))
    assert (tmp_path / "out.test.py").read_text() == "test.py 2"
    assert (tmp_path / "out.md").read_text() == "md 2"


def test_unknown_format_suggests_a_known_one():
    with pytest.raises(id3gen.Id3genError, match="Did you mean 'html'"):
        RULES.render("htm")


def test_only_reports_with_metrics_cross_validate():
    extensions = []
    for entry in OUTPUT_FORMATS:
        request = RenderRequest(
            RULES.ruleset, cross_validate=lambda entry=entry: extensions.append(entry.extension)
        )
        render_output(get_format(entry.extension), request)
    assert extensions == ["html", "md", "xlsx"]
