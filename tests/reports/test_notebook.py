"""The tables that a notebook displays, and their data frames."""

from xml.etree import ElementTree

import pytest
from point_models import generate_bag
from reviewed_rules import INJECTION_STRINGS, build_injection_rules
from strategy_cases import THREE_CLASS_TEXT, generate_applicants, load_point_model, load_rule_list

import id3gen

APPLICANTS = generate_applicants()


def read_captions(result):
    return [item.text for item in ElementTree.fromstring(result._repr_html_()).iter("caption")]


def test_rule_frame_has_a_row_per_rule():
    frame = load_point_model().recount(APPLICANTS).to_frame().set_index("rule")
    assert frame.loc["P1", ["conditions", "action"]].tolist() == ["age < 21", "decline"]
    assert frame.loc["S4", ["group", "points"]].tolist() == ["income", -42]
    is_young = APPLICANTS.age < 21
    assert frame.loc["P1", "rows_bad"] == (is_young & (APPLICANTS.y == "bad")).sum()
    assert list(id3gen.loads(THREE_CLASS_TEXT).to_frame().columns) == [
        *("rule", "conditions", "points_a", "points_b", "points_c")
    ]


def test_evaluation_tables():
    rules = load_rule_list()
    evaluation = rules.evaluate(APPLICANTS)
    frame = evaluation.to_frame()
    assert frame["id"].tolist() == ["R1", "R2", "R3", "R4", "R5"]
    assert (frame.interval_low[0], frame.interval_high[0]) == evaluation.rules[0].interval
    assert evaluation.to_frame("waterfall").alone_rows[1] == (APPLICANTS.debt >= 90).sum()
    assert read_captions(evaluation) == ["rules", "classes", "actions", "waterfall", "gains"]
    assert rules.evaluate(APPLICANTS, by="job").to_frame().group.tolist() == [
        "clerk",
        "cook",
        "temp",
    ]
    with pytest.raises(id3gen.Id3genError, match=r"no table 'waterfal'.*waterfall"):
        evaluation.to_frame("waterfal")


def test_cutoff_diff_and_monitor_tables():
    rules = load_point_model().recount(APPLICANTS, baseline=True)
    strategy = rules.cutoff(APPLICANTS, accept_rate=0.6)
    assert strategy.to_frame().accept_rate.tolist() == [row.accept_rate for row in strategy.table]
    assert "ACTION accept OTHERWISE" in strategy._repr_html_()
    difference = rules.diff(strategy.rules, APPLICANTS)
    assert difference.to_frame()["name"].tolist() == ["ACTION"]
    assert difference.to_frame("action_swaps").rows.sum() == difference.action_swaps.moved
    drift = rules.monitor(APPLICANTS, by="applied")
    assert drift.to_frame().set_index("name").psi["score"] == pytest.approx(0)
    assert read_captions(drift) == ["variables", "periods"]


def test_empty_table_has_its_columns():
    rules = id3gen.loads("IF x < 1 THEN p\nELSE q")
    assert rules.check().to_frame().severity.empty
    assert "rows" in rules.diff(rules).to_frame("swaps")


def test_display_of_a_large_model_is_truncated():
    rules = id3gen.Rules(generate_bag(tree_count=8, depth=4))
    assert read_captions(rules) == ["Rules for y (the first 60 of 128 rows; to_frame() has all)"]
    assert len(rules.to_frame()) == 128


def test_user_text_is_escaped():
    rules = id3gen.Rules(build_injection_rules())
    for html in (rules._repr_html_(), rules.check()._repr_html_(), rules.plot()._repr_html_()):
        assert "&lt;img src=x" in html
        assert not any(text in html for text in INJECTION_STRINGS[:3])


def test_plot_shows_the_tree_or_the_points():
    assert 'id="leaf-R3"' in load_rule_list().plot()._repr_html_()
    plot = load_point_model().plot()
    assert 'id="rule-S4"' in plot._repr_html_()
    assert "S4: income &lt; 20" in plot._repr_svg_()
