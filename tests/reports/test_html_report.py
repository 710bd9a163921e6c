"""The HTML report, tested in a browser."""
# ruff: noqa: F811

import random
from dataclasses import replace

import pandas as pd
import pytest
from browser import page, web_browser  # noqa: F401
from oracle import list_abstaining_inputs, predict_row
from random_rules import generate_ruleset
from report_page import open_report, replace_unseen_categories, submit_rows  # noqa: F401
from reviewed_rules import INJECTION_STRINGS, build_injection_rules, load_counted_policy
from strategy_cases import generate_applicants

import id3gen
from id3gen.api.rule_files import read_ruleset
from id3gen.reports.formatting import format_display_text
from id3gen.rules.output_columns import allocate_output_names
from id3gen.rules.text_parser import parse_rules
from id3gen.rules.validation import find_unsatisfiable_conditions
from id3gen.scoring.frame_scoring import score_frame
from id3gen.tables.options import ReadOptions
from id3gen.verification.boundary_rows import generate_boundary_rows

pytestmark = pytest.mark.xdist_group("browser")


def get_visible_rule_ids(report_page):
    return report_page.locator(".rules tbody tr:visible th").all_inner_texts()


def build_large_ruleset():
    lines = [
        f"IF Area = zone{zone} AND {lower_bound} <= Income < {lower_bound + 1000} "
        f"THEN y = c{(zone + lower_bound) % 3}"
        for zone in range(20)
        for lower_bound in range(0, 25_000, 1000)
    ]
    ruleset = parse_rules("\n".join(lines))
    rules = (replace(rule, counts=(index, 5, 7)) for index, rule in enumerate(ruleset.rules))
    return replace(ruleset, rules=tuple(rules))


def test_form_matches_predict_on_the_boundary_rows(open_report, cases):
    rulesets = [
        generate_ruleset(random.Random(seed), special_characters=seed % 2) for seed in range(16)
    ]
    rulesets = [
        ruleset
        for ruleset in rulesets
        if ruleset.inputs and not any(find_unsatisfiable_conditions(ruleset))
    ]
    compared_count = 0
    for ruleset in [read_ruleset(cases / "credit_policy_slip.rules"), *rulesets]:
        rows = list(generate_boundary_rows(ruleset))
        selectors = ["#answer-class .chip", ".rules .lit th", ".leaf.lit a", "#answer-assumed div"]
        page_results = [
            ["".join(label), "".join(rule), "".join(leaf), len(imputations)]
            for label, rule, leaf, imputations in submit_rows(
                open_report(ruleset), ruleset, rows, selectors
            )
        ]

        rows = [replace_unseen_categories(ruleset, row) for row in rows]
        frame = pd.DataFrame(rows)
        predicted = score_frame(ruleset, frame, ReadOptions())[allocate_output_names(ruleset).rule]
        assert [rule for _, rule, _, _ in page_results] == predicted.astype(object).fillna(
            ""
        ).tolist()
        for row, page_result in zip(rows, page_results, strict=True):
            label, rule, _, assumed_columns, *_ = predict_row(ruleset, row)
            assert page_result == [
                format_display_text(label) if rule else "",
                rule or "",
                rule or "",
                len(assumed_columns) - len(list_abstaining_inputs(ruleset, row)),
            ]
        compared_count += len(rows)
    assert compared_count > 1000


def test_form_lists_levels_in_order_and_names_the_inputs_that_abstain(open_report):
    report_page = open_report(
        parse_rules(
            "COLUMN Rating: ordered (poor, fair, good), anything else gets no class\n"
            "COLUMN Age: number, missing gets no class\n"
            "IF Rating >= fair AND Age >= 18 THEN accept\nELSE decline"
        )
    )
    assert report_page.locator("#case option").all_inner_texts()[1:-1] == ["poor", "fair", "good"]
    report_page.locator("#case").get_by_label("Rating").select_option(label="(any other value)")
    assert report_page.inner_text("#answer-none") == (
        "This case gets no class, because Rating is unseen and Age is missing."
    )


def test_form_input_highlights_the_deciding_rule(open_report):
    report_page = open_report(load_counted_policy())
    report_page.get_by_role("button", name="Collapse all").click()
    report_page.locator("#case").get_by_label("Married").select_option(label="yes")
    report_page.locator("#case").get_by_label("Salary").fill("20000")
    assert report_page.inner_text("#answer-class") == "fair risk"
    assert report_page.locator(".rules .lit th").all_inner_texts() == ["R2"]
    assert report_page.locator(".node.lit:visible .test").all_inner_texts() == [
        *("All rows", "Married = yes", "20000 <= Salary < 50000")
    ]
    report_page.get_by_role("button", name="Clear").click()
    assert report_page.locator(".lit").count() == 0


@pytest.mark.parametrize("text", ["20,00", "abc", "0x10", "(5"])
def test_invalid_number_shows_an_error_and_no_class(open_report, text):
    report_page = open_report(load_counted_policy())
    report_page.locator("#case").get_by_label("Married").select_option(label="yes")
    report_page.locator("#case").get_by_label("Salary").fill(text)
    assert report_page.inner_text("#answer-none").startswith("Salary must be a number")
    assert not report_page.is_visible("#answer-class")


def test_rule_table_sorts_and_searches_by_keyboard(open_report):
    report_page = open_report(load_counted_policy())
    report_page.get_by_role("button", name="Precision").press("Enter")
    assert get_visible_rule_ids(report_page)[-1] == "R4"
    report_page.keyboard.press("Space")
    assert get_visible_rule_ids(report_page)[0] == "R4"
    report_page.get_by_role("searchbox").press_sequentially("age GOOD")
    assert get_visible_rule_ids(report_page) == ["R6"]
    assert report_page.inner_text(".rule-table output") == "1 of 6 rules"


@pytest.mark.parametrize(
    ("query", "expected_ids"),
    [("age", ["R10"]), ("R1", ["R1"]), ("manag", ["R1"]), ("job = sales", ["R2"])],
)
def test_search_prefers_whole_words(open_report, query, expected_ids):
    report_page = open_report(
        parse_rules(
            'R1: IF job = "Exec-managerial" THEN p\nR2: IF job = sales THEN p\n'
            "R10: IF (age < 3 OR MISSING) THEN q"
        )
    )
    report_page.get_by_role("searchbox").fill(query)
    assert get_visible_rule_ids(report_page) == expected_ids


def test_conditions_stay_readable_at_every_width(open_report):
    report_page = open_report(replace(load_counted_policy(), positive="poor risk"))
    for width in (360, 701, 850, 955, 1000):
        report_page.set_viewport_size({"width": width, "height": 740})
        assert report_page.locator("#rule-R2 .premise").bounding_box()["width"] > 200
        assert report_page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize(
    ("notation", "values"),
    [
        ("", {"120,000": 120000, "120K": 120000, "1.1M": 1100000, "($30)": -30, "2e3": 2000}),
        (', written as "1.234,5"', {"120.000,5": 120000.5, "0,07k": 70, "5-": -5}),
        (', written as "1234.5% as a fraction"', {"7%": 0.07, "12.5 %": 0.125}),
        (', written as "1,234.5 kg"', {"1,200 kg": 1200, "3": 3}),
        (', written as "$1,234.5/mo" or "\'-1,234.5"', {"$1,200/mo": 1200, "'-3": -3}),
    ],
)
def test_form_reads_formatted_numbers_as_predict_does(open_report, notation, values):
    lines = [f"IF x = {value} THEN c{index}" for index, value in enumerate({*values.values()})]
    rules = id3gen.loads(
        "\n".join([f"COLUMN x: number{notation}", *lines, "IF x IS MISSING THEN m"])
    )
    rows = [{"x": text} for text in [*values, "N/A"]]
    # One cell does not show the decimal mark of a column that records none.
    options = {} if notation else {"decimal": "point"}
    expected = [[[rules.predict(pd.DataFrame([row]), **options).item()]] for row in rows]
    report_page = open_report(rules.ruleset)
    assert submit_rows(report_page, rules.ruleset, rows, ["#answer-class .chip"]) == expected


def test_links_reveal_collapsed_nodes_and_filtered_rows(open_report):
    report_page = open_report(load_counted_policy())
    report_page.get_by_role("button", name="Branches under Married = no").press("Enter")
    assert not report_page.is_visible("#leaf-R5")
    report_page.press("#rule-R5 a", "Enter")
    assert report_page.evaluate("document.activeElement.id") == "leaf-R5"
    report_page.get_by_role("searchbox").fill("salary")
    assert not report_page.is_visible("#rule-R5")
    report_page.press("#leaf-R5 a", "Enter")
    assert report_page.evaluate("document.activeElement.id") == "rule-R5"


def test_findings_include_examples(open_report, cases):
    report_page = open_report(read_ruleset(cases / "credit_policy_slip.rules"))
    assert "fails the checks" in report_page.inner_text("header")
    assert report_page.locator(".findings .fault", has_text="For example: Married").count() == 3


def test_user_text_is_escaped(open_report):
    report_page = open_report(build_injection_rules())
    report_page.locator("#case select").first.select_option(index=1)
    assert report_page.locator(".rules .then .chip").all_text_contents() == [
        *map(format_display_text, INJECTION_STRINGS)
    ]
    assert report_page.text_content("#answer-class .chip") == INJECTION_STRINGS[0]
    assert report_page.evaluate(
        "[window.ran, document.images.length, document.scripts.length]"
    ) == [*(None, 0, 2)]


def test_500_rules_fit_a_narrow_viewport_and_print_in_full_in_file_order(open_report):
    report_page = open_report(build_large_ruleset())
    report_page.set_viewport_size({"width": 360, "height": 740})
    assert report_page.evaluate("document.documentElement.scrollWidth") <= 360
    report_page.get_by_role("button", name="Support").click()
    assert get_visible_rule_ids(report_page)[:2] == ["R500", "R499"]
    report_page.get_by_role("searchbox").fill("zone19 24000")
    assert get_visible_rule_ids(report_page) == ["R500", "R499"]
    assert not report_page.is_visible("#leaf-R500")
    report_page.evaluate("window.dispatchEvent(new Event('beforeprint'))")
    report_page.emulate_media(media="print")
    assert get_visible_rule_ids(report_page) == [f"R{number}" for number in range(1, 501)]
    assert report_page.is_visible("#leaf-R500")


def test_rule_above_a_trained_tree_is_drawn_and_disclosed(page, tmp_path):
    def open_rules(rules):
        rules.save(path := tmp_path / f"{rules.fingerprint}.html")
        page.goto(path.as_uri())
        cells = page.locator("#columns td:has(+ .bar)").all_inner_texts()
        return page.locator(".leaf a").all_text_contents(), [float(cell[:-1]) for cell in cells]

    frame = generate_applicants()[["age", "income", "debt", "job", "y"]]
    frame.to_csv(table_path := tmp_path / "march.csv", index=False)
    trained = id3gen.train(frame, "y", costs={"bad": 4}, holdout=0.2)
    leaf_ids, importances = open_rules(trained)
    assert "moved the decisions" in page.inner_text("#summary")

    lines = "ORDERED\nP1: IF debt >= 99 THEN y = bad\nP2: IF debt >= 100 THEN y = good"
    edited = id3gen.loads(repr(trained).replace("\nR1:", f"\n{lines}\nR1:"))
    edited_leaf_ids, edited_importances = open_rules(edited.recount(table_path))
    assert edited_leaf_ids == ["P1", "P2", *leaf_ids]
    assert page.get_by_text("no rule covers this", exact=True).count() == 0
    assert len(importances) > 1
    assert edited_importances == pytest.approx(importances, abs=5)
    assert "can never fire" in page.inner_text("#rule-P2")
    for notice in ("edited since training", "recounted on march.csv", "replaced the fingerprint"):
        assert notice in page.inner_text("#summary")


def test_many_gains_curves_are_separate_captioned_charts(open_report):
    frame = generate_applicants()[["debt"]]
    frame["y"] = "c" + (frame.debt // 10).astype(int).astype(str)
    report_page = open_report(id3gen.train(frame, "y", holdout=0.2).ruleset)
    captions = report_page.locator(".multiples figure:has(svg) .chip").all_inner_texts()
    assert captions == [f"c{index}" for index in range(10)]


def test_form_and_search_read_a_named_list(open_report):
    shops = ", ".join(f"M{number}" for number in range(30))
    ruleset = parse_rules(
        f"LIST big: ({shops})\nIF shop IN big AND x < 0 THEN ACTION refer\n"
        "IF shop IN big AND x < 1 THEN y = a\nIF shop NOT IN big THEN y = b\nELSE y = c"
    )
    report_page = open_report(ruleset)
    rows = [{"shop": shop, "x": x} for shop, x in [("M7", -1), ("M7", 0), ("?", 0), ("M7", 1)]]
    results = submit_rows(report_page, ruleset, rows, ["#answer-rule"])
    assert results == [[["P1"]], [["R1"]], [["R2"]], [["R3"]]]
    report_page.locator("#rules .find").fill("M17")
    assert report_page.locator("#rules tbody tr:visible th").all_inner_texts() == ["R1", "R2"]
