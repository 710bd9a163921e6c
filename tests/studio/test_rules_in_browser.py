"""Work on existing rules, driven by a browser. The server runs in a thread of the test."""
# ruff: noqa: F811

import pandas as pd
import pytest
from browser import IS_FIREFOX, page, web_browser  # noqa: F401
from playwright.sync_api import expect
from strategy_cases import CLASS_RULES, HEADER, generate_applicants
from studio_page import (
    assert_accessible,
    assert_tree_fits,
    click_button,
    enter_rule_text,
    get_rule_text,
    upload_file,
    wait_for_text,
    wait_until_idle,
    wait_until_saved,
)

pytestmark = pytest.mark.xdist_group("browser")

APPLICANTS = generate_applicants(600)[["income", "debt", "job", "y", "region", "loan"]].assign(
    email=[f"user{index}@example.com" for index in range(600)]
)
TABLE_TEXT = APPLICANTS.to_csv(index=False)
RULE_TEXT = HEADER + CLASS_RULES


@pytest.fixture
def studio(page, run_server):
    with run_server() as url:
        page.goto(url)
        yield page


def open_rules_with_table(studio):
    upload_file(studio, "upload", "loans.csv", TABLE_TEXT)
    upload_file(studio, "open", "model.rules", RULE_TEXT)
    return get_rule_text(studio)


def train_rules(studio, table_text):
    upload_file(studio, "upload", "loans.csv", table_text)
    click_button(studio, "Run")
    studio.wait_for_selector(".steps-view")


def list_error_lines(studio):
    annotations = studio.evaluate("editor.session.getAnnotations()")
    return [item["row"] + 1 for item in annotations if item["type"] == "error"]


def test_draft_survives_a_restart_and_stores_no_row(page, run_server, tmp_path):
    with run_server() as url:
        page.goto(url)
        text = "# reviewed\n" + open_rules_with_table(page)
        enter_rule_text(page, text)
        wait_until_saved(page)
        click_button(page, "Export")
        page.select_option("#set-dialect", "duckdb")
        page.locator("#set-table").press_sequentially("applicants")
        page.keyboard.press("Enter")
        wait_until_idle(page)
    [draft_path] = (tmp_path / "state" / "drafts").iterdir()
    assert "example.com" not in draft_path.read_text("utf-8")

    with run_server() as url:
        page.goto(url)
        click_button(page, "Restore")
        assert get_rule_text(page) == text
        wait_for_text(page, "There is no table.")
        click_button(page, "Export")
        preview = page.inner_text("pre.preview")
        assert "Dialect: duckdb" in preview
        assert '"applicants"' in preview


def test_rule_file_opens_without_a_table_and_exports_an_importable_module(studio):
    upload_file(studio, "open", "2024 model.rules", RULE_TEXT)
    wait_for_text(studio, "There is no table.")
    click_button(studio, "Export")
    studio.check("#format-py")
    with studio.expect_download() as download:
        click_button(studio, "Download")
    assert download.value.suggested_filename == "rules_2024_model.py"


def test_html_page_named_csv_is_refused_and_changes_nothing(studio):
    text = open_rules_with_table(studio)
    click_button(studio, "Data")
    upload_file(studio, "upload", "x.csv", "<!DOCTYPE html>\n<html>\n<p>Sign in</p>\n</html>\n")
    assert "HTML" in studio.inner_text("#alert:visible")
    click_button(studio, "Edit")
    assert get_rule_text(studio) == text
    assert "600 rows of loans.csv" in studio.inner_text("#measured")


def test_policy_form_declares_columns_from_the_table(studio):
    def add_policy_rule(condition):
        studio.fill("[name=condition]", condition)
        click_button(studio, "Add the rule")

    open_rules_with_table(studio)
    click_button(studio, "Strategy")
    for condition in ("region = west", "region = south", "email = user7@example.com"):
        add_policy_rule(condition)
    is_declined = APPLICANTS.region.isin(["west", "south"]) | (APPLICANTS.index == 7)
    assert studio.inner_text("#actions tr:has-text('decline') td") == str(is_declined.sum())
    assert studio.locator(".policy tbody th").all_inner_texts() == ["P1", "P2", "P3"]
    assert studio.locator(".failed").count() == 0
    add_policy_rule("regoin = west")
    assert "no column 'regoin'" in studio.inner_text("#alert:visible")
    click_button(studio, "Close")
    add_policy_rule("region = nroth")
    click_button(studio, "See the checks.")
    assert "Did you mean 'north'?" in studio.inner_text("#checks")
    assert "'region':" not in studio.inner_text("#checks")
    assert "COLUMN region: text (north, south, west)\nCOLUMN email: text\n" in get_rule_text(studio)


def test_compare_shows_the_swap_table_against_an_earlier_file(studio):
    open_rules_with_table(studio)
    click_button(studio, "Compare")
    upload_file(studio, "earlier", "old.rules", RULE_TEXT.replace("20 AND", "30 AND"))
    moved = APPLICANTS[APPLICANTS.income.between(20, 29) & (APPLICANTS.debt >= 50)]
    assert studio.locator("#changes td").all_inner_texts() == [
        *("bad", "good", str(len(moved)), f"{(moved.y == 'bad').mean():.1%}")
    ]
    assert "changed R1" in studio.inner_text(".differences")


def test_misspelled_class_is_marked_and_an_overlapping_rule_marks_no_other_line(studio):
    text = open_rules_with_table(studio)
    enter_rule_text(studio, text.replace("y = bad", "y = badd"))
    wait_for_text(studio, "Did you mean 'bad'?")
    assert list_error_lines(studio) == [text[: text.index("y = bad")].count("\n") + 1]

    enter_rule_text(studio, text.replace("ORDERED\n", ""))
    wait_until_saved(studio)
    assert "An earlier rule with another outcome hides" in studio.inner_text("#checks")
    assert list_error_lines(studio) == []
    click_button(studio, "Let the first match win")
    assert "no faults" in studio.inner_text("#checks")
    assert studio.locator("#checks form").count() == 0


def test_held_out_auc_goes_stale_and_counts_exclude_unlabeled_rows(studio):
    frame = APPLICANTS.assign(y=APPLICANTS.y.mask(APPLICANTS.index < 100))
    train_rules(studio, frame.drop(columns="region").to_csv(index=False))
    assert studio.inner_text(".node .rows") == "500 rows"
    click_button(studio, "Edit")
    held_out_text = studio.inner_text("#held-out")
    assert "AUC 0." in held_out_text
    assert "500 labeled rows" in studio.inner_text("#measured")

    rule = "P1: IF debt >= 97 THEN y = bad"
    enter_rule_text(studio, get_rule_text(studio).replace("\nR1:", f"\n{rule}\nR1:"))
    wait_until_saved(studio)
    assert studio.inner_text("#held-out") == f"{held_out_text} stale: the model has changed since"
    assert list_error_lines(studio) == []
    row_count = (frame.y.notna() & (frame.debt >= 97)).sum()
    support = studio.inner_text("#rule-P1 [data-title=Support]")
    assert support == f"{row_count} {row_count / 500:.1%}"


def test_editor_completes_categories_of_a_column_that_no_rule_tests(studio):
    text = open_rules_with_table(studio)
    studio.click("#editor")
    studio.keyboard.press("ControlOrMeta+End")
    studio.keyboard.type("IF region = so")
    studio.keyboard.press("Tab")
    assert get_rule_text(studio) == text + "IF region = south"
    assert studio.get_attribute("#editor textarea", "aria-activedescendant") is None
    assert "example.com" not in studio.get_attribute("#editor-slot", "data-completions")


def test_scorecard_mode_gives_points_and_monitor_shows_its_messages(studio):
    upload_file(studio, "upload", "loans.csv", APPLICANTS[["job", "debt", "y"]].to_csv(index=False))
    studio.check("[name=mode][value=scorecard]")
    click_button(studio, "Run")
    click_button(studio, "See and edit the rules")
    assert "GROUP debt" in get_rule_text(studio)
    click_button(studio, "Monitor")
    upload_file(studio, "upload", "new.csv", TABLE_TEXT.replace("cook", "chef"))
    assert "'chef'" in studio.inner_text("#preview")
    expect(studio.frame_locator("iframe").locator("body")).to_contain_text("Drift in")


def test_tree_of_43_nodes_fits_the_viewport(studio):
    rows = [(f"a{a}", f"b{b}", f"c{(a + b) % 3}") for a in range(6) for b in range(6)]
    table_text = pd.DataFrame(rows, columns=["first", "second", "y"]).to_csv(index=False)
    upload_file(studio, "upload", "t.csv", table_text)
    studio.get_by_label("Classic").check()
    click_button(studio, "Run")
    click_button(studio, "End")
    assert studio.locator(".node").count() == 43
    assert_tree_fits(studio)


@pytest.mark.skipif(IS_FIREFOX, reason="Playwright cannot emulate media in Firefox")
def test_dark_theme_is_accessible(studio):
    studio.emulate_media(color_scheme="dark")
    open_rules_with_table(studio)
    for selector in ("body", "header", "#editor"):
        expect(studio.locator(selector)).to_have_css("background-color", "rgb(18, 22, 30)")
    assert_accessible(studio, ".ace_keyword")
