"""Conflicts between tabs, refused uploads, and drafts that survive a restart."""

import re

import pytest

RULES = b"TARGET y: a, b\nIF x < 5 THEN y = a\nELSE y = b\n"


@pytest.fixture
def opened(studio):
    studio.upload_table("t.csv", b"name,x,y\nfirst-customer,1,a\nsecond-customer,7,b\n")
    studio.upload_table("model.rules", RULES)
    return studio


def test_request_with_a_stale_revision_changes_and_downloads_nothing(opened):
    stale = opened.workspace.draft
    revision = opened.edit_rules("x < 5", "x < 6").json["revision"]
    text = opened.workspace.draft.text
    response = opened.post("text", json={"revision": stale.revision, "text": "# other tab"})
    assert (response.status_code, response.json["conflict"]) == (
        409,
        {"revision": revision, "text": text},
    )
    policy = {"revision": stale.revision, "condition": "x < 0", "action": "refer"}
    assert "another tab" in opened.post("policy", data=policy).json["error"]
    assert "another tab" in opened.get(f"file?revision={stale.revision}").json["error"]
    assert opened.get(f"file?revision={revision}").status_code == 200
    assert opened.workspace.draft.text == text


@pytest.mark.parametrize("route", ["upload", "open?discard", "earlier", "new-table"])
def test_refused_upload_changes_nothing(opened, route):
    state, paths = vars(opened.workspace).copy(), list(opened.directory.iterdir())
    content = b"<!DOCTYPE html>\n<html><body>Sign in</body></html>\n"
    assert opened.upload_table("export.csv", content, route).json["error"].startswith("export.csv")
    assert (vars(opened.workspace), list(opened.directory.iterdir())) == (state, paths)


def test_another_table_keeps_the_edited_rules(opened):
    opened.edit_rules("x < 5", "x < 9")
    opened.upload_table("later.csv", b"x,y\n6,a\n8,a\n9,b\n")
    assert "2 of 3 rows change class" in opened.get_text("edit")
    opened.upload_table("unrelated.csv", b"p,q\n1,2\n")
    assert "unrelated.csv lacks a column" in opened.get_text("edit")
    assert "x < 9" in opened.get("file?format=rules").text
    assert opened.upload_table("model.rules", RULES).status_code == 409


def test_draft_survives_a_restart_without_the_table(opened, start_studio, tmp_path):
    opened.get("export?dialect=postgres&table=risk.loans")
    opened.edit_rules("x < 5", "x < ")
    [path] = (tmp_path / "drafts").iterdir()
    assert "customer" not in path.read_text()
    (tmp_path / "drafts" / "corrupt.json").write_text("{")

    restarted = start_studio()
    draft_id = re.search(r'name="id" value="(\w+)"', restarted.get("data").text)[1]
    assert restarted.post("delete", data={"id": draft_id}).json["question"]
    assert restarted.post("delete?discard", data={"id": "../drafts/corrupt"}).status_code == 400
    assert restarted.post("restore", data={"id": draft_id}).json == {"next": "edit"}
    assert restarted.workspace.draft.text == opened.workspace.draft.text
    restarted.post("revert?discard")
    sql = restarted.get("file").text
    assert all(part in sql for part in ("Dialect: postgres", "< 5", "risk", "loans"))
    restarted.post("reset")
    assert "Drafts from" not in start_studio().get_text("data")


def test_failure_to_save_the_draft_is_reported(studio, tmp_path):
    (tmp_path / "drafts").write_text("not a directory")
    studio.upload_table("model.rules", RULES)
    assert "The draft cannot be saved" in studio.get_text("edit")
