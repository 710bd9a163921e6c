"""A seeded table of applicants, and hand-written models for it."""

import numpy as np
import pandas as pd

import id3gen

HEADER = "FORMAT 2\nTARGET y: bad, good\nPOSITIVE bad\n"
SCALE = "SCORE base 600 at odds 20, 20 points to double the odds\n"
POLICY = "P1: IF age < 21 THEN ACTION decline\nP2: IF debt >= 90 THEN ACTION refer\n"
POINT_RULES = """\
S1: IF debt >= 50 THEN -31 POINTS
S2: IF job = temp THEN -17 POINTS
S3: IF age >= 50 AND job = clerk THEN +3 POINTS
GROUP income
S4: IF income < 20 THEN -42 POINTS
S5: IF income < 40 THEN -25 POINTS
S6: IF income IS MISSING THEN -30 POINTS
S7: ELSE -4 POINTS
END GROUP
PREDICT bad IF SCORE < 514
"""
CLASS_RULES = """\
ORDERED
R1: IF income < 20 AND debt >= 50 THEN y = bad
R2: IF debt >= 50 THEN y = good
R3: IF income < 20 THEN y = good
R4: IF job = temp THEN y = good
R5: ELSE y = good
"""
THREE_CLASS_TEXT = f"""\
FORMAT 2
TARGET grade: a, b, c
{SCALE}
S1: IF income < 30 THEN +25 POINTS FOR c, +7 POINTS FOR b
S2: IF debt < 40 THEN +19 POINTS FOR a
S3: IF job = temp THEN +11 POINTS FOR b
S4: IF age < 30 THEN -5 POINTS FOR a
PREDICT the highest score
"""


def generate_applicants(row_count=2000, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 70, row_count).astype(float),
            "income": rng.integers(5, 80, row_count).astype(float),
            "debt": rng.integers(0, 100, row_count).astype(float),
            "job": rng.choice(["clerk", "cook", "temp"], row_count),
            "region": rng.choice(["north", "south", "west"], row_count, p=[0.5, 0.4, 0.1]),
            "loan": rng.integers(1, 50, row_count) * 100.0,
            "w": rng.choice([0.5, 1, 2.25], row_count),
            "applied": np.datetime64("2023-11-15") + rng.integers(0, 100, row_count),
        }
    )
    frame.loc[frame.region == "south", "income"] -= 4
    logits = -3 + 2 * (frame.income < 20) + 1.5 * (frame.debt >= 50) + (frame.job == "temp")
    noisy_logits = logits + rng.logistic(size=row_count)
    return frame.assign(
        y=np.where(noisy_logits > 0, "bad", "good"),
        grade=np.array(["a", "b", "c"])[np.digitize(noisy_logits, [-2, 0])],
        income=frame.income.mask(rng.random(row_count) < 0.05),
    )


def load_point_model(top_rules=POLICY, columns=""):
    return id3gen.loads(HEADER + columns + SCALE + top_rules + POINT_RULES)


def load_rule_list(top_rules=POLICY):
    rules = id3gen.loads(HEADER + CLASS_RULES.replace("ORDERED\n", f"ORDERED\n{top_rules}"))
    return rules.recount(generate_applicants(seed=1))
