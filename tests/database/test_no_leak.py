"""No planted identifier or rare value appears in an output, a message or a query result."""

import io
import logging
import random
import re
import warnings
import zipfile

import pytest
from engines import SqlEngine
from identifier_tables import (
    FORMS,
    NAMED,
    draw_word,
    generate_signal,
    load_columns,
    plant_identifiers,
)
from loans import parametrize_fast_engines

import id3gen
from id3gen.api.formats import list_formats

ROW_COUNT = 240
MODES = [
    {},
    {"classic": True},
    {"on_unknown": "abstain"},
    {"compact": True, "sample": ROW_COUNT},
    {"holdout": 0.5, "sample": 100, "weight": "w"},
]


def generate_table(seed):
    """Return the columns of a table, those that are no identifiers, and the secret strings."""
    rng = random.Random(seed)
    generators = {f"c{index}": form[0] for index, form in enumerate(FORMS.values())} | NAMED
    identifiers = {
        name: plant_identifiers(
            rng, generators[name], ROW_COUNT, rng.choice([1, 2, 10]), rng.choice([0, 0.2, 0.8])
        )
        for name in rng.sample(sorted(generators), 8)
    }
    features = generate_signal(ROW_COUNT, seed)
    rare_words = [draw_word(rng) for _ in range(ROW_COUNT // 4)]
    # The rare values predict the class, and have spellings that the summary would report.
    features["remark"] = [
        rng.choice(["{}", " {}", "{}.", "{} called about a very long and private matter"]).format(
            rare_words[index // 4]
        )
        if label == "bad"
        else rng.choice(["paid", "paid ", "late", None])
        for index, label in enumerate(features["y"])
    ]
    features["w"] = [index % 3 for index in range(ROW_COUNT)]
    values = {str(value).lstrip("-") for values in identifiers.values() for value in values}
    secrets = {value for value in values if re.search("[Q1-9]", value) and value != "1"}
    return identifiers | features, features, secrets | set(rare_words)


def render_outputs(rules):
    for extension in list_formats():
        content = rules.render_bytes(extension)
        if zipfile.is_zipfile(io.BytesIO(content)):
            with zipfile.ZipFile(io.BytesIO(content)) as workbook:
                content = b"".join(map(workbook.read, workbook.namelist()))
        yield content.decode(errors="replace")


def find_leaks(secrets, texts):
    """Return the secrets in `texts`. A number counts only if it is not a part of another."""
    text = "\n".join(texts)
    numbers = {f"{float(number):.0f}" for number in re.findall(r"\d[\d.]{5,18}e\+\d\d\b", text)}
    numbers |= set(re.findall(r"(?<![\w.])\d{6,}(?![a-zA-Z])", text))
    return [
        secret
        for secret in secrets
        if ({secret, f"{float(secret):.0f}"} & numbers if secret.isdigit() else secret in text)
    ]


def assert_no_leak(source, seed, mode, directory, query_results, caplog, renders=False):
    columns, features, secrets = generate_table(seed)
    with warnings.catch_warnings(record=True) as warning_records, caplog.at_level(logging.INFO):
        warnings.simplefilter("always")
        rules = id3gen.train(**load_columns(source, columns, directory), **mode)
        rules.predict(columns)
        texts = [*rules.summary, *rules.format_steps(), rules.render("rules"), caplog.text]
        texts += render_outputs(rules) if renders else []
    texts += [str(record.message) for record in warning_records]
    assert find_leaks(secrets, [*texts, *query_results]) == []
    assert bool(query_results) == (source not in ("frame", "file"))
    return rules, features


@pytest.mark.parametrize("mode", MODES, ids="-".join)
@pytest.mark.parametrize("source", ["frame", "file", "large file"])
def test_local_table_does_not_leak(source, mode, tmp_path, query_results, caplog, request):
    seed, renders = request.node.name, source == "frame"
    rules, features = assert_no_leak(source, seed, mode, tmp_path, query_results, caplog, renders)
    assert repr(rules) == repr(id3gen.train(**load_columns(source, features, tmp_path), **mode))


@pytest.mark.parametrize("mode", MODES, ids="-".join)
@parametrize_fast_engines
def test_database_does_not_leak(engine, mode, tmp_path, query_results, caplog, request):
    seed, renders = request.node.name, engine.name == "sqlite" and not mode
    rules, features = assert_no_leak(engine, seed, mode, tmp_path, query_results, caplog, renders)
    if "holdout" not in mode:
        lookahead = {} if "classic" in mode else {"lookahead": 0}
        assert repr(rules) == repr(id3gen.train(features, "y", **mode, **lookahead))


@pytest.mark.xdist_group("spark")
def test_spark_does_not_leak(tmp_path, query_results, caplog):
    mode = {"sample": ROW_COUNT, "lookahead": 0}
    rules, features = assert_no_leak(SqlEngine("spark"), 0, mode, tmp_path, query_results, caplog)
    assert repr(rules) == repr(id3gen.train(features, "y", **mode))


@parametrize_fast_engines
def test_spellings_of_a_value_count_together(engine, tmp_path, query_results):
    values = [*["x "] * 2, *["x"] * 3, *[" Qz"] * 2, *["Qz"] * 2, *["a", "b", ""] * 20]
    values += [f"Q {letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    columns = {"kind": values, "y": [str(value.strip() in ("x", "a")) for value in values]}
    actual = id3gen.train(**load_columns(engine, columns, tmp_path), classic=True)
    expected = id3gen.train(**load_columns("frame", columns, tmp_path), classic=True)
    assert (repr(actual), actual.summary) == (repr(expected), expected.summary)
    assert "In 'kind', read 'x ' as 'x'." in actual.summary
    assert find_leaks(["Qz", "Q a"], [*actual.summary, *query_results]) == []


def test_search_finds_the_values_of_an_included_column(tmp_path, query_results):
    rng, labels = random.Random(0), sorted(generate_signal(100)["y"])
    for form in ("mail", "card_integer"):
        values = plant_identifiers(rng, FORMS[form][0], 100, 10)
        keywords = load_columns(SqlEngine("sqlite"), {"x": values, "y": labels}, tmp_path)
        rules = id3gen.train(**keywords, include="x", classic=True)
        assert find_leaks(map(str, values), render_outputs(rules))
        assert len(find_leaks(set(map(str, values)), query_results)) == 10


def test_unseen_examples_are_neither_rare_nor_identifying():
    rules = id3gen.train({"job": ["cook", "clerk"] * 20, "y": ["a", "b"] * 20}, "y")
    with pytest.warns(id3gen.UnseenCategoryWarning, match=r"2 unseen values \('pilot', \.\.\.\)"):
        rules.predict({"job": ["ann@example.org", "pilot"]})
    rare_jobs = [f"job{index}" for index in range(30)]
    with pytest.warns(id3gen.UnseenCategoryWarning, match=r"35 unseen values \('pilot', \.\.\.\)"):
        rules.predict({"job": rare_jobs + ["pilot"] * 5})
    with pytest.warns(id3gen.UnseenCategoryWarning, match=r"30 unseen values \(not shown\)"):
        rules.predict({"job": rare_jobs})
