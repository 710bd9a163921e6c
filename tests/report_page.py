"""Open the HTML report in a browser, and enter rows in its form."""

import math
from datetime import date

import pytest
from rendering import render_report

_SUBMIT_ROWS_SCRIPT = """([rows, selectors]) => rows.map(row => {
  const fields = [...document.querySelectorAll("#case [data-column]")];
  fields.forEach((field, index) => {
    if (field.matches("select")) {
      const options = [...field.options].slice(1);
      const matchingOption = options.find(option => JSON.parse(option.value) === row[index]);
      field.selectedIndex = row[index] === "" ? 0 : (matchingOption ?? options.at(-1)).index;
    } else field.value = row[index];
  });
  document.querySelector("#case button").click();
  return selectors.map(
    selector => [...document.querySelectorAll(selector)].map(element => element.textContent)
  );
})"""


@pytest.fixture
def open_report(page, tmp_path):
    def open_ruleset(ruleset, **options):
        path = tmp_path / "review.html"
        path.write_bytes(render_report(ruleset, "html", **options))
        page.goto(path.as_uri())
        return page

    return open_ruleset


def submit_rows(report_page, ruleset, rows, selectors):
    """Return, per row and then per selector, the texts of the matching elements."""
    form_rows = [[_to_form_value(row[column.name]) for column in ruleset.inputs] for row in rows]
    return report_page.evaluate(_SUBMIT_ROWS_SCRIPT, [form_rows, selectors])


def replace_unseen_categories(ruleset, row):
    """Replace each unseen category in `row`, however similar to a known one, as the form does."""
    known_texts = {"", *(text for column in ruleset.inputs for text, _ in column.spellings)}
    known_texts.update(category for column in ruleset.inputs for category in column.categories)
    for rule in ruleset.all_rules:
        for _, values in rule.conditions:
            known_texts.update(getattr(values, "members", ()))
    return {
        name: "?!" if isinstance(value, str) and value not in known_texts else value
        for name, value in row.items()
    }


def _to_form_value(value):
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float):
        return repr(value).replace("inf", "Infinity")
    return value.isoformat() if isinstance(value, date) else value
