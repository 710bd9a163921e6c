"""`verify`, `diff` and `train` follow the notations of a column."""

import pytest

import id3gen

RULES_TEXT = """
COLUMN pay: number, written as "1.234,5"
COLUMN since: date, written as "DD/MM/YYYY"
COLUMN lap: number, written as "M:SS"
IF pay < 20000 THEN low
IF since < 2023-06-05 THEN early
IF lap < 1:30 THEN fast
ELSE other
"""


@pytest.mark.parametrize(("extension", "options"), [("py", {}), ("sql", {"dialect": "sqlite"})])
def test_code_with_another_notation_fails(tmp_path, extension, options):
    rules, path = id3gen.loads(RULES_TEXT), tmp_path / f"rules.{extension}"
    source = rules.render(extension, **options)
    path.write_text(source, encoding="utf-8")
    assert rules.verify(path).passed
    for text in (
        RULES_TEXT.replace(', written as "1.234,5"', ""),
        RULES_TEXT.replace("DD/MM", "MM/DD"),
        RULES_TEXT.replace('"M:SS"', '"H:MM"').replace("1:30", "0:01:30"),
    ):
        path.write_text(id3gen.loads(text).render(extension, **options), encoding="utf-8")
        assert rules.verify(path).differences


def test_diff_reports_a_changed_notation():
    result = id3gen.loads(RULES_TEXT).diff(id3gen.loads(RULES_TEXT.replace("DD/MM", "MM/DD")))
    assert 'since was written as "DD/MM/YYYY", and is now written as "MM/DD/YYYY".' in result.notes


def test_months_can_be_many_classes():
    months = [f"{2020 + index // 12}-{index % 12 + 1:02}" for index in range(24)]
    assert (
        list(id3gen.train({"x": [1, 2] * 24, "y": months * 2}, target="y").ruleset.classes)
        == months
    )


@pytest.mark.parametrize(
    ("text_format", "expected"),
    [("{}:00:00", "2016:00:00 to 2019:00:00"), ("{}-Q4", "2016-Q4 to 2019-Q4")],
)
def test_held_out_period_is_in_the_notation(cli, tmp_path, text_format, expected):
    lines = [
        f"{text_format.format(2000 + index // 5)},{index % 2},{'ab'[index % 2]}"
        for index in range(100)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["t,x,y", *lines]), encoding="utf-8")
    assert (
        f"from {expected}"
        in cli("train", tmp_path / "t.csv", "--target", "y", "--time", "t").stderr
    )
