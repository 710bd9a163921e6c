"""The pages that work on rules: the editor, the strategy, comparisons, scoring and exports."""

import re
from pathlib import Path

import pytest
from strategy_cases import THREE_CLASS_TEXT, generate_applicants

import id3gen

PAGES = ["data", "steps", "edit", "strategy", "compare", "score", "monitor", "export"]
POINTS = """TARGET y: bad, good
POSITIVE bad
IF x < 10 THEN -90 POINTS
IF x < 30 THEN -40 POINTS
IF shop = north THEN +15 POINTS
"""
TREE = """TARGET y: bad, good
POSITIVE bad
IF x < 10 THEN y = bad
IF 10 <= x < 30 THEN y = good
IF x >= 30 THEN y = good
"""


def format_table(offset=0):
    lines = (
        f"{x + offset},{['north', 'south'][x % 2]},2024-0{1 + x % 3}-20,"
        f"{'bad' if x < 8 or (x < 30 and x % 4 == 0) or x == 51 else 'good'}\n"
        for x in range(100)
    )
    return ("x,shop,day,y\n" + "".join(lines)).encode()


@pytest.fixture(params=[TREE, POINTS], ids=["tree", "points"])
def opened(request, studio, cli):
    Path("t.csv").write_bytes(format_table())
    id3gen.loads(request.param).recount("t.csv", baseline=True).save("model.rules")
    studio.upload_table("t.csv", format_table())
    studio.upload_table("model.rules", Path("model.rules").read_bytes())
    return studio


@pytest.mark.parametrize(
    "text",
    [POINTS, TREE + "ACTION refer IF PROBABILITY >= 0.5\n", "IF x < 3 THEN ACTION refer\n"],
    ids=["points", "uncounted", "policy"],
)
def test_every_page_shows_rules_with_any_table(studio, text):
    studio.upload_table("model.rules", text.encode())
    for content in (None, b"x,shop\n1,north\n", format_table()):
        if content:
            studio.upload_table("t.csv", content)
        studio.edit_rules("IF x <", "IF x < 1 AND x <", count=1)
        assert [studio.get(page).status_code for page in PAGES] == [200] * len(PAGES)


@pytest.mark.parametrize("extension", ["rules", "json", "xlsx"])
def test_rule_file_opens_without_a_table(studio, extension):
    rules = id3gen.loads(TREE)
    studio.upload_table(f"model.{extension}", rules.render_bytes(extension), "open")
    assert "There is no table" in studio.get_text("edit")
    assert studio.get("file?format=py").text == rules.render("py")


def test_cutoff_matches_the_command(opened, cli):
    assert opened.submit_edit("cutoff", accept_rate="0.3", refer_rate="20%").status_code == 200
    rates = ["--accept-rate", "0.3", "--refer-rate", "20%"]
    assert cli("cutoff", "model.rules", "t.csv", *rates, "-o", "out.rules").exit_code == 0
    assert opened.get("file?format=rules").data == Path("out.rules").read_bytes()


def test_policy_form_declares_its_columns_and_keeps_the_model(opened):
    opened.submit_edit("policy", condition="day >= 2024-03-01", action="refer", reason='"New"')
    opened.submit_edit("policy", condition="shop = south", action="decline")
    assert "refer3333.0%" in opened.get_text("strategy").replace(" ", "")
    exported, original = (
        id3gen.loads(opened.get("file?format=rules").text),
        id3gen.load("model.rules"),
    )
    policy = [(rule.action, rule.reason) for rule in exported.ruleset.policy]
    assert policy == [("refer", '"New"'), ("decline", None)]
    assert exported.predict_proba("t.csv").equals(original.predict_proba("t.csv"))

    text = opened.workspace.draft.text
    for condition, expected_error in [("shpo = x", "no column 'shpo'"), ("x <", "expected")]:
        response = opened.submit_edit("policy", condition=condition, action="refer")
        assert expected_error in response.json["error"]
    assert opened.workspace.draft.text == text


def test_strategy_keeps_the_probabilities_of_points_without_counts(studio, tmp_path):
    (table_path := tmp_path / "t.csv").write_bytes(format_table())
    studio.upload_table("t.csv", format_table())
    studio.upload_table("model.rules", POINTS.encode())
    assert "Recalibrated" not in studio.get_text("edit")
    studio.submit_edit("policy", condition="shop = south", action="refer")
    studio.submit_edit("cutoff", accept_rate="0.4")
    exported = id3gen.loads(studio.get("file?format=rules").text)
    assert exported.ruleset.policy
    assert exported.ruleset.cutoffs
    assert exported.predict_proba(table_path).equals(id3gen.loads(POINTS).predict_proba(table_path))


def test_cutoff_on_a_point_model_with_three_classes(studio):
    frame = generate_applicants()
    studio.upload_table("t.csv", frame.to_csv(index=False).encode())
    studio.upload_table("m.rules", THREE_CLASS_TEXT.replace("SCORE", "POSITIVE c\nSCORE").encode())
    assert "Set the cut-off" in studio.get_text("strategy")
    studio.submit_edit("cutoff", accept_rate="0.5")
    expected = studio.workspace.draft.original.rules.cutoff(frame, accept_rate=0.5).rules
    assert studio.workspace.draft.rules.ruleset.cutoffs == expected.ruleset.cutoffs != ()


def test_earlier_version_gives_the_swap_table(opened):
    opened.upload_table("old.rules", b"TARGET y: bad, good\nELSE y = good\n", "earlier")
    changed_count = (id3gen.load("model.rules").predict("t.csv") == "bad").sum()
    assert changed_count
    text = opened.get_text("compare")
    assert f"{changed_count} of 100 rows change class" in text
    assert "From old.rules" in text
    opened.post("original")
    assert "No row of this table changes class" in opened.get_text("compare")


def test_scored_file_and_drift_match_the_commands(opened, cli):
    content = re.sub(rb",[a-z]+\n", b"\n", format_table(offset=25))
    Path("new.csv").write_bytes(content)
    assert "no column 'x'" in opened.upload_table("n.csv", b"a\n1\n", "new-table").json["error"]
    opened.upload_table("new.csv", content, "new-table")
    cli("predict", "model.rules", "new.csv", "--reasons", "2", "-o", "out.csv")
    assert opened.get("scored?format=csv&reasons=2").data == Path("out.csv").read_bytes()
    assert "reason_2" in opened.get_text("score?reasons=2")
    assert cli("monitor", "model.rules", "new.csv", "--by", "day", "-o", "d.html").exit_code == 1
    assert opened.get("drift?by=day").data == Path("d.html").read_bytes()
    assert "new.csv has no column 'week'" in opened.get_text("monitor?by=week")


@pytest.mark.parametrize(
    ("stem", "expected_name"),
    [("loans 2024-Q1", "loans_2024_Q1"), ("2024", "rules_2024"), ("json", "rules_json")],
)
def test_python_file_name_can_be_imported(studio, stem, expected_name):
    studio.upload_table(f"{stem}.rules", TREE.encode())
    assert studio.get("file?format=py").headers["X-File-Name"] == f"{expected_name}.py"


def test_misspelled_class_is_a_fault_until_it_is_declared(studio):
    studio.upload_table("model.rules", TREE.encode())
    studio.edit_rules("y = bad", "y = badd")
    assert "lists no class badd. Did you mean 'bad'?" in studio.get_text("edit")
    assert "1 fault" in studio.get_text("export")
    studio.edit_rules("bad, good", "bad, good, badd")
    assert "no faults" in studio.get_text("edit")


def test_rule_on_top_marks_no_other_line(studio):
    studio.upload_table("model.rules", TREE.encode())
    studio.edit_rules("R1:", "IF shop = north THEN y = bad\nR1:")
    assert 'data-severity="fault"' not in studio.get("edit").text
    assert "hides a part of 2 rules: R2 and R3" in studio.get_text("edit")
    studio.submit_edit("order")
    assert "no faults" in studio.get_text("edit")


def test_training_result_has_the_auc_beside_the_accuracy(studio):
    studio.upload_table("t.csv", format_table())
    studio.train_rules()
    auc = re.search(r"AUC (0\.\d+)", studio.get_text("edit"))[1]
    assert f"ranking by risk, is {auc}, where 0.5 is chance" in studio.get_text("steps")


def test_held_out_metrics_become_stale_and_unlabeled_rows_are_not_counted(studio):
    studio.upload_table("t.csv", format_table() + b"5,north,2024-01-20,\n" * 30)
    studio.train_rules()
    assert "100 rows (bad" in studio.get_text("steps")
    assert "Page 1 of 5 " in studio.get_text("steps")
    studio.submit_edit("policy", condition="x < 2", action="refer")
    text = studio.get_text("edit")
    assert re.search(
        r"held-out rows.*?: AUC 0\.\d+, accuracy [\d.]+% Now, on 100 labeled rows", text
    )
    studio.edit_rules("y = good", "y = bad", count=1)
    assert "stale: the model has changed" in studio.get_text("edit")
