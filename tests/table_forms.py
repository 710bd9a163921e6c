"""A small reference table, and equivalent files in many formats, layouts and locales."""

import csv
import datetime
import gzip
import io
import json
import random
import unicodedata

import openpyxl
import pandas as pd

COLUMN_NAMES = ["Salary", "Rate", "Città", "Since", "Owner", "Code", "Class"]
CITIES = ["Köln", "Zürich", "São Paulo", "NA", "None"]


def _generate_row(rng, index):
    return [
        None if index % 9 == 4 else rng.randrange(2, 900) * 500,
        rng.randrange(-400, 2000) / 100,
        rng.choice(CITIES),
        None if index % 11 == 5 else datetime.date(2020, 1, 1) + datetime.timedelta(index * 17),
        is_owner := rng.random() < 0.5,
        rng.choice(["00123", "123", "04500"]),
        rng.choice(["good", "très bien" if is_owner else "bad"]),
    ]


ROWS = [_generate_row(random.Random(index), index) for index in range(90)]


def build_frame():
    return pd.DataFrame(ROWS, columns=COLUMN_NAMES)


def format_value(value):
    return str(value).lower() if isinstance(value, bool) else str(value)


def format_csv(
    separator=",", *, names=COLUMN_NAMES, missing_marker="", quoting=csv.QUOTE_MINIMAL, **formatters
):
    """Return `ROWS` as CSV. `formatters` maps a column name to a function that formats a value."""
    output = io.StringIO()
    writer = csv.writer(output, delimiter=separator, lineterminator="\n", quoting=quoting)
    writer.writerow(names)
    for row in ROWS:
        writer.writerow(
            missing_marker if value is None else formatters.get(name, format_value)(value)
            for name, value in zip(COLUMN_NAMES, row, strict=True)
        )
    return output.getvalue()


REFERENCE_CSV = format_csv()
REFERENCE_LINES = REFERENCE_CSV.splitlines()


def join_lines(*texts):
    return "".join(f"{text}\n" for text in texts)


def swap_decimal_marks(text):
    return text.translate(str.maketrans(".,", ",."))


def format_csv_with_dates(date_format):
    return format_csv(Since=lambda date: date.strftime(date_format))


def decompose_accents(text):
    return unicodedata.normalize("NFD", text)


def build_workbook(title_rows=(), has_cover_sheet=False, missing_marker=None):
    workbook = openpyxl.Workbook()
    sheet = workbook.active
    if has_cover_sheet:
        sheet["A1"] = "Quarterly report"
        sheet = workbook.create_sheet("Data")
    for row in (*title_rows, COLUMN_NAMES, *ROWS):
        sheet.append([missing_marker if value is None else value for value in row])
    output = io.BytesIO()
    workbook.save(output)
    return output.getvalue()


def format_json_lines():
    records = (
        {name: value for name, value in zip(COLUMN_NAMES, row, strict=True) if value is not None}
        for row in ROWS
    )
    return join_lines(*(json.dumps(record, default=str) for record in records))


def format_arff():
    return join_lines(
        "% A comment",
        "@relation loans",
        "@attribute Salary numeric",
        "@attribute Rate real",
        "@attribute Città string",
        "@attribute Since string",
        "@attribute Owner {'true', 'false'}",
        "@attribute Code {'00123', '123', '04500'}",
        "@attribute Class {good, bad, 'très bien', unused}",
        "@data",
        *(
            ",".join("?" if value is None else repr(format_value(value)) for value in row)
            for row in ROWS
        ),
    )


FILE_VARIANTS = {
    "semicolons.csv": lambda: format_csv(";"),
    "tabs.tsv": lambda: format_csv("\t"),
    "pipes.txt": lambda: format_csv("|"),
    "gzipped.csv.gz": lambda: gzip.compress(REFERENCE_CSV.encode()),
    "bom.csv": lambda: REFERENCE_CSV.encode("utf-8-sig"),
    "utf16.txt": lambda: format_csv("\t").encode("utf-16"),
    "utf16_without_bom.csv": lambda: REFERENCE_CSV.encode("utf-16-le"),
    "cp1252.csv": lambda: REFERENCE_CSV.encode("cp1252"),
    "crlf.csv": lambda: REFERENCE_CSV.replace("\n", "\r\n"),
    "cr.csv": lambda: REFERENCE_CSV.replace("\n", "\r"),
    "cr_crlf.csv": lambda: REFERENCE_CSV.replace("\n", "\r\r\n"),
    "no_final_newline.csv": REFERENCE_CSV.rstrip,
    "sep_line.csv": lambda: "\ufeffsep=;\r\n" + format_csv(";"),
    "titles.csv": lambda: join_lines(
        "Loans, first quarter", "Exported by:,Sales", "", *REFERENCE_LINES
    ),
    "padded_titles.csv": lambda: join_lines("Loans,,,,,,", ",,,,,,", *REFERENCE_LINES),
    "comments.csv": lambda: join_lines("# salary, rate, city, date, owner", *REFERENCE_LINES),
    "group_names.csv": lambda: join_lines("Money,,Person,,,,", *REFERENCE_LINES),
    "blank_rows.csv": lambda: join_lines(
        "", *REFERENCE_LINES[:9], "", "  ", ",,,,,,", *REFERENCE_LINES[9:], ",,", ""
    ),
    "repeated_header.csv": lambda: join_lines(
        *REFERENCE_LINES[:40], REFERENCE_LINES[0], *REFERENCE_LINES[40:]
    ),
    "trailing_separators.csv": lambda: join_lines(*(f"{line},," for line in REFERENCE_LINES)),
    "trailing_in_rows.csv": lambda: join_lines(
        REFERENCE_LINES[0], *(f"{line}," for line in REFERENCE_LINES[1:])
    ),
    "trailing_in_some_rows.csv": lambda: join_lines(
        *(line + "," * (index % 3) for index, line in enumerate(REFERENCE_LINES))
    ),
    "from_column_b.csv": lambda: join_lines(*(f",{line}" for line in REFERENCE_LINES)),
    "spaces.csv": lambda: join_lines(
        *(f" {line.replace(',', ' , ')}\xa0" for line in REFERENCE_LINES)
    ),
    "quoted.csv": lambda: format_csv(quoting=csv.QUOTE_ALL),
    "quoted_after_spaces.csv": lambda: format_csv(quoting=csv.QUOTE_ALL).replace(",", ", "),
    "decomposed.csv": lambda: decompose_accents(REFERENCE_CSV),
    "no_break_spaces.csv": lambda: REFERENCE_CSV.replace(" ", "\xa0", 20),
    "half_decomposed.csv": lambda: join_lines(
        *REFERENCE_LINES[:45], *map(decompose_accents, REFERENCE_LINES[45:])
    ),
    "decimal_commas.csv": lambda: format_csv(
        ";", Rate=lambda number: swap_decimal_marks(str(number))
    ),
    "thousands.csv": lambda: format_csv(Salary="{:,}".format),
    "thousands_points.csv": lambda: format_csv(
        ";",
        Salary=lambda number: swap_decimal_marks(f"{number:,}"),
        Rate=lambda number: swap_decimal_marks(str(number)),
    ),
    "thousands_spaces.csv": lambda: format_csv(
        Salary=lambda number: f"{number:,}".replace(",", "\u202f")
    ),
    "thousands_swiss.csv": lambda: format_csv(
        Salary=lambda number: f"CHF {number:,.2f}".replace(",", "'")
    ),
    "dollars.csv": lambda: format_csv(Salary="${:,.2f}".format),
    "euros.csv": lambda: format_csv(
        ";", Salary=lambda number: swap_decimal_marks(f"{number:,.2f}\xa0€")
    ),
    "percent.csv": lambda: format_csv(Rate="{}%".format),
    "k_suffix.csv": lambda: format_csv(Salary=lambda number: f"{number / 1000:g}K"),
    "exponents.csv": lambda: format_csv(Salary="{:.4E}".format),
    "parentheses.csv": lambda: format_csv(
        Rate=lambda number: f"({-number})" if number < 0 else str(number)
    ),
    "minus_signs.csv": lambda: format_csv(Rate=lambda number: str(number).replace("-", "−")),
    "day_first.csv": lambda: format_csv_with_dates("%d/%m/%Y"),
    "month_first.csv": lambda: format_csv_with_dates("%m/%d/%y"),
    "dotted_dates.csv": lambda: format_csv_with_dates("%d.%m.%Y"),
    "year_first.csv": lambda: format_csv_with_dates("%Y/%m/%d"),
    "month_names.csv": lambda: format_csv_with_dates("%d-%b-%y"),
    "long_dates.csv": lambda: format_csv_with_dates("%A, %B %d, %Y"),
    "sas_dates.csv": lambda: format_csv(
        Since=lambda date: f"{date:%d%b%Y}:00:00:00".upper(), missing_marker="."
    ),
    "timestamps.csv": lambda: format_csv_with_dates("%Y-%m-%dT23:59:59.5+02:00"),
    "clock_times.csv": lambda: format_csv_with_dates("%m/%d/%Y 1:05 PM"),
    "uppercase_booleans.csv": lambda: format_csv(Owner=lambda is_owner: str(is_owner).upper()),
    "german_booleans.csv": lambda: format_csv(
        Owner=lambda is_owner: "WAHR" if is_owner else "FALSCH"
    ),
    "mixed_booleans.csv": lambda: format_csv(Owner=lambda is_owner: "Yes" if is_owner else "false"),
    **{
        f"missing_marker_{index}.csv": lambda marker=marker: format_csv(missing_marker=marker)
        for index, marker in enumerate(["NA", "N/A", "null", "?", "-", "#N/A", "NaN", " "])
    },
    "workbook.xlsx": build_workbook,
    "titled.xlsx": lambda: build_workbook(title_rows=[["Loans"], []], has_cover_sheet=True),
    "error_cells.xlsx": lambda: build_workbook(missing_marker="#N/A"),
    "misnamed_workbook.csv": build_workbook,
    "table.parquet": lambda: build_frame().to_parquet(),
    "records.jsonl": format_json_lines,
    "gzipped.jsonl.gz": lambda: gzip.compress(format_json_lines().encode()),
    "array.json": lambda: "[\n" + ",\n".join(format_json_lines().splitlines()) + "\n]",
    "weka.arff": format_arff,
}


def save_file(directory, name, content):
    path = directory / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
