"""Training leaves out the columns that it cannot use, and the summary names the cause."""

import random

import pandas as pd
import pytest
from identifier_tables import draw_word, generate_signal, load_columns

import id3gen

ROW_COUNT = 600
PERSON_INDEXES = [index // 10 for index in range(ROW_COUNT)]
TIMESTAMPS = pd.date_range("2022-10-20 03:00", periods=ROW_COUNT, freq="9973s")


@pytest.fixture(params=["frame", "file"])
def summarize_training(request, tmp_path):
    def train_and_summarize(columns, **options):
        data = load_columns(request.param, columns | generate_signal(ROW_COUNT), tmp_path)
        return "\n".join(id3gen.train(**data, lookahead=0, **options).summary)

    return train_and_summarize


def draw_per_person(rng, draw_value):
    values = [draw_value(rng) for _ in range(PERSON_INDEXES[-1] + 1)]
    return [values[index] for index in PERSON_INDEXES]


@pytest.mark.parametrize("is_ignored", [False, True])
@pytest.mark.parametrize(
    ("name", "draw_attribute"),
    [
        ("Sex", lambda rng: rng.choice("FM")),
        ("is_female", lambda rng: int(rng.random() < 0.3)),
        ("patient_age", lambda rng: rng.randrange(18, 90)),
        ("DateOfBirth", lambda rng: f"19{rng.randrange(40, 99)}-03-{rng.randrange(10, 29)}"),
    ],
)
def test_alias_without_its_id_is_left_out(summarize_training, name, draw_attribute, is_ignored):
    rng = random.Random(0)
    attributes = draw_per_person(rng, draw_attribute)
    attributes[::7] = [None] * len(attributes[::7])
    attributes[1] = next(value for value in attributes[10:] if value not in (None, attributes[1]))
    towns = [draw_word(rng) for _ in range(25)]
    columns = {
        "x1": draw_per_person(rng, draw_word),
        "x2": draw_per_person(rng, lambda rng: rng.choice(towns)),
        name: attributes,
    }
    options = {"ignore": name} if is_ignored else {}
    assert "identifying: x1 (one sex, age or similar attribute per value, as a person has)." in (
        summarize_training(columns, **options)
    )
    assert "identifying" not in summarize_training(columns, include="x1", **options)


def test_feature_is_kept_if_nearly_all_rows_have_one_sex(summarize_training):
    sexes = ["F" if index < 2 else "M" for index in PERSON_INDEXES]
    columns = {"x1": draw_per_person(random.Random(0), draw_word), "sex": sexes}
    assert "Left out" not in summarize_training(columns)


@pytest.mark.parametrize("name", ["Event", "age_sex_band", "school"])
def test_named_group_of_one_sex_is_kept(summarize_training, name):
    sexes = ["FM"[index % 2] for index in PERSON_INDEXES]
    columns = {name: draw_per_person(random.Random(0), draw_word), "sex": sexes}
    assert "Left out" not in summarize_training(columns)


@pytest.mark.parametrize(
    ("format_value", "reason"),
    [
        (lambda word, index: f"{'Maria' if index % 7 == 0 else word} {word}", "people's names"),
        (lambda word, index: f"{word}, {word[0]}.", "people's names"),
        (lambda word, index: f"Maria\xa0{word}", "people's names"),
        (lambda word, index: f"(212)\xa0555-{1000 + index}", "phone, card or similar numbers"),
        (
            lambda word, index: f"DE89\u202f3704\u202f0044\u202f0532\u202f{1000 + index}",
            "bank account numbers",
        ),
        (lambda word, index: f"{index + 1}\xa0{word}\xa0Street", "street addresses"),
        (lambda word, index: f"FT{230_000 + 7 * index}", "serial numbers"),
        (lambda word, index: f"CAD{7 * index + 1:06}", "serial numbers"),
        (lambda word, index: f"cus_{word[:4]}{index % 10}{word}x", "serial numbers"),
        (lambda word, index: f"{word[:6]}77X{index:02}M577T", "serial numbers"),
        (lambda word, index: f"{word[:2]} 52 {index:02} 07 C", "serial numbers"),
        (lambda word, index: f"{word[:5]}{2100 + index}H", "serial numbers"),
        (lambda word, index: f"'+44 7873 14{1000 + index}", "phone, card or similar numbers"),
        (lambda word, index: f"tel:+1-415-555-{1000 + index}", "phone, card or similar numbers"),
        (lambda word, index: f"CN={word},OU=Staff,DC=corp", "people's names"),
        (lambda word, index: f"https://example.org/users/{100 + index}", "people's names"),
        (lambda word, index: f"Nguyễn Văn {word}", "people's names"),
        (lambda word, index: f"{word} Patel", "people's names"),
    ],
)
def test_repeated_values_identify_by_their_form(summarize_training, format_value, reason):
    words = draw_per_person(random.Random(0), draw_word)
    values = list(map(format_value, words, PERSON_INDEXES, strict=True))
    assert f"x1 ({reason})" in summarize_training({"x1": values})


@pytest.mark.parametrize(
    "layout", ["summer2023promo{}", "/users/settings/{}", "TV{}A4", "{} Kimono"]
)
def test_categories_that_resemble_identifiers_are_kept(summarize_training, layout):
    assert "Left out" not in summarize_training({"x1": list(map(layout.format, PERSON_INDEXES))})


@pytest.mark.parametrize("repeat_count", [1, 10])
@pytest.mark.parametrize(
    "layout",
    [
        "%a %b %d %H:%M:%S %Y",
        "%d-%b-%y %I.%M.%S.%f %p",
        "%Y-%m-%d-%H.%M.%S.%f",
        "%Y-%m-%d %H:%M:%S EST",
        "%Y%m%dT%H%M%SZ",
    ],
)
def test_unsupported_timestamps_are_reported(summarize_training, layout, repeat_count):
    texts = list(TIMESTAMPS.strftime(layout).repeat(repeat_count)[:ROW_COUNT])
    summary = summarize_training({"created_time": texts})
    assert "Left out as timestamps in an unsupported notation: created_time. To use" in summary


def test_free_text_is_not_reported_as_a_row_id(summarize_training):
    rng = random.Random(0)
    notes = [" ".join(draw_word(rng) for _ in range(rng.randint(1, 9))) for _ in range(ROW_COUNT)]
    summary = summarize_training({"notes": notes, "x1": [f"A-{row}" for row in range(ROW_COUNT)]})
    assert "Left out as free text: notes. " in summary
    assert "Left out as a row id: x1. " in summary


def test_index_of_a_filtered_frame_is_a_row_id(tmp_path):
    frame = pd.DataFrame(generate_signal(ROW_COUNT)).sample(frac=0.2, random_state=0)
    frame.to_csv(path := tmp_path / "sample.csv")
    for data, name in ((path, '"column 1"'), (pd.read_csv(path), '"Unnamed: 0"')):
        assert f"Left out as a row id: {name}." in " ".join(id3gen.train(data, "y").summary)


def test_long_table_is_not_judged_by_a_prefix_in_which_values_have_one_sex():
    rng, row_count = random.Random(0), 30_000
    words = [draw_word(rng) for _ in range(40)]
    indexes = [row % 40 for row in range(row_count)]
    columns = {
        "x1": [words[index] for index in indexes],
        "x2": [
            words[index + (row >= 25_000) * (row // 40 % 2) - 1]
            for row, index in enumerate(indexes)
        ],
        "x3": rng.choices(words, k=row_count),
        "sex": ["FM"[index % 2] for index in indexes],
    }
    summary = id3gen.train(pd.DataFrame(columns | generate_signal(row_count)), "y").summary
    assert "Read as text: x2 (40 values), x3 (40 values), sex (2 values)." in summary


@pytest.mark.parametrize("name", ["contestant", "Player"])
def test_competitors_identify_by_the_column_name(summarize_training, name):
    summary = summarize_training({name: draw_per_person(random.Random(0), draw_word)})
    assert f"{name} (ids, by its name)" in summary
