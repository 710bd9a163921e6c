import json
import random
import re
import subprocess
from pathlib import Path

import jinja2
import oracle
import pytest
from engines import find_program
from random_rules import add_strategy, generate_any_ruleset, generate_point_ruleset, generate_rows
from rendering import mask_checksum, render_ruleset

from id3gen.api.formats import list_formats
from id3gen.base.errors import Id3genError
from id3gen.emit import jinja_environment
from id3gen.emit.options import RenderOptions
from id3gen.rules.text_parser import parse_rules

PROJECT_ROOT = Path(__file__).parents[2]
RULESET = parse_rules("IF x < 1 THEN y = a")


def test_example_output_format_matches_oracle(tmp_path):
    options = RenderOptions(templates=PROJECT_ROOT / "examples" / "custom_target")
    assert "mjs" in list_formats(options.templates)
    script, expected = "", []
    for seed in range(80):
        rng = random.Random(seed)
        ruleset = generate_any_ruleset(rng, special_characters=True)
        rows = generate_rows(rng, ruleset, 40)
        (tmp_path / f"m{seed}.mjs").write_text(
            render_ruleset(ruleset, "mjs", options), encoding="utf-8"
        )
        script += f"import * as m{seed} from './m{seed}.mjs';\n"
        script += f"print(m{seed}, {json.dumps(rows, default=str)});\n"
        predictions = [oracle.predict_row(ruleset, row) for row in rows]
        expected.append([[item.label, list(item.scores), item.action] for item in predictions])
    script += """
        function print({ predict, score, chooseAction }, rows) {
          const run = (row) => [predict(row), score?.(row) ?? [], chooseAction?.(row)];
          console.log(JSON.stringify(rows.map(run)));
        }"""
    (tmp_path / "main.mjs").write_text(script)
    stdout = subprocess.check_output([find_program("node"), tmp_path / "main.mjs"])
    assert list(map(json.loads, stdout.splitlines())) == expected


def test_documented_override_extends_built_in_template(tmp_path):
    documentation = (PROJECT_ROOT / "docs" / "templates.md").read_text()
    (tmp_path / "rules.sql.j2").write_text(re.search(r"```jinja\n(.*?)```", documentation, re.S)[1])
    overridden_sql = render_ruleset(RULESET, "sql", RenderOptions(templates=tmp_path))
    expected = "-- Owner: credit risk\n" + render_ruleset(RULESET, "sql")
    assert mask_checksum(overridden_sql) == mask_checksum(expected)


@pytest.mark.parametrize(
    ("template_source", "error_fragment"), [("{{ rulez }}", "rulez"), ("{% iff %}", "iff")]
)
def test_template_error_reports_file_and_line(tmp_path, template_source, error_fragment):
    (tmp_path / "rules.txt.j2").write_text(f"valid line\n{template_source}")
    with pytest.raises(Id3genError, match=rf"rules\.txt\.j2:2: .*{error_fragment}"):
        render_ruleset(RULESET, "txt", RenderOptions(templates=tmp_path))


def test_new_format_gets_long_lists_whole(tmp_path):
    (tmp_path / "rules.txt.j2").write_text("{{ rules[0].conditions[0] }}")
    condition = f"code IN ({', '.join(f'c{number}' for number in range(10, 40))})"
    ruleset = parse_rules(f"IF {condition} THEN y = a\nELSE y = b")
    assert (
        json.loads(render_ruleset(ruleset, "txt", RenderOptions(templates=tmp_path))) == condition
    )


def test_unknown_output_format_or_template_directory_raises(tmp_path):
    with pytest.raises(Id3genError, match="Did you mean 'sql'"):
        render_ruleset(RULESET, "sqll")
    with pytest.raises(Id3genError, match="not a directory"):
        render_ruleset(RULESET, "py", RenderOptions(templates=tmp_path / "absent"))


@pytest.mark.parametrize("extension", ["py", "txt"])
def test_template_must_use_points_actions_and_reason_codes(tmp_path, extension):
    rng = random.Random(0)
    ruleset = add_strategy(rng, generate_point_ruleset(rng))
    options = RenderOptions(templates=tmp_path, reasons=2)
    (tmp_path / f"rules.{extension}.j2").write_text('{% include "part.j2" %}')
    source = "{{ fingerprint }}"
    for variable in ("points", "strategy", "reasons"):
        (tmp_path / "part.j2").write_text(source)
        with pytest.raises(Id3genError, match=rf"{extension}\.j2 does not use .* '{variable}'"):
            render_ruleset(ruleset, extension, options)
        source += f" {{{{ {variable} is not none }}}}"
    (tmp_path / "part.j2").write_text(source)
    assert render_ruleset(ruleset, extension, options).endswith(" True True True")


def load_in_new_environment(template_name):
    return jinja_environment.get_built_in_environment.__wrapped__().get_template(template_name)


def test_built_in_template_is_compiled_once_across_environments(tmp_path, monkeypatch):
    monkeypatch.setattr(jinja_environment, "_CACHE_DIRECTORY", tmp_path / "cache")
    load_in_new_environment("rules.sql.j2")
    monkeypatch.delattr(jinja2.Environment, "compile")
    assert load_in_new_environment("rules.sql.j2").name == "rules.sql.j2"


def test_bytecode_is_stored_per_autoescape_setting_and_not_for_user_templates(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(jinja_environment, "_CACHE_DIRECTORY", tmp_path / "cache")
    (tmp_path / "user.j2").write_text("text")
    for autoescape in (False, True, True):
        environment = jinja_environment.create_environment(tmp_path).overlay(autoescape=autoescape)
        for name in ("user.j2", "rules.json.j2"):
            environment.get_template(name)
    assert len(list((tmp_path / "cache").iterdir())) == 2


def test_built_in_template_loads_if_its_bytecode_cannot_be_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(jinja_environment, "_CACHE_DIRECTORY", tmp_path / "absent" / "cache")
    assert load_in_new_environment("rules.sql.j2").name == "rules.sql.j2"
    assert not list(tmp_path.iterdir())
