"""Messages, generated text and overwriting, for rules that share a long list."""

import random

import pytest

import id3gen
from id3gen.analysis.rule_index import InvertedRuleIndex
from id3gen.base.errors import Id3genError

SHOPS = ", ".join(f"M{100 + number}" for number in range(30))
ABBREVIATION = "shop IN (M100, M101, M102, M103, M104, ... 25 more)"
RULES = (
    "IF shop IN big AND x < 1 THEN y = a\nIF shop IN big AND x >= 1 THEN y = b\n"
    f"IF shop NOT IN big THEN y = c\nLIST big: ({SHOPS})"
)


@pytest.mark.parametrize(
    "text",
    [
        RULES,
        f"TARGET y: a, b\nPOSITIVE a\nIF shop IN big THEN -20 POINTS\nLIST big: ({SHOPS})",
        f"IF shop IN big THEN ACTION refer\nALWAYS y = a\nLIST big: ({SHOPS})",
    ],
    ids=["classes", "points", "policy"],
)
def test_diff_shows_a_changed_list_once(text):
    text = "COLUMN shop: text\n" + text
    result = id3gen.loads(text).diff(id3gen.loads(text.replace("M117", "M7")))
    assert not result.equivalent
    assert [(change.name, change.old, change.new) for change in result.line_changes] == [
        ("LIST big", "(M117, ... 29 unchanged)", "(M7, ... 29 unchanged)")
    ]


def test_renamed_list_is_no_change():
    result = id3gen.loads(RULES).diff(id3gen.loads(RULES.replace("big", "large")))
    assert result.equivalent
    assert not result.line_changes


def test_region_is_abbreviated_in_text_only():
    edited = id3gen.loads(RULES.replace("x < 1", "x < 0"))
    result = id3gen.loads(RULES).diff(edited)
    assert ABBREVIATION in "\n".join(result.report_lines())
    assert f"shop IN ({SHOPS})" in result.to_json()["class_changes"][0]["conditions"]
    assert any(ABBREVIATION in finding.message for finding in edited.check().findings)


@pytest.mark.parametrize("extension", ["py", "js", "java", "go"])
def test_generated_explanation_abbreviates_a_list(extension):
    code = id3gen.loads(RULES).render(extension)
    assert ABBREVIATION in code
    assert "M116, M117" not in code


def test_rules_without_the_typed_list_do_not_overwrite_it(tmp_path):
    rules = id3gen.loads(RULES)
    rules.save(tmp_path / "a.rules")
    with pytest.raises(Id3genError, match="--force"):
        id3gen.loads(rules.render("json")).save(tmp_path / "a.rules")


def test_index_of_rules_that_share_long_lists_equals_set_operations():
    rng = random.Random(0)

    def expand_cuts(cuts):
        return {index for run in zip(cuts[::2], cuts[1::2], strict=True) for index in range(*run)}

    shared = [sorted(rng.sample(range(200), count)) for count in (64, 100, 100, 4)]
    cuts_by_rule = {index: rng.choice(shared) for index in rng.sample(range(30), 25)}
    index = InvertedRuleIndex(30, cuts_by_rule)
    accepted = [expand_cuts(cuts_by_rule.get(rule_index, [0, 200])) for rule_index in range(30)]
    for cuts in [*shared, *([start, start + rng.randint(1, 3)] for start in range(190))]:
        values = expand_cuts(cuts)
        assert index.compute_rule_masks(cuts) == (
            sum(bool(values & each) << rule_index for rule_index, each in enumerate(accepted)),
            sum(bool(values - each) << rule_index for rule_index, each in enumerate(accepted)),
        )
