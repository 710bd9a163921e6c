"""An engine gives the metrics, cut-offs and refitted points that the same rows give in memory."""

import random
from functools import cache

import pyarrow as pa
import pytest
from engines import parametrize_engines
from loans import (
    build_frame,
    get_db_argument,
    parametrize_counting_engines,
    parametrize_fast_engines,
)
from random_rules import add_imported_features
from strategy_cases import (
    POLICY,
    THREE_CLASS_TEXT,
    generate_applicants,
    load_point_model,
    load_rule_list,
)

import id3gen

pytestmark = pytest.mark.filterwarnings("ignore::id3gen.Id3genWarning")
parametrize_embedded_engines = parametrize_engines("sqlite", "duckdb")
TOP_RULES = POLICY + "Fraud: IF income < 10 THEN y = bad\n"
ABSTAINING_COLUMN = "COLUMN job: text (clerk, temp), anything else gets no class\n"
DATA_TYPES = {
    **dict.fromkeys(["age", "income", "debt", "loan", "w"], "number"),
    **dict.fromkeys(["job", "region", "y", "grade", "shop", "contact", "written"], "text"),
    "applied": "date",
}


@cache
def generate_table():
    frame = generate_applicants(400)
    index = frame.index
    frame = frame.assign(
        y=frame.y.mask(index % 17 == 0),
        grade=frame.grade.mask(index % 19 == 0),
        region=frame.region.mask(index % 23 == 0),
        shop=[f"shop {row % 25}" if row > 2 else f"tiny{row}" for row in index],
        contact=[f"user{row % 8}@example.com" for row in index],
        written=frame.applied.dt.strftime("%d.%m.%Y"),
        applied=frame.applied.dt.date,
    )
    return build_frame(pa.Table.from_pandas(frame).to_pylist(), DATA_TYPES)


@cache
def load_table_once(engine_name, engine_type):
    return engine_type(engine_name).load_table(DATA_TYPES, generate_table().to_pylist())


@pytest.fixture
def source(engine):
    return {"db": get_db_argument(engine), "table": load_table_once(engine.name, type(engine))}


def flatten_json(value, path=""):
    if not isinstance(value, dict | list | tuple):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {
        leaf_path: leaf
        for key, child in items
        for leaf_path, leaf in flatten_json(child, f"{path}/{key}").items()
    }


def assert_same_result(method, source, **options):
    actual, expected = method(**source, **options), method(generate_table(), **options)
    assert flatten_json(actual.to_json()) == pytest.approx(flatten_json(expected.to_json()))


@parametrize_fast_engines
def test_point_model_with_a_policy(source):
    rules = load_point_model(TOP_RULES, ABSTAINING_COLUMN)
    assert_same_result(rules.evaluate, source, weight="w", by="applied")


@parametrize_counting_engines
def test_three_classes(source):
    assert_same_result(id3gen.loads(THREE_CLASS_TEXT).evaluate, source, weight="w")


@parametrize_embedded_engines
def test_three_classes_are_cut_off(source):
    assert_same_result(id3gen.loads(THREE_CLASS_TEXT).cutoff, source, positive="b", accept_rate=0.5)


@parametrize_embedded_engines
def test_three_classes_by_group(source):
    assert_same_result(id3gen.loads(THREE_CLASS_TEXT).evaluate, source, positive="b", by="region")


@parametrize_fast_engines
@pytest.mark.parametrize("column", ["written", "loan"])
def test_rule_list_by_formatted_date_and_by_number(source, column):
    assert_same_result(load_rule_list(TOP_RULES).evaluate, source, by=column)


@parametrize_embedded_engines
@pytest.mark.parametrize("load_rules", [load_point_model, load_rule_list])
def test_cutoff(source, load_rules):
    options = {"costs": {"bad": 4}, "amount": "loan", "weight": "w", "refer_rate": 0.2}
    assert_same_result(load_rules(TOP_RULES).cutoff, source, **options)
    with pytest.raises(id3gen.Id3genError, match="missing or negative"):
        load_rules().cutoff(**source, amount="income")


@parametrize_embedded_engines
@pytest.mark.parametrize("refit", [False, True])
def test_recount(source, refit):
    for rules in (load_point_model(TOP_RULES, ABSTAINING_COLUMN), id3gen.loads(THREE_CLASS_TEXT)):
        expected = rules.recount(generate_table(), refit=refit)
        assert repr(rules.recount(**source, refit=refit)) == repr(expected)


@parametrize_fast_engines
def test_rare_groups_and_identifiers_stay_in_the_engine(source, query_results):
    rules = load_point_model()
    assert_same_result(rules.evaluate, source, by="shop")
    with pytest.raises(id3gen.Id3genError, match="e-mail addresses"):
        rules.evaluate(**source, by="contact")
    fetched_text = "".join(query_results)
    assert "shop 7" in fetched_text
    assert "tiny" not in fetched_text
    assert "@example" not in fetched_text


@parametrize_fast_engines
def test_monitor(source):
    rules = load_point_model(TOP_RULES).recount(generate_applicants(seed=1), baseline=True)
    assert_same_result(rules.monitor, source, by="applied")


@parametrize_fast_engines
def test_linear_scale_with_64_bit_scores(source):
    for rules in (load_point_model(), id3gen.loads(THREE_CLASS_TEXT)):
        ruleset = add_imported_features(random.Random(0), rules.ruleset)
        assert ruleset.points.scale.linear_total > 2**32
        assert_same_result(id3gen.Rules(ruleset).evaluate, source)
