"""Learned conditions match the same rows after a policy stops a column's imputation."""

import pandas as pd
import pytest

import id3gen
from id3gen.learn.policy_columns import declare_policy_columns
from id3gen.rules.columns import Column

HEADER = "TARGET y: bad, good\nORDERED\n"
ROWS = pd.DataFrame({"job": ["clerk", "cook", "temp", "pilot", "unseen", None]})


@pytest.mark.filterwarnings("ignore::id3gen.Id3genWarning")
@pytest.mark.parametrize("typed_test", ["= pilot", "!= clerk", "IS MISSING"])
@pytest.mark.parametrize("learned_test", ["= clerk", "!= clerk", "= cook", "!= cook"])
def test_learned_rules_keep_their_rows(learned_test, typed_test):
    model = id3gen.loads(
        f"{HEADER}COLUMN job: text (clerk, cook, temp), missing or anything else counts as clerk\n"
        f"IF job {learned_test} THEN y = bad\nELSE y = good"
    )
    policy = id3gen.loads(f"{HEADER}IF job {typed_test} THEN y = bad").ruleset
    table_column = Column("job", "text", ("clerk", "cook", "pilot", "temp"))
    declared = declare_policy_columns(model.ruleset, policy, [table_column])
    assert declared.columns != model.ruleset.columns
    assert id3gen.Rules(declared).predict(ROWS).tolist() == model.predict(ROWS).tolist()
