"""A name decides whether integers that do not repeat are row ids or a feature."""

import pytest

from id3gen.tables.options import ReadOptions
from id3gen.tables.training_reader import read_training_table

COUNTER = list(range(1, 151))
COUNTS = [7 * number**2 for number in COUNTER]


@pytest.mark.parametrize(
    ("name", "values", "is_identifier"),
    [
        ("year", [1800 + number for number in COUNTER], False),
        ("week", COUNTER, False),
        ("nVisits", COUNTER, False),
        ("number_of_children", COUNTER, False),
        ("People in need #", COUNTS, False),
        ("pk", [number / 4 for number in COUNTER], False),
        ("pk", COUNTS, True),
        ("n", COUNTER, True),
        ("num_client", COUNTER, True),
        ("Flight #", COUNTER, True),
        ("Parcel #", [500_000 + number for number in COUNTS], True),
        ("Customer #", COUNTS, True),
    ],
)
def test_name_of_unique_numbers(name, values, is_identifier):
    columns = {name: values, "home": ["own", "rent"] * 75, "y": ["good", "bad", "bad"] * 50}
    column = read_training_table(columns, "y", ReadOptions()).columns[0]
    assert bool(getattr(column, "identifier_kind", None)) == is_identifier


@pytest.mark.parametrize(
    ("name", "is_identifier"),
    [("Patid", True), ("USUBJID", True), ("hh_id", True), ("grid", False)],
)
def test_abbreviated_name_of_repeated_codes(name, is_identifier):
    columns = {name: [f"C{number % 30}" for number in range(900)], "y": ["good", "bad"] * 450}
    column = read_training_table(columns, "y", ReadOptions()).columns[0]
    assert bool(column.identifier_kind) == is_identifier


@pytest.mark.parametrize(
    ("name", "value_format", "is_identifier"),
    [
        *((name, "Zq{}v w", True) for name in ("Agent", "Sales Manager", "Assigned To")),
        *((name, "Zq{}v w", True) for name in ("Primary_Contact__c", "Registration", "name_last")),
        *(
            ("x", text, True)
            for text in ("@zq{}", "**** 10{}", "AB{} CDE", "AB-1{}-CD", "M-AB 1{}")
        ),
        *((name, "Zq{}v w", True) for name in ("CUST_NM", "MBR_ID", "emp_name", "phone_home")),
        *(("x", text, True) for text in ("EC-6D-D2-22-A3-{}", "01HGBSH9Q1CJK9MT88NZ43C1{}")),
        ("country_of_customer", "Zq{}v w", False),
        ("occupation_spouse", "Zq{}v w", False),
        ("user_agent", "Zq{}v w", False),
        ("agent", "1{}", False),
        ("sum_insured", "{}000", False),
        ("ndc", "55154-50{}-01", False),
        ("snomed_code", "3864560{}", False),
        ("x", "SW{} 4AB", False),
    ],
)
def test_repeated_values_without_an_owner_column(name, value_format, is_identifier):
    values = [value_format.format(10 + index % 30) for index in range(900)]
    table = read_training_table({name: values, "y": ["good", "bad"] * 450}, "y", ReadOptions())
    assert bool(getattr(table.columns[0], "identifier_kind", None)) == is_identifier
