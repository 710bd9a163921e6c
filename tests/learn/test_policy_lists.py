"""A policy's named lists are written with the trained rules."""

import pandas as pd

import id3gen


def test_trained_rules_keep_the_list_names_of_the_policy():
    table = pd.DataFrame({"country": ["DE", "FR", "US", "CH"] * 20, "y": ["a", "b"] * 40})
    policy = "LIST blocked: (FR, DE)\nIF country IN blocked THEN ACTION decline"
    text = str(id3gen.train(table, "y", policy=policy))
    assert "IF country IN blocked THEN ACTION decline" in text
    assert "LIST blocked: (FR, DE)\n" in text
