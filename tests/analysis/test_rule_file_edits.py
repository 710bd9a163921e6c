"""What `diff` and `compile` report about a rule file that a person has edited."""

import id3gen


def test_letter_case_of_a_column_is_no_change():
    old = id3gen.loads("IF income < 5 AND job = cook THEN risk = high\nELSE risk = low")
    new = id3gen.loads("IF Income < 5 AND JOB = cook THEN Risk = high\nELSE Risk = low")
    result = old.diff(new)
    assert (result.class_changes, result.other_changes, result.notes) == ((), (), ())


def test_change_is_found_across_letter_case():
    old = id3gen.loads("IF income < 5 THEN risk = high\nELSE risk = low")
    new = id3gen.loads("IF INCOME < 6 THEN risk = high\nELSE risk = low")
    assert "IF 5 <= income < 6" in old.diff(new).report_lines()


def test_compile_warns_about_each_rule_that_can_never_fire(cli, tmp_path):
    rules = ["x < 5", "x < 3", "x < 7", "2 <= x < 6"]
    text = "".join(f"IF {rule} THEN y = c{index}\n" for index, rule in enumerate(rules))
    (tmp_path / "r.rules").write_text(f"{text}ELSE y = other\n")
    result = cli("compile", "r.rules", "-o", "r.py")
    assert (result.exit_code, result.stderr.splitlines()) == (
        0,
        [
            "r.rules:2: R2: warning: can never fire: R1 hides all of it.",
            "r.rules:4: R4: warning: can never fire: R3 hides all of it.",
            "Wrote r.py",
        ],
    )
