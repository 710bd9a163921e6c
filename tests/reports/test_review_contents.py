"""What the review documents state about points, strategies and the rules' origin."""

import random
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt
from point_models import generate_bag, list_degenerate_rulesets
from random_rules import generate_any_ruleset
from rendering import render_report
from reviewed_rules import (
    INJECTION_STRINGS,
    build_injection_points,
    evaluate_injection_points,
    load_counted_policy,
)
from strategy_cases import (
    HEADER,
    SCALE,
    THREE_CLASS_TEXT,
    generate_applicants,
    load_point_model,
    load_rule_list,
)

import id3gen
from id3gen.reports.context import ReportContext
from id3gen.reports.feature_importance import compute_column_contributions
from id3gen.reports.formatting import format_display_text
from id3gen.rules.ruleset import Cutoff

pytestmark = pytest.mark.filterwarnings("ignore::id3gen.StaleCountsWarning")

APPLICANTS = generate_applicants()
INPUTS = APPLICANTS[["age", "income", "debt", "job", "y"]]


def list_svg_texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def list_table_rows(markdown):
    return [line.strip("| ").split(" | ") for line in markdown.splitlines() if line[:2] == "| "]


@pytest.fixture(scope="module")
def trained_tree():
    return id3gen.train(INPUTS, "y", holdout=0.2)


def test_every_format_renders_any_rule_set_and_the_svg_fits_a_slide():
    rulesets = [generate_any_ruleset(random.Random(seed), seed % 2, True) for seed in range(12)]
    for ruleset in [*rulesets, *list_degenerate_rulesets()]:
        markdown = render_report(ruleset, "md").decode()
        assert all(rule.id in markdown for rule in ruleset.all_rules)
        assert render_report(ruleset, "dot").rstrip().endswith(b"}")
        root = ElementTree.fromstring(render_report(ruleset, "svg"))
        assert int(root.get("width")) <= 1440
        assert int(root.get("height")) <= 810


def test_scorecard_lines_have_the_weight_of_evidence_of_their_rows():
    rules = load_point_model(top_rules="").recount(APPLICANTS)
    is_bad, in_bin = APPLICANTS.y == "bad", APPLICANTS.income >= 40
    good_fraction, bad_fraction = in_bin[~is_bad].mean(), in_bin[is_bad].mean()
    weight = np.log(good_fraction / bad_fraction)
    assert [
        *("S7", "otherwise `income >= 40`", "-4", f"{in_bin.sum():,}", f"{in_bin.mean():.1%}"),
        *(f"{is_bad[in_bin].mean():.1%}", f"{weight:.2f}"),
        f"{(good_fraction - bad_fraction) * weight:.3f}",
    ] in list_table_rows(rules.render("md"))


def test_point_model_states_its_scale_and_why_it_has_no_metrics():
    markdown = load_point_model().render("md")
    assert "A score of 600 stands for odds of 20 to 1 against bad" in markdown
    assert "A score below 514 predicts bad, whose probability is then 50.5% or more." in markdown
    assert "need the scores of rows" in markdown
    assert "## Tree" not in markdown


def test_linear_scale_is_stated_as_a_fraction():
    rules = id3gen.loads(
        f"{HEADER}SCORE out of 1000\nS1: IF x < 1 THEN +700 POINTS\nPREDICT bad IF SCORE < 501"
    )
    markdown = rules.render("md")
    assert "The score divided by 1000 is the probability against bad." in markdown
    assert "| 100.0% | 80.0% | 60.0% | 40.0% | 20.0% | 0.0% |" in markdown


def test_calibration_bands_hold_all_rows():
    markdown = id3gen.loads(THREE_CLASS_TEXT).recount(APPLICANTS).render("md")
    _, *rows = list_table_rows(markdown.split("## Calibration")[1].split("##")[0])
    assert sum(int(row[1].replace(",", "")) for row in rows) == len(APPLICANTS)
    assert "`c +25, b +7`" in markdown


def test_contributions_are_the_mean_absolute_deviations_of_the_points():
    frame = APPLICANTS
    income_points = np.select(
        [frame.income < 20, frame.income < 40, frame.income.isna()], [-42, -25, -30], -4
    )
    debt, temp, older_clerk, income = (
        np.abs(points - points.mean()).mean()
        for points in (
            -31 * (frame.debt >= 50),
            -17 * (frame.job == "temp"),
            3 * ((frame.age >= 50) & (frame.job == "clerk")),
            income_points,
        )
    )
    totals = {"debt": debt, "job": temp + older_clerk / 2, "age": older_clerk / 2, "income": income}
    expected = {name: value / sum(totals.values()) for name, value in totals.items()}
    ruleset = load_point_model(top_rules="").recount(frame).ruleset
    assert compute_column_contributions(ruleset) == pytest.approx(expected)
    assert compute_column_contributions(load_point_model().ruleset) == {}


def test_split_that_changes_no_points_contributes_nothing():
    rules = id3gen.loads(
        f"""{HEADER}{SCALE}GROUP tree
        S1: IF debt < 50 AND age < 40 THEN +9 POINTS
        S2: IF debt < 50 AND age >= 40 THEN +9 POINTS
        S3: IF debt >= 50 THEN -9 POINTS
        PREDICT bad IF SCORE < 600"""
    )
    contributions = compute_column_contributions(rules.recount(APPLICANTS).ruleset)
    assert contributions == pytest.approx({"debt": 1, "age": 0}, abs=1e-9)


@pytest.mark.parametrize("extension", ["md", "svg", "dot"])
def test_size_of_a_bags_document_is_bounded(extension):
    small, large = (len(render_report(generate_bag(count, 4), extension)) for count in (26, 60))
    assert large < 1.05 * small


@pytest.mark.parametrize(
    ("load_rules", "measure", "thresholds"),
    [
        (load_point_model, "score", [400, 510, 511, 540.5, 565, 596, 700]),
        (load_point_model, "probability", [0.01, 0.1, 0.5]),
        (load_rule_list, "probability", [0.01, 0.1, 0.3, 0.5, 0.99]),
    ],
)
def test_marker_shows_the_rows_that_the_cutoff_accepts(load_rules, measure, thresholds):
    ruleset = load_rules().ruleset
    for threshold in thresholds:
        cutoffs = (Cutoff("decline", measure, threshold), Cutoff("accept"))
        rules = id3gen.Rules(replace(ruleset, cutoffs=cutoffs))
        marker, _ = ReportContext(rules.ruleset, rules.evaluate(APPLICANTS)).strategy.cutoffs
        assert marker.row.accepted == (rules.score(INPUTS).action == "accept").sum(), threshold


def test_actions_and_waterfall_match_the_scored_rows():
    rules = load_point_model().cutoff(APPLICANTS, accept_rate=0.6).rules
    rows, is_bad = list_table_rows(rules.render("md")), APPLICANTS.y == "bad"
    accepted = rules.score(INPUTS).action == "accept"
    expected = [f"{accepted.sum():,}", f"{accepted.mean():.1%}", f"{is_bad[accepted].mean():.1%}"]
    assert ["`accept`", *expected] in [row[:4] for row in rows]
    alone, young = APPLICANTS.debt >= 90, APPLICANTS.age < 21
    assert [
        "P2",
        *(
            text
            for mask in (alone, alone & ~young, ~alone & ~young)
            for text in (f"{mask.sum():,} ({mask.mean():.1%})", f"{is_bad[mask].mean():.1%}")
        ),
    ] in rows


@pytest.mark.parametrize("extension", ["html", "md", "svg", "dot"])
def test_cutoffs_without_counts_are_reported_as_undefined(extension):
    rules = load_rule_list().cutoff(APPLICANTS, accept_rate=0.5).rules
    edited = id3gen.loads(repr(rules).replace("debt >= 50", "debt >= 51"))
    assert "The cut-offs need probabilities" in edited.render(extension)


def test_audit_record_of_trained_rules(trained_tree):
    markdown = id3gen.loads(repr(trained_tree)).render("md")
    record = dict(list_table_rows(markdown.split("## Audit record")[1]))
    assert record["Status"] == "These rules are as trained"
    assert record["Training mode"] == f"tree, on {trained_tree.ruleset.training.row_count:,} rows"
    assert record["Training options"] == "`holdout = 0.2`"
    assert record["Training data SHA-256"] == trained_tree.ruleset.training.data_hash
    assert "held-out rows" in record["Metrics as trained"]
    assert "\n> " not in markdown


@pytest.mark.parametrize("extension", ["html", "md", "svg", "dot"])
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("P1: IF debt >= 97 THEN y = bad", "These rules were edited since training."),
        ("P1: IF debt >= 97 THEN ACTION refer", "The policy, cut-offs or declarations were edited"),
    ],
)
def test_edit_is_stated(trained_tree, extension, line, expected):
    edited = id3gen.loads(repr(trained_tree).replace("\nR1:", f"\n{line}\nR1:"))
    assert expected in edited.render(extension)


def test_recount_names_its_table_and_the_saved_fingerprint(trained_tree, tmp_path):
    APPLICANTS.to_csv(path := tmp_path / "march.csv", index=False)
    recounted = trained_tree.recount(path)
    markdown = recounted.render("md")
    assert "These rules were recounted since training." in markdown
    assert re.search(f"recounted on `march.csv.*fingerprint `?{trained_tree.fingerprint}", markdown)
    assert tmp_path.name not in markdown
    assert "replaced the fingerprint" in markdown
    assert "replaced the fingerprint" not in recounted.recount(path).render("md")


def test_policy_rule_that_no_counted_row_reaches_is_flagged(trained_tree):
    policy = "P1: IF debt < -1 THEN ACTION refer\nP2: IF debt >= 90 THEN ACTION refer\n"
    policy += "P3: IF debt >= 95 THEN ACTION decline"
    rules = id3gen.loads(repr(trained_tree).replace("\nR1:", f"\n{policy}\nR1:")).recount(
        APPLICANTS
    )
    findings = [(item.kind, item.rule) for item in rules.check().findings if item.rule[0] == "P"]
    assert findings == [("unreachable", "P3"), ("zero-counts", "P1")]
    policy_table = re.search(r'(?s)class="rules policy".*?</table>', rules.render("html"))[0]
    assert re.findall('"failed">(.*?)<', policy_table) == ["no counted rows", "can never fire"]


def test_costs_are_stated_with_the_rules_that_they_moved():
    rules = id3gen.train(INPUTS, "y", costs={"bad": 4}, holdout=0.2)
    moved_ids = [
        rule.id
        for rule in rules.ruleset.rules
        if rule.label == "bad" and rule.counts[0] < rule.counts[1]
    ]
    [notice] = ReportContext(rules.ruleset).audit.notices
    assert notice.startswith("Training with costs = (bad = 4) moved the decisions")
    assert re.findall(r"R\d+", notice) == moved_ids != []


def test_rule_that_can_never_fire_is_marked_in_its_row():
    rules = id3gen.loads("ORDERED\nIF x < 5 THEN p\nIF x < 3 THEN q\nELSE q")
    for extension, row_pattern in [
        ("md", r"\| (R\d) \|(.*)"),
        ("html", r'(?s)<tr id="rule-(R\d)(.*?)</tr>'),
    ]:
        rows = re.findall(row_pattern, rules.render(extension))
        assert [rule_id for rule_id, row in rows if "can never fire" in row] == ["R2"]


def test_markdown_has_rule_comments_and_the_positive_rate():
    ruleset = replace(load_counted_policy(), positive="poor risk")
    rules = (replace(ruleset.rules[0], comments=("Agreed in March",)), *ruleset.rules[1:])
    rows = list_table_rows(render_report(replace(ruleset, rules=rules), "md").decode())
    header, first, second = (row for row in rows if row[0] in ("Rule", "R1", "R2"))
    assert first[header.index("Comments")] == "Agreed in March"
    assert second[header.index("Rate of `poor risk`")] == "5.0%"


def test_markdown_and_svg_escape_user_text_in_points_and_strategies():
    ruleset = build_injection_points()
    markdown = render_report(ruleset, "md", evaluation=evaluate_injection_points(ruleset)).decode()
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown)
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} <= {
        "text",
        "code_inline",
        "strong_open",
        "strong_close",
    }
    assert not any(token.type == "html_block" for token in tokens)
    assert not any(
        re.search("[@#<]|://", child.content) for child in inline if child.type == "text"
    )
    assert {*map(format_display_text, INJECTION_STRINGS)} <= {child.content for child in inline}
    assert INJECTION_STRINGS[1] in list_svg_texts(render_report(ruleset, "svg"))


def test_svg_has_a_title_and_a_legend():
    title, *texts = list_svg_texts(render_report(load_counted_policy(), "svg"))
    assert title == "Rules for Class"
    assert {"fair risk", "good risk", "poor risk"} <= set(texts[: texts.index("All rows")])


def test_svg_of_a_large_tree_fits_a_slide_and_counts_the_omitted_rules():
    lines = (f"IF a = {a} AND b = v{b} THEN c{(a + b) % 3}" for a in range(20) for b in range(25))
    svg = id3gen.loads("\n".join(lines)).render("svg")
    assert int(ElementTree.fromstring(svg).get("height")) <= 810
    text = " ".join(list_svg_texts(svg))
    shown_count = len(re.findall(r"R\d+:", text))
    assert shown_count > 40
    assert shown_count + sum(map(int, re.findall(r"(\d+) rules? not shown", text))) == 500


def test_each_of_many_gains_curves_has_its_own_caption():
    frame = APPLICANTS.assign(y="c" + (APPLICANTS.debt // 10).astype(int).astype(str))
    page = id3gen.train(frame[["debt", "y"]], "y", holdout=0.2).render("html")
    assert re.findall(r"<figcaption>.*?>(c\d)<", page) == [f"c{index}" for index in range(10)]
