"""The studio and the review page in WebKitGTK, which Playwright cannot drive.

pytest collects this file only if it is named, as `.ci/test-browsers webkit` does.
"""

import json
import random

import pytest
from axe_playwright_python.sync_playwright import Axe
from browser import TIMEOUT_MS, find_executable
from oracle import predict_row
from random_rules import generate_any_ruleset, generate_rows
from rendering import render_report
from report_page import replace_unseen_categories, submit_rows
from selenium.webdriver import ActionChains, Keys, WebKitGTK, WebKitGTKOptions, WebKitGTKService
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait
from strategy_cases import generate_applicants, load_point_model

import id3gen
from id3gen.reports.formatting import format_display_text

APPLICANTS = generate_applicants()[["age", "income", "debt", "job", "y"]]


class WebKitPage:
    def __init__(self, driver):
        self.driver = driver

    def evaluate(self, function, argument=None):
        return self.driver.execute_script(f"return ({function})(arguments[0])", argument)

    def find_element(self, selector):
        wait = WebDriverWait(self.driver, TIMEOUT_MS / 1000, poll_frequency=0.05)
        return wait.until(lambda driver: driver.find_element(By.CSS_SELECTOR, selector))

    def get_text(self, selector):
        self.find_element("body:not([aria-busy=true])")
        return self.find_element(selector).get_property("innerText")

    def click_element(self, selector):
        self.find_element("body:not([aria-busy=true])")
        self.find_element(selector).click()
        self.find_element("body:not([aria-busy=true])")

    def type_keys(self, keys, modifier=None):
        actions = ActionChains(self.driver)
        if modifier:
            actions.key_down(modifier).send_keys(keys).key_up(modifier).perform()
        else:
            actions.send_keys(keys).perform()

    def assert_accessible(self):
        self.driver.execute_script(Axe().axe_script)
        results = self.evaluate("() => axe.run({ iframes: false }).then(all => all.violations)")
        assert not results, json.dumps(results, indent=1)


@pytest.fixture(scope="module")
def webkit():
    options = WebKitGTKOptions()
    options.timeouts = {"script": TIMEOUT_MS}
    service = WebKitGTKService(find_executable("WebKitWebDriver"))
    with WebKitGTK(options=options, service=service) as driver:
        driver.set_window_size(1280, 900)
        yield WebKitPage(driver)


def test_training_editing_strategy_scoring_and_export(webkit, run_server, tmp_path):
    APPLICANTS.to_csv(table_path := tmp_path / "loans.csv", index=False)
    with run_server() as url:
        webkit.driver.get(url)
        webkit.find_element("#upload [type=file]").send_keys(str(table_path))
        webkit.click_element("#training-form .primary")
        webkit.click_element("#last-step")
        assert "The finished tree" in webkit.get_text("main")
        webkit.assert_accessible()

        webkit.click_element("#tab-edit")
        text = webkit.evaluate("() => editor.getValue()")
        webkit.click_element("#editor")
        webkit.type_keys(Keys.END, Keys.CONTROL)
        webkit.type_keys(f"if jo{Keys.TAB} = te{Keys.TAB} ")
        assert webkit.evaluate("() => editor.getValue()") == f"{text}if job = temp "
        webkit.find_element(".error-position")
        webkit.type_keys("z" * 20, Keys.CONTROL)
        assert "No edits yet" in webkit.get_text("#diagnostics:not(.stale)")
        webkit.assert_accessible()

        webkit.click_element("#tab-strategy")
        webkit.find_element("#cutoff-slider").send_keys(Keys.HOME)
        accept_rate = webkit.get_text("#cutoff .tiles div:nth-child(2) b")
        webkit.click_element("#set-cutoff")
        assert accept_rate in webkit.get_text("#actions")
        webkit.find_element("[name=condition]").send_keys("age < 21")
        webkit.click_element("#policy button")
        assert "age < 21" in webkit.get_text(".policy")
        webkit.assert_accessible()

        webkit.click_element("#tab-compare")
        assert "2,000 of 2,000 rows change action" in webkit.get_text("#changes")
        webkit.click_element("#tab-score")
        webkit.find_element("#upload [type=file]").send_keys(str(table_path))
        assert "decline" in webkit.get_text("#preview")
        webkit.click_element("#tab-monitor")
        webkit.driver.switch_to.frame(webkit.find_element("iframe"))
        webkit.find_element("h1")
        assert "No drift" in webkit.get_text("body")
        webkit.driver.switch_to.default_content()

        webkit.click_element("#tab-export")
        webkit.click_element("#format-rules")
        exported = id3gen.loads(webkit.get_text("pre.preview"))
        assert exported.score(APPLICANTS[APPLICANTS.age < 21]).action.eq("decline").all()
        webkit.assert_accessible()
        webkit.driver.back()
        webkit.find_element(".monitor-view")


def test_review_page_is_accessible_and_searchable(webkit, tmp_path):
    rules = load_point_model().cutoff(generate_applicants(), accept_rate=0.5).rules
    rules.save(path := tmp_path / "review.html")
    webkit.driver.get(path.as_uri())
    webkit.assert_accessible()
    webkit.find_element("#points .find").send_keys("s4")
    assert webkit.get_text("#points output") == "1 of 7 rules"


@pytest.mark.parametrize("seed", range(12))
def test_form_matches_the_oracle(webkit, tmp_path, seed):
    ruleset = generate_any_ruleset(random.Random(seed), seed % 2, True)
    (path := tmp_path / "review.html").write_bytes(render_report(ruleset, "html"))
    webkit.driver.get(path.as_uri())
    rows = generate_rows(random.Random(seed), ruleset, 25)
    labels = [predict_row(ruleset, replace_unseen_categories(ruleset, row)).label for row in rows]
    assert submit_rows(webkit, ruleset, rows, ["#answer-class .chip"]) == [
        [[] if label is None else [format_display_text(label)]] for label in labels
    ]
