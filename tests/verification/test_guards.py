"""`verify` detects generated code whose guards are absent or incomplete."""

import re

import pytest

import id3gen

RULES_TEXT = """COLUMN age: number, missing counts as 30
COLUMN pay: number, missing gets no class
COLUMN job: text (clerk, cook, maid, nurse, pilot, tailor, vet), anything else gets no class
ORDERED
IF age < 18 THEN bad
IF pay < 100 AND job = cook THEN bad
ELSE good
"""


def passes_verification(path, source):
    path.write_text(source)
    return id3gen.loads(RULES_TEXT).verify(path).passed


@pytest.mark.parametrize("clause", [", missing gets no class", ", anything else gets no class"])
@pytest.mark.parametrize(
    ("extension", "options"), [("py", {}), ("json", {}), ("sql", {"form": "expression"})]
)
def test_code_without_a_guard_fails(tmp_path, clause, extension, options):
    path = tmp_path / f"rules.{extension}"
    assert passes_verification(path, id3gen.loads(RULES_TEXT).render(extension, **options))
    unguarded_rules = id3gen.loads(RULES_TEXT.replace(clause, ""))
    assert not passes_verification(path, unguarded_rules.render(extension, **options))


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [(r"if math.isnan\(pay\):", "if math.isnan(pay) and age >= 18:"), (r'"vet", ""}:', '""}:')],
)
def test_code_with_a_wrong_guard_fails(tmp_path, pattern, replacement):
    source, count = re.subn(pattern, replacement, id3gen.loads(RULES_TEXT).render("py"))
    assert count == 1
    assert not passes_verification(tmp_path / "rules.py", source)
