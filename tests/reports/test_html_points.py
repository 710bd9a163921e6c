"""Point models and strategies on the HTML report, its themes and its accessibility."""
# ruff: noqa: F811

import random

import pytest
from axe_playwright_python.sync_playwright import Axe
from browser import IS_FIREFOX, page, web_browser  # noqa: F401
from oracle import find_first_match, list_tested_texts, predict_row, prepare_value
from point_models import build_credit_ruleset, generate_bag, list_degenerate_rulesets
from random_rules import generate_any_ruleset, generate_rows
from report_page import open_report, replace_unseen_categories, submit_rows  # noqa: F401
from reviewed_rules import INJECTION_STRINGS, build_injection_points, evaluate_injection_points
from strategy_cases import generate_applicants, load_point_model, load_rule_list

import id3gen
from id3gen.reports.formatting import format_display_text

pytestmark = pytest.mark.xdist_group("browser")

OUTPUT_SELECTORS = [
    *("#answer-class .chip", "#answer-rule", "#answer-action b", "#answer-score div"),
    *("#answer-chances div", "#answer-lines > div > :first-child"),
]


def list_fired_ids(ruleset, row):
    values = {
        column.name: prepare_value(column, row[column.name], list_tested_texts(ruleset, column))[0]
        for column in ruleset.inputs
    }
    matches = (find_first_match(group.rules, values) for group in ruleset.points.groups)
    return [rule.id for rule in matches if rule]


def check_form_outputs(report_page, ruleset, rows):
    results = submit_rows(report_page, ruleset, rows, OUTPUT_SELECTORS)
    texts = list(map(format_display_text, ruleset.classes))
    for row, (label, rule, action, scores, percentages, fired_ids) in zip(
        rows, results, strict=True
    ):
        row = replace_unseen_categories(ruleset, row)  # noqa: PLW2901
        expected = predict_row(ruleset, row)
        assert label == ([] if expected.label is None else [format_display_text(expected.label)])
        assert rule == [expected.rule or ""]
        assert action == [format_display_text(expected.action or "none")] * bool(ruleset.actions)
        expected_scores = list(map(str, expected.scores))
        if len(expected_scores) > 1:
            expected_scores = list(map(" ".join, zip(texts, expected_scores, strict=True)))
        assert set(scores) <= set(expected_scores)
        assert len(scores) == min(len(expected_scores), 4)
        assert len(percentages) == min(len(expected.probabilities or ()), 4)
        for text, percentage in (line.rsplit(" ", 1) for line in percentages):
            probability = expected.probabilities[texts.index(text)]
            assert float(percentage[:-1]) == pytest.approx(100 * probability, abs=0.051)
        assert fired_ids == (list_fired_ids(ruleset, row) if expected.scores else [])


def test_form_matches_the_oracle_on_point_models_and_strategies(open_report):
    rulesets = [generate_any_ruleset(random.Random(seed), seed % 2, True) for seed in range(24)]
    assert sum(bool(ruleset.points and ruleset.policy) for ruleset in rulesets) > 2
    assert any(ruleset.points and ruleset.points.scale.linear_total for ruleset in rulesets)
    for ruleset in [*rulesets, *list_degenerate_rulesets()]:
        check_form_outputs(
            open_report(ruleset), ruleset, generate_rows(random.Random(0), ruleset, 25)
        )


def test_form_scores_the_lines_that_a_large_bag_does_not_list(open_report):
    ruleset = generate_bag(tree_count=16, depth=5)
    report_page = open_report(ruleset)
    assert report_page.locator(".point-lines tr[id]").count() == 50
    assert "Only the first 50 of 512 lines are listed." in report_page.inner_text("#points")
    check_form_outputs(report_page, ruleset, generate_rows(random.Random(0), ruleset, 10))


def test_fired_lines_are_highlighted_and_search_keeps_their_group(open_report):
    report_page = open_report(build_credit_ruleset())
    report_page.locator("#case").get_by_label("Age").fill("17")
    report_page.locator("#case").get_by_label("Income").fill("1K")
    assert report_page.locator(".rules .lit th").all_inner_texts() == ["P1", "S0", "S5"]
    assert report_page.inner_text("#answer-action").split("\n") == ["decline", "Under age"]
    assert report_page.locator("#answer-lines span").all_inner_texts() == [
        "always",
        "Income >= 200",
    ]
    report_page.get_by_label("Search the points").fill("s4")
    visible_headers = report_page.locator(".point-lines tbody th:visible")
    assert visible_headers.all_inner_texts() == ["Income", "S4"]


def test_user_text_in_points_and_strategies_is_escaped(open_report):
    ruleset = build_injection_points()
    report_page = open_report(ruleset, evaluation=evaluate_injection_points(ruleset))
    report_page.locator("#case select").nth(1).select_option(index=1)
    assert report_page.text_content("#answer-action") == INJECTION_STRINGS[1]
    assert report_page.locator(".curve .marker").count() == 1
    assert report_page.evaluate(
        "[window.ran, document.images.length, document.scripts.length]"
    ) == [None, 0, 2]


@pytest.mark.parametrize(
    ("load_rules", "color_scheme"),
    [
        (load_point_model, "dark"),
        (load_rule_list, "light"),
    ],
)
def test_page_has_no_accessibility_violation(open_report, load_rules, color_scheme):
    rules = load_rules().cutoff(generate_applicants(), accept_rate=0.5, refer_rate=0.2).rules
    report_page = open_report(rules.ruleset, evaluation=rules.evaluation)
    report_page.emulate_media(color_scheme=color_scheme)
    report_page.get_by_role("button", name="Predict", exact=True).click()
    results = Axe().run(report_page)
    assert results.violations_count == 0, results.generate_report()


@pytest.mark.skipif(IS_FIREFOX, reason="Playwright cannot emulate media in Firefox")
def test_dark_theme_applies_on_screen_only(open_report):
    report_page = open_report(build_credit_ruleset())

    def get_background(**media):
        report_page.emulate_media(**media)
        return report_page.evaluate("getComputedStyle(document.body).backgroundColor")

    white = "rgb(255, 255, 255)"
    assert get_background(color_scheme="light") == white
    assert get_background(color_scheme="dark") != white
    assert get_background(color_scheme="dark", media="print") == white


def test_plot_styles_its_own_output_only(page):
    plot = id3gen.loads("IF x < 1 THEN p\nELSE q").plot()
    page.set_content(f"<p class='node' id='outside'>a</p>{plot._repr_html_()}")
    get_border = "element => getComputedStyle(element).borderTopWidth"
    assert page.locator("#leaf-R1").evaluate(get_border) == "1px"
    assert page.locator("#outside").evaluate(get_border) == "0px"
