"""A small seeded table with every data type, to load into an engine and to train on in memory."""

import datetime
import random
from functools import cache

import pyarrow as pa
from engines import ARROW_TYPES, parametrize_engines

import id3gen

DATA_TYPES = {
    "id": "integer",
    "salary": "number",
    "score": "integer",
    "job": "text",
    "owner": "boolean",
    "opened": "date",
    "it's 100%": "text",
    "share": "number",
    "risk": "text",
}
JOBS = ["cook", "Cook", "cook ", "cóok", "o'neil", "50%", "a\\b", "日本", "", None]

parametrize_counting_engines = parametrize_engines("sqlite", "duckdb", "postgres", "mysql", "spark")
parametrize_fast_engines = parametrize_engines("sqlite", "duckdb", "postgres", "mysql")
parametrize_server_engines = parametrize_engines("postgres", "mysql")

_rules_by_arguments = {}


def generate_loans(row_count=1500, seed=0):
    rng = random.Random(seed)
    rows = []
    for row_index in range(row_count):
        row = {
            "id": row_index,
            "salary": None if rng.random() < 0.1 else round(rng.lognormvariate(3, 0.5), 2),
            "score": rng.choice([-999, *range(300, 900, 50)]),
            "job": rng.choice(JOBS),
            "owner": rng.choice([True, False, None]),
            "opened": datetime.date(2019, 1, 1) + datetime.timedelta(rng.randrange(900)),
            "it's 100%": rng.choice(["x", "y"]),
            "share": rng.choice([0, 0.25, 1.5, 3.1]),
        }
        if row["job"] in ("Cook", "a\\b"):
            risk = "Bad" if row["owner"] else "good"
        elif row["opened"].year == 2019:
            risk = "bad" if row["score"] == -999 or row["score"] > 700 else "good"
        else:
            risk = "bad" if (row["salary"] or 0) < 17.3 else "good"
        random_label = rng.choice(["bad", "good", None, "?"])
        rows.append(row | {"risk": random_label if rng.random() < 0.1 else risk})
    return rows


def build_frame(rows=None, data_types=DATA_TYPES):
    schema = pa.schema({name: ARROW_TYPES[data_type] for name, data_type in data_types.items()})
    return pa.Table.from_pylist(generate_loans() if rows is None else rows, schema)


def train_in_memory(table=None, target="risk", **options):
    """Train with the defaults of an engine, where lookahead is off."""
    options = ({} if options.get("classic") else {"lookahead": 0}) | options
    if table is not None:
        return id3gen.train(table, target, **options)
    if (key := repr((target, options))) not in _rules_by_arguments:
        _rules_by_arguments[key] = id3gen.train(build_frame(), target, **options)
    return _rules_by_arguments[key]


def get_db_argument(engine):
    return engine.url or engine.database.connection


def load_loans(engine):
    """Load the table into `engine` on first use, and return its `db` and `table` keywords."""
    return {"db": get_db_argument(engine), "table": _load_table_once(engine.name, type(engine))}


@cache
def _load_table_once(engine_name, engine_type):
    return engine_type(engine_name).load_table(DATA_TYPES, generate_loans())
