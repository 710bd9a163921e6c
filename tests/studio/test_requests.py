"""The studio's routes, requested as a browser would request them."""

import re
import threading
from io import BytesIO

import pandas as pd
import pytest

from id3gen.api.formats import list_formats
from id3gen.studio import workspace as workspace_module


@pytest.fixture
def training_release(monkeypatch):
    """Block training at its start until the yielded event is set."""
    release, original_train = threading.Event(), workspace_module.train

    def train_after_release(*arguments, progress, **options):
        progress("Waiting", 0.25)
        release.wait(30)
        return original_train(*arguments, progress=progress, **options)

    monkeypatch.setattr(workspace_module, "train", train_after_release)
    yield release
    release.set()


@pytest.mark.parametrize(
    ("method", "path", "headers"),
    [
        ("GET", "/data", {}),
        ("GET", "/wrong/data", {}),
        ("GET", "/token/data", {"Host": "rebound.invalid:8000"}),
        ("GET", "/token/data", {"Host": "127.0.0.1:8001"}),
        ("GET", "/token/data", {"Origin": "http://other.invalid"}),
        ("POST", "/token/reset", {}),
        ("POST", "/token/reset", {"Origin": "null"}),
        ("POST", "/token/reset", {"Origin": "http://127.0.0.1:8001"}),
    ],
)
def test_request_requires_token_host_and_origin(studio, method, path, headers):
    studio.post("example", data={"name": "tennis"})
    response = studio.client.open(studio.origin + path, method=method, headers=headers)
    assert response.status_code == 403
    assert "token" not in response.text
    assert "14 rows" in studio.get_text("data")


def test_no_name_from_the_browser_becomes_a_path(trained, tmp_path):
    (tmp_path / "rules.sql.j2").write_text("from the directory")
    assert b"CASE" in trained.get(f"file?format=sql&templates={tmp_path}").data
    assert trained.post("example", data={"name": "../tennis"}).status_code == 400
    assert trained.upload_table("../../outside.csv", b"x,y\n1,a\n").status_code == 200
    assert [path.name for path in tmp_path.rglob("*.csv")] == ["table.csv"]


def test_oversized_upload_error_names_the_limit(studio):
    assert studio.app.config["MAX_CONTENT_LENGTH"] == 200 * 2**20
    assert "up to 200 MB" in studio.get_text("data")
    studio.app.config["MAX_CONTENT_LENGTH"] = 1000
    response = studio.upload_table("big.csv", b"x,y\n" + b"1,a\n" * 1000)
    assert response.status_code == 413
    assert "200 MB" in response.json["error"]


@pytest.mark.parametrize("content", [b"", b"x,y\n", b"x,y\n1,a\n2,b,c\n3,a\n", b"x,x,y\n1,2,a\n"])
def test_invalid_file_gives_the_cli_error_and_keeps_state(edited, cli, content):
    with open("bad.csv", "wb") as file:
        file.write(content)
    stderr = cli("train", "bad.csv", "--target", "y").stderr
    assert stderr == f"error: {edited.upload_table('bad.csv', content).json['error']}\n"
    assert "25000" in edited.get("edit").text
    assert len(list(edited.directory.iterdir())) == 1


def test_column_summaries_and_reloading_with_options(studio):
    studio.upload_table("t.csv", b"pay,day,y\n30K,01/02/2024,a\n,03/04/2024,b\n")
    assert "30000 to 30000; 1 missing value" in studio.get_text("data")
    assert "t.csv, row 2, column 'day'" in studio.get_text("data")
    studio.post("form", data={**studio.workspace.training_form, "target": "0"})
    studio.post("reload", data={"date_order": "dmy"})
    assert "2024-02-01 to 2024-04-03" in studio.get_text("data")
    assert studio.workspace.training_form["target"] == "0"


@pytest.mark.parametrize(
    ("names", "expected_index"), [("shop grade", 1), ("grade shop id", 1), ("id amount", 1)]
)
def test_proposed_target_is_the_last_column_with_few_values(studio, names, expected_index):
    rows = ({"shop": f"s{n % 2}", "grade": n % 3, "id": f"c{n}", "amount": n} for n in range(100))
    lines = [names.split(), *([str(row[name]) for name in names.split()] for row in rows)]
    studio.upload_table("t.csv", "\n".join(map(",".join, lines)).encode())
    assert studio.workspace.training_form["target"] == str(expected_index)


def test_wide_table_can_be_trained(studio):
    names = ",".join(f"c{number}" for number in range(1200))
    studio.upload_table("wide.csv", f"{names},y\n{'0,' * 1200}a\n{'1,' * 1200}b\n".encode())
    form = studio.workspace.training_form
    assert studio.post("train", data=form, content_type="multipart/form-data").status_code == 200
    studio.workspace.job.join(120)
    assert "Step 1 of" in studio.get_text("steps")


def test_form_options_reach_the_learner(studio):
    studio.post("example", data={"name": "credit_risk"})
    salary = studio.workspace.dataset.column_names.index("Salary")
    studio.workspace.training_form.pop(f"use-{salary}")
    studio.train_rules(mode="compact", max_rules="3", positive="poor risk")
    ruleset = studio.workspace.draft.original.rules.ruleset
    assert (ruleset.ordered, ruleset.positive) == (True, "poor risk")
    assert len(ruleset.rules) <= 3
    assert "Salary" not in ruleset.column
    assert studio.train_rules(max_rules="many").json == {
        "error": "--max-rules must be an integer from 1 up, not 'many'."
    }


def test_every_step_shows_as_many_rows_as_the_learner_counted(trained):
    for number, step in enumerate(trained.workspace.draft.original.rules.working.steps, 1):
        row_count, last_page = (
            int(sum(step.counts)),
            trained.get(f"steps?step={number}&page=9999").text,
        )
        page_count = int(re.search(r"Page (\d+) of", last_page)[1])
        assert 20 * (page_count - 1) + last_page.count('<tr class="lit">') == row_count


@pytest.mark.parametrize("action", ["reset", "revert", "train"])
def test_discarding_an_edit_requires_confirmation(edited, action):
    form = edited.workspace.training_form
    assert edited.post(action, data=form).status_code == 409
    assert "25000" in edited.get("edit").text
    assert edited.post(f"{action}?discard", data=form).status_code == 200
    if job := edited.workspace.job:
        job.join(120)
    assert not edited.workspace.is_edited


def test_cancelled_training_keeps_the_edit(edited, training_release):
    edited.post("train?discard", data=edited.workspace.training_form)
    assert edited.get("progress").json == {"stage": "Waiting", "fraction": 0.25}
    job = edited.workspace.job
    edited.post("cancel")
    training_release.set()
    job.join(120)
    assert (job.stage, job.error) == ("Waiting", None)
    assert "25000" in edited.get("edit").text


def test_edit_made_during_training_is_kept(trained, training_release):
    trained.post("train", data=trained.workspace.training_form)
    before = trained.workspace.draft.original
    trained.edit_rules("20000", "25000")
    training_release.set()
    trained.workspace.job.join(120)
    assert trained.workspace.draft.original is not before
    assert "25000" in trained.get("edit").text


def test_an_edit_shows_the_rows_that_change_class(edited, cases):
    table = pd.read_csv(cases / "credit_risk.csv")
    changed_count = len(table.query("Married == 'yes' and 20000 <= Salary < 25000"))
    text = edited.get_text("diagnostics")
    assert f"{changed_count} of 2,000 rows change class" in text
    assert f"fair riskpoor risk{changed_count}" in text


def test_uncovered_rows_count_as_misclassified(trained):
    [line] = [line for line in trained.workspace.draft.text.split("\n") if "Age < 25" in line]
    trained.edit_rules(line, "")
    text = trained.get_text("diagnostics")
    assert "fair riskno class114" in text
    assert "from 100.0% to 94.3%" in text


def test_rules_with_an_error_are_not_exported(trained):
    trained.edit_rules("Age < 25", "Age <")
    assert re.search(
        r"cannot run yet line (\d+).*credit_risk.rules:\1:", trained.get_text("diagnostics")
    )
    assert trained.get("file?format=sql").status_code == 400
    assert "Fix this in the editor" in trained.get_text("export")


OUTPUT_NAMES = {
    extension: f"{entry.default_stem or 'out'}.{extension}"
    for extension, entry in list_formats().items()
}


def test_downloads_match_train_outputs(trained, cli, cases):
    outputs = [item for name in OUTPUT_NAMES.values() for item in ("-o", name)]
    options = ["--target", "Class", "--dialect", "postgres"]
    assert cli("train", cases / "credit_risk.csv", *options, *outputs).exit_code == 0
    for extension in list_formats():
        with open(OUTPUT_NAMES[extension], "rb") as file:
            assert trained.get(f"file?format={extension}&dialect=postgres").data == file.read(), (
                extension
            )
        assert 'class="preview"' in trained.get(f"export?format={extension}").text


def test_downloads_of_edited_rules_match_compile_outputs(edited, cli, cases):
    with open("edited.rules", "w") as file:
        file.write(
            repr(edited.workspace.draft.original.rules)
            .replace("Salary < 20000", "Salary < 25000")
            .replace("Salary >= 20000", "Salary >= 25000")
            .replace("20000 <=", "25000 <=")
        )
    outputs = [item for name in OUTPUT_NAMES.values() for item in ("-o", name)]
    options = ["--data", cases / "credit_risk.csv", "--table", "loans", "--form", "view"]
    assert cli("compile", "edited.rules", *options, *outputs).exit_code == 0
    for extension in list_formats():
        with open(OUTPUT_NAMES[extension], "rb") as file:
            assert edited.get(f"file?format={extension}&table=loans&form=view").data == file.read()


@pytest.mark.parametrize(
    ("fields", "expected_text"),
    [
        ({"max_depth": "1", "on_unknown": "abstain"}, "60 held-out rows (5-fold"),
        ({"group": "shop"}, "60 held-out rows (3-fold"),
        ({"time": "day"}, "Tested on day from 48 to 59"),
    ],
)
def test_automatic_validation_adapts_to_the_options(studio, cli, tmp_path, fields, expected_text):
    lines = [f"{day},{'pqr'[day % 3]},{'uv'[day % 2]},{'ab'[day % 2]}" for day in range(60)]
    (tmp_path / "t.csv").write_text("\n".join(["day,shop,x,y", *lines]))
    studio.upload_table("t.csv", (tmp_path / "t.csv").read_bytes())
    assert all(f'name="{name}"' in studio.get("data").text for name in fields)
    studio.train_rules(**fields)
    assert expected_text in " ".join(studio.workspace.draft.original.rules.summary)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in fields.items()]
    cli("train", "t.csv", "-t", "y", "-o", "t.md", *flags)
    assert studio.get("file?format=md").data == (tmp_path / "t.md").read_bytes()


def test_upload_lists_all_layout_problems_and_takes_their_options(studio):
    content = b"20,own,bad\n21,own\n22,rent,bad\n40,own,good\n41,rent,good\n"
    error = studio.upload_table("t.csv", content).json["error"]
    assert error.startswith("2 problems:\n- t.csv, row 1 ")
    assert error.endswith("--no-header --pad-rows")
    assert (
        studio.upload_table("t.csv", content, no_header="true", pad_rows="true").status_code == 200
    )
    assert "column_3" in studio.get_text("data")


def test_data_page_offers_the_other_sheets(studio):
    content = BytesIO()
    with pd.ExcelWriter(content) as writer:
        for name in ("Codes", "Loans"):
            pd.DataFrame({name: [1, 2], "y": ["a", "b"]}).to_excel(writer, sheet_name=name)
    studio.upload_table("book.xlsx", content.getvalue())
    assert "Read another sheet: Loans" in studio.get_text("data")
    studio.post("reload", data={"sheet": "Loans"})
    assert "Read another sheet: Codes" in studio.get_text("data")


@pytest.mark.parametrize(
    ("fields", "flags"),
    [
        ({"mode": "scorecard", "base_score": "500"}, ["--scorecard", "--base-score=500"]),
        ({"mode": "boost", "max_rules": "5"}, ["--boost", "--max-rules=5"]),
        ({"mode": "bag", "bag": "2"}, ["--bag=2"]),
        ({"split_first": "Wind", "base_score": "500"}, ["--split-first=Wind"]),
    ],
)
def test_training_mode_matches_the_command(studio, cli, cases, tmp_path, fields, flags):
    header, *lines = (cases / "tennis.csv").read_text().splitlines()
    (tmp_path / "t.csv").write_text("\n".join([header, *lines * 3]))
    studio.upload_table("t.csv", (tmp_path / "t.csv").read_bytes())
    assert studio.train_rules(**fields).status_code == 200
    assert cli("train", "t.csv", "-t", "Play", "-o", "t.rules", *flags).exit_code == 0
    assert studio.get("file?format=rules").data == (tmp_path / "t.rules").read_bytes()
    assert "Learned " in studio.get_text("steps")
    assert not re.search(r"BASELINE|TRAINED|rows:", studio.workspace.draft.text)

    studio.edit_rules("TARGET", "# reviewed\nTARGET")
    studio.edit_rules("\n\n", "\n\nIF Wind = strong THEN ACTION refer\n", count=1)
    assert "18 of 42 rows change action" in studio.get_text("edit")
    assert "No row of this table changes class" in studio.get_text("edit")
    exported = studio.get("file?format=rules").text
    assert re.search(r"(?s)TRAINED.*ACTION refer.*BASELINE", exported)
    assert "calibrated" not in exported
