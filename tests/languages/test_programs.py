"""Generated programs pass their language's strict checks, and give the rules' outputs.

Each language compiles all rule sets at once, so one test makes all assertions for it.
"""

import random
from dataclasses import replace

import program_cases
import pytest
from point_models import generate_bag
from programs import EXTENSIONS, assert_matches_oracle, build_programs
from random_rules import add_input_formats, format_rows, generate_any_ruleset, generate_rows

import id3gen
from id3gen.rules.ruleset import PointGroup, PointRule

RULESET_COUNT = 8
NORMALIZED_ROWS = [
    (" YES\t", "\xa0café ", "R1"),
    ("1.00", "café", "R1"),
    ("Falsch", "ünlisted 日本", "R6"),
    ("vraı", "café", None),
    (None, "head\u202fcook\u200b", "R2"),
    (None, "2.0", "R3"),
    (None, "2.", None),
    (None, "Head cook", None),
    (None, ' "say ""hi"""', "R5"),
]
UNICODE_ROWS = [
    ("yes", "cafe\u0301", "R1"),
    (None, "\u1112\u1161\u11ab", "R4"),
    (None, "\ud558\u11ab", "R4"),
    ("ИСТИНА", "café", "R1"),
    ("ye\u017f", "café", "R1"),
]
"""These need NFC or case folding, without which they would match another rule."""


def generate_cases(rng, extension):
    for _ in range(RULESET_COUNT):
        ruleset = add_input_formats(rng, generate_any_ruleset(rng, True, imported_features=True))
        rows = generate_rows(rng, ruleset, 45)
        yield ruleset, rows[:30] + format_rows(ruleset, rows[30:])
    forest = program_cases.generate_forest(rng, tree_count=30, depth=4)
    yield forest, generate_rows(rng, forest, 40)
    bag = generate_bag(tree_count=16, depth=3)
    intercept = PointGroup(None, (PointRule("S0", (), (7,)),))
    bag = replace(bag, points=replace(bag.points, groups=(intercept, *bag.points.groups)))
    yield bag, [{item.name: rng.uniform(0, 100) for item in bag.columns} for _ in range(40)]
    # Java also splits the functions into classes.
    yield program_cases.build_long_list(rng, rule_count=2_800 if extension == "java" else 150)
    for text in ("ELSE Class = a", "IF x < 1 THEN ACTION refer"):
        yield id3gen.loads(text).ruleset, [{"x": 0.0}, {"x": None}]
    yield program_cases.build_awkward_ruleset()
    yield program_cases.build_large_number_sets()
    yield program_cases.build_large_category_sets()


def list_matching_rules(runner, program_index, rows):
    outputs = runner.run_rows([(program_index, row) for row in rows])
    return ["error" if "error" in output else output["rule"] for output in outputs]


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_programs_give_the_outputs_of_the_rules(extension, tmp_path):
    rulesets, row_lists = zip(*generate_cases(random.Random(extension), extension), strict=True)
    notation_ruleset, notation_cases = program_cases.build_notation_ruleset()
    other_rulesets = [notation_ruleset, program_cases.load_normalization_ruleset()]
    runner = build_programs(extension, [*rulesets, *other_rulesets], tmp_path)
    assert any("QuickScorer" in program.sources[program.path] for program in runner.programs)
    if extension == "java":
        assert any("class Part1" in program.sources[program.path] for program in runner.programs)
    assert_matches_oracle(runner, row_lists)

    rows = [
        dict.fromkeys(notation_ruleset.column) | {name: text} for name, text, _ in notation_cases
    ]
    assert list_matching_rules(runner, len(rulesets), rows) == [case[2] for case in notation_cases]

    rows = [{"flag": flag, "job": job} for flag, job, _ in (*NORMALIZED_ROWS, *UNICODE_ROWS)]
    expected = [rule for _, _, rule in NORMALIZED_ROWS]
    expected += ["error" if extension in ("c", "go") else rule for _, _, rule in UNICODE_ROWS]
    assert list_matching_rules(runner, len(rulesets) + 1, rows) == expected
