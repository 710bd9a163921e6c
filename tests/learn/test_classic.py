"""`--classic`, compared with textbook values and with a naive ID3."""

import random

import naive_id3
import pandas as pd
import pytest
from sample_tables import repeat_rows

import id3gen
from id3gen.rules.formatting import format_conditions


def map_premises_to_labels(rules):
    ruleset = rules.ruleset
    return {
        " AND ".join(format_conditions(ruleset, rule.conditions)): rule.label
        for rule in ruleset.rules
    }


def round_gains(step):
    return [(name, round(gain, 4)) for name, gain in step.gains]


def test_tennis_has_the_textbook_gains(cases):
    steps = id3gen.train(cases / "tennis.csv", "Play", classic=True).working.steps
    assert round(steps[0].entropy, 4) == 0.9403
    assert round_gains(steps[0]) == [
        ("Outlook", 0.2467),
        ("Humidity", 0.1518),
        ("Wind", 0.0481),
        ("Temperature", 0.0292),
    ]
    sunny = next(step for step in steps if step.branch and "sunny" in step.branch.values)
    assert round_gains(sunny) == [("Humidity", 0.9710), ("Temperature", 0.5710), ("Wind", 0.0200)]


def test_buys_computer_has_the_textbook_gains(cases):
    rules = id3gen.train(cases / "buys_computer.csv", "buys_computer", classic=True)
    assert round_gains(rules.working.steps[0]) == [
        ("age", 0.2467),
        ("student", 0.1518),
        ("credit_rating", 0.0481),
        ("income", 0.0292),
    ]


@pytest.mark.parametrize("classic", [True, False])
def test_textbook_tables_give_five_rules(cases, classic):
    assert map_premises_to_labels(id3gen.train(cases / "tennis.csv", "Play", classic=classic)) == {
        "Outlook = overcast": "yes",
        "Outlook = sunny AND Humidity = high": "no",
        "Outlook = sunny AND Humidity = normal": "yes",
        "Outlook = rain AND Wind = strong": "no",
        "Outlook = rain AND Wind = weak": "yes",
    }
    assert map_premises_to_labels(
        id3gen.train(cases / "buys_computer.csv", "buys_computer", classic=classic)
    ) == {
        'age = "31..40"': "yes",
        'age = "<=30" AND student = no': "no",
        'age = "<=30" AND student = yes': "yes",
        'age = ">40" AND credit_rating = excellent': "no",
        'age = ">40" AND credit_rating = fair': "yes",
    }
    vietnamese = id3gen.train(cases / "tennis_vi.csv", "Chơi Tennis", classic=classic)
    assert len(vietnamese) == 5
    assert any("row id: Ngày" in line for line in vietnamese.summary)


def test_gain_ratio_matches_quinlans_values(cases):
    rules = id3gen.train(cases / "tennis.csv", "Play", classic=True, gain_ratio=True)
    assert round_gains(rules.working.steps[0]) == [
        ("Outlook", 0.1564),
        ("Humidity", 0.1518),
        ("Wind", 0.0488),
        ("Temperature", 0.0188),
    ]


def test_gain_ratio_prefers_the_column_with_fewer_categories():
    table = pd.DataFrame({"many": list("aabbccdd"), "few": list("ppppqqqq"), "y": list("nnnnyyyy")})
    assert len(id3gen.train(table, "y", classic=True)) == 4
    assert len(id3gen.train(table, "y", classic=True, gain_ratio=True)) == 2


def test_classic_matches_naive_id3_on_random_tables():
    for seed in range(120):
        rng = random.Random(seed)
        domains = {
            f"c{index}": rng.choice([["a", "b"], list("pqrs"), [1, 2, 5], [0.5, 1.25, 3, 7, 8, 20]])
            for index in range(rng.randint(1, 4))
        }
        classes = "uvwx"[: rng.randint(2, 4)]
        table = [
            {name: rng.choice(domain) for name, domain in domains.items()}
            | {"y": rng.choice(classes)}
            for _ in range(rng.randint(12, 50))
        ]
        columns = [name for name in domains if len({row[name] for row in table}) > 1]
        expected_leaves = naive_id3.grow_leaves(table, columns, table)
        expected_labels = [label for _, label in expected_leaves]
        rule_id_by_row = {
            id(row): f"R{number}"
            for number, (rows, _) in enumerate(expected_leaves, 1)
            for row in rows
        }
        expected_rule_ids = [rule_id_by_row[id(row)] for row in table]
        rules = id3gen.train(pd.DataFrame(table), "y", classic=True)
        assert [rule.label for rule in rules.ruleset.rules] == expected_labels, seed
        assert list(rules.score(pd.DataFrame(table)).rule) == expected_rule_ids, seed


def test_impure_leaf_with_no_remaining_column_shows_its_class_counts():
    table = pd.concat(
        [
            repeat_rows("c", ("a", "good"), ("b", "bad")),
            repeat_rows("c", ("a", "bad"), repeat_count=3),
        ]
    )
    assert "THEN y = good  [20 of 23, bad 3]" in id3gen.train(table, "y", classic=True).render(
        "rules"
    )


def test_every_distinct_number_is_a_candidate_threshold():
    table = repeat_rows("x", *((x, "ab"[x % 2]) for x in range(1, 301)))
    rules = id3gen.train(table, "y", classic=True)
    assert len(rules) == 300
    assert list(rules.predict(table)) == list(table.y)


def test_classic_rejects_options_that_alter_the_algorithm(cases):
    with pytest.raises(id3gen.Id3genError, match="takes no --max-rules"):
        id3gen.train(cases / "tennis.csv", "Play", classic=True, max_rules=3)
