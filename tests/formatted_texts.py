"""Columns of formatted text: the notations to expect, and the value of each text."""

from datetime import date
from typing import NamedTuple


class FormattedColumn(NamedTuple):
    data_type: str
    written_as: tuple
    values: dict
    """The value of each training text: a number, seconds or a date."""
    invalid_texts: tuple = ()
    """Texts that do not fit the notations."""
    read_options: dict = {}  # noqa: RUF012


JULY, JANUARY, LEAP_DAY = date(2023, 7, 1), date(2024, 1, 31), date(2024, 2, 29)

FORMATTED_COLUMNS = {
    "thousands": FormattedColumn(
        "number",
        ("1.234,5",),
        {"26.691": 26691, "950": 950, "-1.234.567,25": -1234567.25, ",5": 0.5, " 1,5e3 ": 1500},
        ("1.5", "26.69", "1.2345", "1234.567", "0.123", "1,234.5", "1,2,3", ".123", "--5", "x"),
    ),
    "dollars": FormattedColumn(
        "number",
        ("$1,234.5", "$1,234.5K", "($1,234.5)"),
        {"$30,000": 30000, "-$5": -5, "$-6.25": -6.25, "($1,200)": -1200, "$1.1K": 1100, "7": 7},
        ("€30", "$$3", "3$0", "($30", "$30)", "-($3)", "$1,5", "$", "$3k", "$1e2K", "-$-3"),
    ),
    "percent": FormattedColumn(
        "number", ("1234.5%",), {"83.70%": 83.7, "0.5754%": 0.5754, "-2%": -2}, ("8,5%", "5%%")
    ),
    "fraction": FormattedColumn(
        "number",
        ("1234.5", "1234.5% as a fraction"),
        {"83.70%": 0.837, "0.5754%": 0.005754, "0.25": 0.25},
        ("%5",),
        {"percent": "fraction"},
    ),
    "euros": FormattedColumn(
        "number",
        ("1\xa0234,5 €", "1\xa0234,5 €-", "−1\xa0234,5 €"),
        {"1\xa0200,5 €": 1200.5, "30 €-": -30, "−4,25 €": -4.25, "12": 12},
        ("1.200 €", "12\xa05 €", "-30 €-"),
    ),
    "lakhs": FormattedColumn(
        "number",
        ("Rs. 1,234.5", "Rs. 1,23,456.7"),
        {"Rs. 12,34,567": 1234567, "Rs. 1,500.5": 1500.5},
        ("Rs. 1,23",),
    ),
    "units": FormattedColumn(
        "number",
        ("1'234.5 m2", "1'234.5 [K]"),
        {"1'202 m2": 1202, "12 m2": 12, "300.5 K": 300.5},
        ("12 m",),
        {"unit": ["m2", "K"]},
    ),
    "rent": FormattedColumn(
        "number",
        ("$1,234.5", "$1,234.5/mo"),
        {"$2,947/mo": 2947, "$950.50/mo": 950.5, "$800": 800, "-$5/mo": -5},
        ("$950/wk", "€950/mo", "$/mo"),
        {"unit": ["/mo"]},
    ),
    "guarded": FormattedColumn(
        "number",
        ("1'234.5", "'-1'234.5"),
        {"'-12.5": -12.5, "'-1'200": -1200, "1'300": 1300, "7": 7},
        ("'12", "'--3", "-'-3"),
    ),
    "dotted": FormattedColumn(
        "date",
        ("DD.MM.YYYY",),
        {
            **{"01.07.2023": JULY, "1.7.2023 9:30": JULY, " 31.01.2024, 23:59:59 UTC": JANUARY},
            **{"29.2.2024": LEAP_DAY, "2024-01-31": JANUARY, "30.12.9999": date(9999, 12, 30)},
        },
        (
            "01/07/2023",
            "29.02.2023",
            "31.04.2024",
            "01.13.2024",
            "00.01.2024",
            "01.07.23",
            "1.7.2023 1:00 +02:00",
        ),
    ),
    "american": FormattedColumn(
        "date",
        ("MM/DD/YY", "MM/DD/YYYY"),
        {"7/1/23": JULY, "01/31/2024 11:00 PM": JANUARY, "2/3/99": date(1999, 2, 3)},
        ("31/01/2024", "1/2/3", "7/1/2023 x"),
    ),
    "century": FormattedColumn(
        "date",
        ("DD-MM-YY from 1925",),
        {"25-06-25": date(1925, 6, 25), "31-01-24": JANUARY, "01-02-00": date(2000, 2, 1)},
        ("06-25-40",),
        {"century_start": 1925},
    ),
    "named": FormattedColumn(
        "date",
        ("DDD, DD MMM YYYY", "DDMMMYYYY", "MMMM DDth, YYYY"),
        {
            **{"Sat, 1 Jul 2023 10:00:00 GMT": JULY, "31JAN2024:10:30:00": JANUARY},
            **{"February 29th, 2024": LEAP_DAY, "July 1st, 2023": JULY},
        },
        ("31XYZ2024", "31JAN 1 2024", "Foo, 1 Jul 2023", "June 31st, 2023"),
    ),
    "offsets": FormattedColumn(
        "date",
        ("DD/MMM/YYYY", "DD/MMM/YYYY with offset"),
        {
            **{"30/Jun/2023:23:30:00 -0500": JULY, "1/Feb/2024 5:15+05:30": JANUARY},
            **{"1/Mar/2024 12:30 AM +01": LEAP_DAY, "30/Jan/2024 9:00 PM -04:00": JANUARY},
            **{"31/Jan/2024 12:30 PM -08:00": JANUARY, "01/Jul/2023": JULY},
        },
        ("1/Feb/2024 +05:30", "1/Feb/2024 5:15 EST", "1/Feb/2024 5:15M05:30"),
    ),
    "year_first": FormattedColumn(
        "date",
        ("YYYY-MM-DD", "YYYY/MM/DD", "YYYY年MM月DD日"),
        {"2023/07/01": JULY, "2024年1月31日": JANUARY, "2024-2-29": LEAP_DAY},
        ("2024/31/01",),
    ),
    "digits": FormattedColumn(
        "date",
        ("YYYYMMDD", "serial number"),
        {"20230701": JULY, "45322": JANUARY, "45351.75": LEAP_DAY, "2023-07-01": JULY},
        ("20231301", "2023", "2023071"),
    ),
    "months": FormattedColumn(
        "date",
        ("MMM-YYYY",),
        {"Jul-2023": JULY, "Dec-2015": date(2015, 12, 1), "SEPT-2016": date(2016, 9, 1)},
        ("Dec-15", "Dez-2015", "12-2015"),
    ),
    "numeric_months": FormattedColumn(
        "date", ("YYYY-MM",), {"2023-07": JULY, "2015-12": date(2015, 12, 1)}, ("2015-13",)
    ),
    "quarters": FormattedColumn(
        "date",
        ("Qq YYYY", "YYYY-Qq"),
        {"2023-Q3": JULY, "2015-Q4": date(2015, 10, 1), "Q1 2016": date(2016, 1, 1)},
        ("2015-Q5", "2015-4"),
    ),
    "durations": FormattedColumn(
        "number",
        ("H:MM:SS", "D days H:MM:SS"),
        {
            **{"0:00:00": 0, "31:30:05": 113405, "-1:10:00": -4200, "0:01:23.5": 83.5},
            **{"1 day, 6:20:00": 109200, "-1 days +23:00:00": -3600},
        },
        ("1:10", "1:60:00", "90", "1:2:3", "1:10:00.", "1 day923:00:00", "1:10:00 PM"),
    ),
    "times": FormattedColumn(
        "number",
        ("HH:MM", "HH:MM AM"),
        {"09:30": 34200, "12:05 AM": 300, "12:05pm": 43500, "5:30 PM": 63000},
        ("13:00 PM", "9.30", "9:30.5"),
    ),
    "laps": FormattedColumn(
        "number", ("M:SS",), {"1:23.25": 83.25, "12:05": 725}, ("1:2", "1:23.2.5")
    ),
}


def mutate_text(rng, text):
    pieces = [*"0123456789.,:-+()[]{}$%'\"\\^|*? /KMDYHSQqe€\n\0", "MM", "DD", "YY", " from 1930"]
    for _ in range(rng.randint(0, 2)):
        index = rng.randint(0, len(text))
        text = text[:index] + rng.choice(["", *pieces]) + text[index + rng.randint(0, 2) :]
    return text
