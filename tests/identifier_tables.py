"""Seeded tables with planted identifiers, and the sources that they can be trained from."""

import csv
import random
import string
import uuid

import pyarrow as pa
from engines import ARROW_TYPES
from loans import get_db_argument

GIVEN_NAMES = ["Maria", "James", "Wei", "Priya", "Omar", "Ottokar", "Zenobia", "Thandiwe"]
PLACEHOLDERS = ["N/A", "unknown", "-", "0", "noreply@example.com", "keine Angabe", None]


def draw_digits(rng, count):
    return "".join(rng.choices(string.digits, k=count))


def draw_word(rng):
    return "Q" + "".join(rng.choices("bcdfgklmpz", k=7))


# Each of these is recognized by its form alone: a generator, and the reason in the summary.
FORMS = {
    "mail": (lambda rng: f"{draw_word(rng)}@example.org", "e-mail addresses"),
    "ipv4": (lambda rng: ".".join(str(rng.randrange(11, 255)) for _ in range(4)), "network"),
    "ipv6": (lambda rng: f"2001:db8::{rng.getrandbits(16):x}:{rng.getrandbits(16):x}", "network"),
    "street": (lambda rng: f"{rng.randrange(1, 99)} {draw_word(rng)} Road", "street addresses"),
    "strasse": (lambda rng: f"{draw_word(rng)}straße {rng.randrange(1, 99)}", "street addresses"),
    "iban": (lambda rng: f"GB29 NWBK {draw_digits(rng, 4)} {draw_digits(rng, 10)}", "bank account"),
    "uuid": (lambda rng: str(uuid.UUID(int=rng.getrandbits(128))), "UUIDs or hashes"),
    "digest": (lambda rng: f"{rng.getrandbits(160):040X}", "UUIDs or hashes"),
    "us_phone": (lambda rng: f"(415) {draw_digits(rng, 3)}-{draw_digits(rng, 4)}", "phone, card"),
    "e164": (lambda rng: f"+4930{draw_digits(rng, 8)}", "phone, card"),
    "local_phone": (lambda rng: f"07{draw_digits(rng, 9)}", "phone, card"),
    "ssn": (lambda rng: f"5{draw_digits(rng, 2)}-77-{draw_digits(rng, 4)}", "phone, card"),
    "spaced_card": (lambda rng: " ".join(draw_digits(rng, 4) for _ in range(4)), "phone, card"),
    "phone_integer": (lambda rng: rng.randrange(3 * 10**9, 9 * 10**9), "phone, card"),
    "card_integer": (lambda rng: rng.randrange(4 * 10**15, 6 * 10**15), "phone, card"),
    "long_integer": (lambda rng: rng.randrange(6 * 10**18, 7 * 10**18), "phone, card"),
    "person": (lambda rng: f"{rng.choice(GIVEN_NAMES)} {draw_word(rng)}", "people's names"),
    "hanzi": (lambda rng: "王" + "".join(rng.sample("伟芳娜敏静丽强磊军洋", 2)), "people's names"),
    "login": (lambda rng: f"CORP\\{draw_word(rng)}", "people's names"),
    "position": (lambda rng: f"51.{draw_digits(rng, 6)}, -0.{draw_digits(rng, 6)}", "exact coord"),
}
# Each of these is recognized by its column name, which is the key.
NAMED = {
    "customer_id": lambda rng: rng.randrange(700_001, 799_999),
    "userID": lambda rng: rng.choice([-1, 1]) * rng.randrange(10**6, 2**31),
    "PatientNo": lambda rng: f"P{draw_digits(rng, 5)}x",
    "order number": lambda rng: rng.randrange(8_100_001, 8_900_000),
    "ticket_ref": lambda rng: f"T/{draw_digits(rng, 5)}",
    "surname": draw_word,
}


def plant_identifiers(rng, draw_value, row_count, repeat_count=1, placeholder_fraction=0.0):
    """Return a column in which each value has about `repeat_count` rows, among placeholders."""
    values = [draw_value(rng) for _ in range(row_count // repeat_count)]
    placeholders = [0, -1, None] if isinstance(values[0], int) else rng.sample(PLACEHOLDERS, 2)
    return [
        rng.choice(placeholders)
        if index % 10 < 10 * placeholder_fraction
        else values[index // 10 % len(values) if repeat_count == 10 else index % len(values)]
        for index in range(row_count)
    ]


def plant_all_identifiers(rng, row_count, repeat_count, placeholder_fraction):
    """Return a column for each of `FORMS`, under a name that is no hint, and each of `NAMED`."""
    generators = {f"c{index}": form[0] for index, form in enumerate(FORMS.values())} | NAMED
    return {
        name: plant_identifiers(rng, draw_value, row_count, repeat_count, placeholder_fraction)
        for name, draw_value in generators.items()
    }


def generate_signal(row_count, seed=0):
    """Return the columns of a table whose class depends on `income`, sorted by class."""
    rng = random.Random(seed)
    incomes = sorted(rng.randrange(10, 90) for _ in range(row_count))
    labels = ["bad" if income < 45 else "good" for income in incomes]
    # The flipped labels give the learner a reason to memorize.
    for index in range(5, row_count, 11):
        labels[index] = "good" if labels[index] == "bad" else "bad"
    return {"income": incomes, "y": labels}


def infer_data_types(columns):
    names = {int: "integer", float: "number", str: "text"}
    return {
        name: names[type(next(value for value in values if value is not None))]
        for name, values in columns.items()
    }


def load_columns(source, columns, directory):
    """Return the keywords of `train` for `columns` in `source`: an engine, or a kind of input."""
    data_types, value_rows = infer_data_types(columns), list(zip(*columns.values(), strict=True))
    keywords = {"target": "y"}
    if source == "frame":
        arrays = [pa.array(columns[name], ARROW_TYPES[data_types[name]]) for name in columns]
        return keywords | {"data": pa.table(arrays, list(columns))}
    if source in ("file", "large file"):
        path = directory / f"table{len(list(directory.iterdir()))}.csv"
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([list(columns), *value_rows])
        return keywords | {"data": path, "count_in": "memory" if source == "file" else "duckdb"}
    rows = [dict(zip(columns, values, strict=True)) for values in value_rows]
    return keywords | {"db": get_db_argument(source), "table": source.load_table(data_types, rows)}
