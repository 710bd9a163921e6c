"""End-to-end tests: the studio command, driven by a browser."""

import csv
import os
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
from browser import page, web_browser  # noqa: F401
from playwright.sync_api import expect
from studio_page import (
    assert_accessible,
    assert_tree_fits,
    click_button,
    enter_rule_text,
    get_rule_text,
    wait_for_text,
    wait_until_idle,
    wait_until_saved,
)

pytestmark = pytest.mark.xdist_group("browser")


@contextmanager
def run_studio(temp_directory, *arguments):
    command = [sys.executable, "-m", "id3gen", "studio", "--no-browser", "--no-drafts", *arguments]
    environment = os.environ | {"TMPDIR": str(temp_directory)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def studio_url(web_browser, tmp_path_factory):  # noqa: F811
    with run_studio(tmp_path_factory.mktemp("studio")) as url:
        yield url


@pytest.fixture
def studio(page, studio_url):  # noqa: F811
    page.goto(studio_url)
    page.evaluate("fetch('reset?discard', {method: 'POST'})")
    page.goto(studio_url)
    return page


def train_tennis_example(studio):
    studio.get_by_role("button", name="Example: Tennis").click()
    click_button(studio, "Run")
    click_button(studio, "See and edit the rules")
    return get_rule_text(studio)


def test_upload_steps_edit_and_sql_export(studio, cases):
    with (cases / "tennis_vi.csv").open(encoding="utf-8") as file:
        names, *rows = csv.reader(file)
    outlook, negative_label = names[1], rows[0][-1]
    overcast = rows[2][1]
    studio.set_input_files("#upload [type=file]", cases / "tennis_vi.csv")
    studio.get_by_label("Classic").check()
    click_button(studio, "Run")

    wait_for_text(studio, "Step 1 of 8")
    assert "0.9403" in studio.inner_text("#step")
    assert studio.inner_text(".gains .chosen").split("\t")[:2] == [outlook, "0.2467"]
    assert (studio.locator(".node").count(), studio.locator(".cells .lit").count()) == (1, 14)
    click_button(studio, "Forward →")
    wait_for_text(studio, "Step 2 of 8")
    highlighted = studio.locator(".cells .lit td:nth-child(3)").all_inner_texts()
    assert highlighted == [row[1] for row in rows if row[1] == highlighted[0]]
    assert highlighted[0] in studio.inner_text(".node.lit")
    for key in ["ArrowRight"] * 3 + ["ArrowLeft"]:
        studio.keyboard.press(key)
    wait_until_idle(studio)
    assert studio.inner_text("#step h2") == "Step 4 of 8"
    assert studio.locator(".node").count() == 4

    click_button(studio, "See and edit the rules")
    lines = get_rule_text(studio).split("\n")
    index = next(index for index, line in enumerate(lines) if "THEN" in line and overcast in line)
    start = lines[index].rpartition("=")[0]
    enter_rule_text(studio, "\n".join([*lines[:index], start + "=", *lines[index + 1 :]]))
    wait_for_text(studio, "These rules cannot run yet")
    error_cell = studio.locator(".ace_gutter-cell:has(.ace_error), .ace_gutter-cell.ace_error")
    expect(error_cell).to_have_text(str(index + 1))
    expect(studio.locator(".error-position")).to_have_count(1)
    enter_rule_text(
        studio, "\n".join([*lines[:index], f'{start}= "{negative_label}"', *lines[index + 1 :]])
    )
    wait_for_text(studio, "4 of 14 rows")
    assert studio.locator("#changed tbody th").all_inner_texts() == ["3", "7", "12", "13"]

    studio.click("#tab-export")
    studio.locator("#set-table").press_sequentially("days")
    studio.keyboard.press("Enter")
    with studio.expect_download() as download:
        click_button(studio, "Download")
    assert studio.text_content("pre.preview") == download.value.path().read_text("utf-8")
    assert download.value.suggested_filename == "tennis_vi.sql"
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE days ({', '.join(f'[{name}]' for name in names)})")
        database.executemany(f"INSERT INTO days VALUES ({', '.join('?' * len(names))})", rows)
        database.row_factory = sqlite3.Row
        scored = database.execute(download.value.path().read_text("utf-8")).fetchall()
    assert {row[names[0]]: row["prediction"] for row in scored} == {
        row[0]: negative_label if row[1] == overcast else row[-1] for row in rows
    }


def test_edit_survives_reload_invalid_file_and_declined_reset(studio):
    text = "# checked\n" + train_tennis_example(studio)
    studio.route("**/text", lambda route: route.abort())  # as if the reload came first
    enter_rule_text(studio, text)
    wait_for_text(studio, "The studio is not responding")
    studio.unroute("**/text")
    studio.reload()
    wait_for_text(studio, "No row of this table changes class")
    assert get_rule_text(studio) == text

    transfer = studio.evaluate_handle(
        """() => {
          const transfer = new DataTransfer();
          transfer.items.add(new File(["x,y\\n1,a\\n2,b,c\\n3,a\\n"], "ragged.csv"));
          return transfer;
        }"""
    )
    studio.dispatch_event("main", "drop", {"dataTransfer": transfer})
    wait_for_text(studio, "ragged.csv, row 3")
    assert studio.is_visible("#upload-skip_row")
    with studio.expect_event("dialog") as dialog_event:
        studio.once("dialog", lambda dialog: dialog.dismiss())
        click_button(studio, "Reset")
    assert "discards your edits" in dialog_event.value.message
    click_button(studio, "Edit")
    assert get_rule_text(studio) == text

    studio.once("dialog", lambda dialog: dialog.accept())
    click_button(studio, "Reset")
    wait_for_text(studio, "Turn a table into rules")


def test_uploaded_markup_is_escaped(studio, tmp_path):
    markup = "</textarea><img src=x onerror=window.ran=1>"
    rows = [[markup, markup + "y"], *[[markup, markup], ["b", "c"]] * 20]
    content = "\n".join(map(",".join, rows)).encode()
    studio.set_input_files(
        "#upload [type=file]",
        {"name": "<img src=x>.csv", "mimeType": "text/csv", "buffer": content},
    )
    for button, selector in [
        (None, ".cells"),
        ("Run", ".gains"),
        ("Edit", ".rules"),
        ("Export", "pre.preview"),
    ]:
        if button:
            click_button(studio, button)
        assert "<img src=x onerror" in studio.inner_text(selector)
        assert studio.locator("img").count() == 0
    studio.get_by_label("HTML report").check()
    assert markup in studio.frame_locator("iframe").locator("h1").inner_text()
    assert [frame.evaluate("window.ran") for frame in studio.frames] == [None, None]


def test_100000_rows_are_paginated(studio, tmp_path):
    lines = (f"{n % 1000},r{n % 7},{'bad' if n % 1000 < 300 else 'good'}\n" for n in range(100_000))
    (tmp_path / "book.csv").write_text("score,region,risk\n" + "".join(lines))
    studio.set_input_files("#upload [type=file]", tmp_path / "book.csv")
    click_button(studio, "Last")
    wait_for_text(studio, "Page 5,000 of 5,000")
    click_button(studio, "Run")
    wait_for_text(studio, "Step 1 of 3")
    click_button(studio, "Forward →")
    wait_for_text(studio, "Page 1 of 1,500")
    click_button(studio, "Edit")
    enter_rule_text(studio, get_rule_text(studio).replace("300", "350"))
    wait_for_text(studio, "5,000 of 100,000 rows")
    assert studio.locator("*").count() < 1000


def test_the_command_opens_its_table_on_loopback_and_leaves_no_copy(page, cases, tmp_path):  # noqa: F811
    with run_studio(tmp_path, cases / "tennis.csv") as url:
        assert url.startswith("http://127.0.0.1:")
        page.goto(url)
        wait_for_text(page, "14 rows")
        assert list(tmp_path.rglob("*.csv"))
    assert not list(tmp_path.iterdir())


def test_conflict_between_tabs_loses_no_text(studio):
    text = train_tennis_example(studio)
    other_tab = studio.context.new_page()
    other_tab.goto(studio.url)
    enter_rule_text(other_tab, "# theirs\n" + text)
    wait_until_saved(other_tab)
    click_button(other_tab, "Export")
    other_tab.wait_for_selector("#download")

    enter_rule_text(studio, "# mine\n" + text)
    wait_for_text(studio, "Other: # theirs")
    studio.reload()
    wait_for_text(studio, "Mine:  # mine")
    click_button(studio, "Keep my version")
    wait_until_saved(studio)
    assert get_rule_text(studio) == "# mine\n" + text
    click_button(other_tab, "Download")
    wait_for_text(other_tab, "changed in another tab")
    other_tab.close()
    studio.keyboard.press("ControlOrMeta+z")
    assert get_rule_text(studio) == "# theirs\n" + text


def test_editor_completes_names_and_keeps_its_undo_history(studio):
    text = train_tennis_example(studio)
    expect(studio.locator(".ace_keyword", has_text="IF").first).to_be_visible()
    studio.click("#editor")
    studio.keyboard.press("ControlOrMeta+End")
    for prefix, completion in [("IF Outl", "Outlook"), (" = su", "sunny")]:
        studio.keyboard.type(prefix)
        studio.locator(".ace_autocomplete .ace_line", has_text=completion).wait_for()
        studio.keyboard.press("Tab")
    assert get_rule_text(studio) == text + "IF Outlook = sunny"
    wait_for_text(studio, "These rules cannot run yet")

    click_button(studio, "Steps")
    wait_for_text(studio, "before your edits")
    studio.go_back()
    studio.click("#editor")
    for _ in "IF Outlook = sunny":
        studio.keyboard.press("ControlOrMeta+z")
    assert get_rule_text(studio) == text
    wait_for_text(studio, "No edits yet")


@pytest.mark.parametrize(
    ("keys", "expected_text"),
    [
        ("IF Outl\t = su\t", "IF Outlook = sunny"),
        ("# see Outl\n", "# see Outl\n"),
        ('ELSE no BECAUSE "Outl\n', 'ELSE no BECAUSE "Outl\n'),
    ],
)
def test_completion_does_not_depend_on_timers(studio, keys, expected_text):
    text = train_tennis_example(studio)
    studio.click("#editor")
    studio.keyboard.press("ControlOrMeta+End")
    studio.evaluate("() => { window.setTimeout = () => 0; }")  # as when keys are queued
    for key in keys:
        studio.keyboard.press({"\t": "Tab", "\n": "Enter"}.get(key, key))
    assert get_rule_text(studio).startswith(text + expected_text)


def test_suggested_field_is_highlighted_and_back_returns_to_the_previous_stage(studio):
    content = b"day,y\n01/02/2024,a\n03/04/2024,b\n"
    upload = {"name": "t.csv", "mimeType": "text/csv", "buffer": content}
    studio.set_input_files("#upload [type=file]", upload)
    click_button(studio, "Run")
    assert "--date-order" in studio.inner_text("#alert:visible")
    assert "--date-order" in studio.locator("#reload .suggested:visible").all_inner_texts()
    click_button(studio, "Close")
    studio.click("#to-reading-options")
    studio.select_option("#set-date_order", "dmy")
    click_button(studio, "Read it again")
    wait_for_text(studio, "2024-02-01 to")
    click_button(studio, "Run")
    click_button(studio, "See and edit the rules")
    studio.wait_for_selector(".edit-view")
    for view in ("steps", "data"):
        studio.go_back()
        studio.wait_for_selector(f".{view}-view")


def test_strategy_scoring_and_drift_are_accessible(studio, cases):
    studio.get_by_role("button", name="Example: Credit risk").click()
    assert_accessible(studio, "#training-form")
    studio.click("#learning-options summary")
    studio.fill("#set-positive", "poor risk")
    click_button(studio, "Run")
    click_button(studio, "End")
    wait_for_text(studio, "The finished tree")
    assert_tree_fits(studio)
    assert_accessible(studio, ".step-tree")

    click_button(studio, "Strategy")
    studio.press("#cutoff-slider", "Home")
    lowest_rate = studio.locator("#cutoff dd").all_inner_texts()[1]
    studio.press("#cutoff-slider", "ArrowRight")
    accept_rate = studio.locator("#cutoff dd").all_inner_texts()[1]
    assert float(accept_rate[:-1]) > float(lowest_rate[:-1])
    click_button(studio, "Set the cut-off")
    assert accept_rate in studio.inner_text("#actions tr:has-text('accept')")
    assert_accessible(studio, "#actions")

    click_button(studio, "Score")
    studio.set_input_files(".score-view [type=file]", cases / "credit_risk.csv")
    with studio.expect_download() as download:
        click_button(studio, "Download")
    assert download.value.suggested_filename == "credit_risk_scored.csv"
    assert_accessible(studio, "#preview")
    for view in ("edit", "compare", "export", "monitor"):
        click_button(studio, view.capitalize())
        assert_accessible(studio, f".{view}-view")
    expect(studio.frame_locator("iframe").locator("body")).to_contain_text("No drift")
