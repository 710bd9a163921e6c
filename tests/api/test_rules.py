import pytest

import id3gen

EXPECTED_CLASSES = ["fair risk", "good risk", "poor risk", "fair risk", "poor risk"]


@pytest.fixture
def policy(cases):
    return id3gen.load(cases / "credit_policy.rules")


def test_the_policy_classifies_the_applicants(policy, cases):
    assert list(policy.predict(cases / "applicants.csv")) == EXPECTED_CLASSES


@pytest.mark.parametrize("extension", ["py", "sql", "json"])
def test_saved_files_verify_only_against_their_source_rules(policy, cases, tmp_path, extension):
    policy.save(path := tmp_path / f"policy.{extension}")
    assert policy.verify(path, cases / "credit_risk.csv").passed
    assert not id3gen.load(cases / "credit_policy_slip.rules").verify(path).passed


def test_diff_ignores_rule_order_but_not_predictions(policy, cases):
    lines = (cases / "credit_policy.rules").read_text().splitlines()
    assert policy.diff(id3gen.loads("\n".join(reversed(lines)))).same_classes
    assert not policy.diff(id3gen.load(cases / "credit_policy_slip.rules")).same_classes
