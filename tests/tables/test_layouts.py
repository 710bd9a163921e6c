"""Dialects, header rows and footers: each layout reads back as the table that was written."""

import csv
import io
import random

import openpyxl
import pytest
from table_forms import join_lines, save_file

from id3gen.base.errors import Id3genError
from id3gen.tables import csv_rewriting
from id3gen.tables.csv_dialect import CsvDialect
from id3gen.tables.options import ReadOptions
from id3gen.tables.table_reader import open_table
from id3gen.tables.training_reader import read_training_table

WORDS = ["own", "rent", "cook, head", 'pipe 3"', "O'Brien", "C:\\data", "a;b", "Köln", "two\nlines"]
FOOTERS = [
    ["Source: loan system"],
    ["", "Source: loan system", "Exported by the risk team", "30 rows"],
    ["(30 rows)"],
    ["```"],
    ["* provisional figures", "", "Copyright 2024"],
    ["", "# end of export"],
]
LOANS = [f"{20 + index},{('own', 'rent')[index % 2]},{'bad' if index < 6 else 'good'}"
         for index in range(16)]  # fmt: skip
LOAN_ROWS = [line.split(",") for line in LOANS]


@pytest.fixture
def read_table(tmp_path):
    """A function that saves `content`, and returns its header and rows, and its summary."""

    def save_and_read(content, **options):
        with open_table(save_file(tmp_path, "t.csv", content), ReadOptions(**options)) as table:
            columns = table.read_columns(range(len(table.names))).values()
            rows = zip(*(column.values.to_pylist() for column in columns), strict=True)
            cells = [["" if cell is None else str(cell) for cell in row] for row in rows]
            return [list(table.names), *cells], " ".join(table.messages.values())

    return save_and_read


def generate_table(rng):
    """Return a header and rows that have text and numbers, missing values and duplicates."""
    kinds = rng.sample(["number", "text", *rng.choices(["number", "text"], k=3)], 5)
    kinds = kinds if rng.random() < 0.5 else ["number", "text"]

    def generate_cell(kind):
        if rng.random() < 0.05:
            return ""
        return str(rng.randrange(-50, 5000) / 4) if kind == "number" else rng.choice(WORDS)

    rows = [
        [*map(generate_cell, kinds), rng.choice(["good", "bad"])]
        for _ in range(rng.choice([30, 60, 250]))
    ]
    header = [f"{kind}_{letter}" for kind, letter in zip(kinds, "abcde", strict=False)]
    return [*header, "y"], [*rows, rows[0]]


def write_csv(rows, **dialect):
    output = io.StringIO()
    csv.writer(output, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return output.getvalue()


def write_workbook(rows):
    workbook, output = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        workbook.active.append([cell or None for cell in row])
    workbook.save(output)
    return output.getvalue()


def write_aligned(rows):
    cells_by_row = (
        [write_csv([[cell]], quoting=csv.QUOTE_ALL)[:-1] for cell in row] for row in rows
    )
    return join_lines(*(" " + "  ".join(cell.ljust(9) for cell in row) for row in cells_by_row))


ESCAPES = {"doublequote": False, "escapechar": "\\"}
WRITERS = {
    "commas": write_csv,
    "tabs": lambda rows: write_csv(rows, delimiter="\t", lineterminator="\r\n"),
    "spaces": lambda rows: write_csv(rows, delimiter=" "),
    "aligned": write_aligned,
    "single quotes": lambda rows: write_csv(rows, quotechar="'"),
    "all single quotes": lambda rows: write_csv(rows, quotechar="'", quoting=csv.QUOTE_ALL),
    "escapes": lambda rows: write_csv(rows, quoting=csv.QUOTE_ALL, **ESCAPES),
    "escaped single quotes": lambda rows: write_csv(
        rows, delimiter=";", quotechar="'", quoting=csv.QUOTE_ALL, **ESCAPES
    ),
    "escaped spaces": lambda rows: write_csv(rows, delimiter=" ", quoting=csv.QUOTE_ALL, **ESCAPES),
    "workbook": write_workbook,
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("writer_name", WRITERS)
def test_random_table_reads_back_in_each_layout(read_table, writer_name, seed):
    rng, write_rows = random.Random(f"{writer_name} {seed}"), WRITERS[writer_name]
    header, rows = generate_table(rng)
    expected = [header, *rows]
    assert read_table(write_rows(expected))[0] == expected

    generated_names = [f"column_{index + 1}" for index in range(len(header))]
    assert read_table(write_rows(rows), no_header=True)[0] == [generated_names, *rows]
    assert read_table(write_rows(rows), names=header)[0] == expected
    if all(rows[0]):
        with pytest.raises(Id3genError, match="--no-header"):
            read_table(write_rows(rows))

    groups = ["Applicant", *[""] * (len(header) - 2), "Outcome"]
    actual, summary = read_table(write_rows([groups, *expected]))
    assert actual == expected
    assert "Skipped row 1 " in summary

    units = ["EUR" if name.startswith("number") else "" for name in header]
    actual, summary = read_table(write_rows([header, units, *rows]))
    assert actual == expected
    assert "Skipped row 2 " in summary

    footer = rng.choice(FOOTERS)
    actual, summary = read_table(
        write_rows([*expected, *([note] if note else [] for note in footer)])
    )
    assert actual == expected
    assert f"{len(expected) + len(footer)} as a footer" in summary

    if writer_name != "workbook":
        named_rows = [[str(number), *row] for number, row in enumerate(rows, 1)]
        assert read_table(write_rows([header, *named_rows]))[0] == [
            ["row_id", *header],
            *named_rows,
        ]


@pytest.mark.parametrize(
    "lines",
    [
        ["job title", "head cook", "bus driver", "head cook"],
        ["start date", "31 Jan 2024", "12 Feb 2024", "14 Feb 2024"],
        ["when", "2024-01-31 10:00", "2024-02-01 11:30"],
        ["Loan Amount", "30 €", "45 €", "50 €"],
        ["code,y", "'0123,a", "'0456,b", "'0789,a"],
        ["name,y", "O'Brien,a", "D'Arcy,b", "'x',a"],
        ["path,y", '"C:\\data\\",a', "\\\\host\\,b", '"x, y",a'],
        ["0,1,2", "5,3,1", "4,4,0", "7,1,1", "2,2,0"],
        ["store,2019,2020", "a,3,1", "b,4,0", "c,1,1", "d,2,0"],
        ["12,24,60,y", "1,2,3,a", "4,4,4,b", "7,1,1,a", "2,2,0,b"],
        ["store,1990,2000,2010", "a,3,1,5", "b,4,0,6", "c,1,1,7", "d,2,0,8"],
        ["visits,2-9,10-19,20+", "weekly,43,16,3", "monthly,6,11,10", "never,9,18,16"],
        ["team,1st,2nd,3rd", "a,3,1,5", "b,4,0,6", "c,1,1,7", "d,2,0,8"],
        ["cap,stem,y", "c,d,s", "c,,", "c,d,t", "s,t,s", "t,d,s"],
        ["x,y", "a,y", "b,n", "a,y", "b,n", "a,n"],
        ["name,age,y", "Bob,unknown,", "Al,3,", "Cy,4,", "Di,5,"],
        ["age,home,y", "unknown,own,bad", *LOANS],
        ["fee,y", *["exempt,a"] * 3, *(f"{number},b" for number in range(30))],
        ["name,age,y", "Al,3,a", "Cy,4,b", "Di,5,a", "John Smith,,"],
        ["name,age,y", "Al,3,a", "Cy,4,b", "Di,5,a", "", "John Smith,,"],
        ["age,home,y", *LOANS, "", "50,,"],
        ["subject,n,y", "Re: loan,3,a", "Hello,4,b", "Hi,5,a", "Fwd: loan,,"],
        ["age,home,y", *LOANS, ",own,"],
    ],
)
def test_ordinary_file_keeps_every_row_and_cell(read_table, lines):
    assert read_table(join_lines(*lines))[0] == list(csv.reader(filter(None, lines)))


@pytest.mark.parametrize("last_line", ["49", "49,re", "rent", '"Source: open\n50,own,good'])
def test_truncated_last_row_is_not_a_footer(read_table, last_line):
    with pytest.raises(Id3genError, match="row 18"):
        read_table(join_lines("age,home,y", *LOANS, last_line))


def test_keep_last_row_keeps_a_footer(read_table):
    content = join_lines("age,home,y", *LOANS, "Source: bank,,")
    assert read_table(content)[0][1:] == LOAN_ROWS
    assert read_table(content, keep_last_row=True)[0][-1] == ["Source: bank", "", ""]


def test_footer_of_a_file_with_several_batches(read_table):
    rows = [f"{index},{'x' * 90},good" for index in range(45_000)]
    actual, summary = read_table(join_lines("n,text,y", *rows, "", "Source: bank", "45000 rows"))
    assert len(actual) == 45_001
    assert "rows 45003 and 45004 as a footer" in summary


def test_escaped_quote_is_detected_late_in_a_file(read_table):
    rows = [f'{index},"{"x" * 90}"' for index in range(25_000)]
    actual, _ = read_table(join_lines("n,item", *rows, '1,"3\\" pipe"', '2,"C:\\data"'))
    assert actual[-2:] == [["1", '3" pipe'], ["2", "C:\\data"]]


def test_quote_and_escape_options_override_detection(read_table):
    content = join_lines("a,b", '\'x y\',"z\\""', "'v w',u")
    assert read_table(content, quote="single")[0][2] == ["v w", "u"]
    assert read_table(content, quote="double")[0][1] == ["'x y'", 'z"']
    assert read_table("a,b\n1,x\\\\y\n", escape="backslash")[0][1] == ["1", "x\\y"]
    assert read_table("a b\nx  y\n", separator="space")[0][1] == ["x", "y"]


@pytest.mark.parametrize(
    ("lines", "expected_last_row"),
    [
        (["rate home y", "1,5 own bad", "2,5 rent good"], ["2,5", "rent", "good"]),
        (["a  b\tc", '18.0   8\t"ford torino"', '9.0    4\t"fiat"'], ["9.0", "4", "fiat"]),
        (["Loan report", "", "age home y", "20 own bad", "31 rent good"], ["31", "rent", "good"]),
        (["outlook wind play", "sunny weak no", "rain weak yes"], ["rain", "weak", "yes"]),
    ],
)
def test_spaces_are_detected_beside_other_separators(read_table, lines, expected_last_row):
    assert read_table(join_lines(*lines))[0][-1] == expected_last_row


@pytest.mark.parametrize("title_lines", [[], ["Loan report", ""]])
def test_aligned_cell_may_be_blank_or_contain_spaces(read_table, title_lines):
    rows = [["age", "city", "debt", "y"], ["20", "New York", "1.5", "bad"], ["31", "", "12", "bad"]]
    rows += [["", "Köln", "", "good"], *[["42", "Bonn", "100", "good"]] * 300, rows[1]]
    lines = ["{:>3}  {:<9} {:>5} {}".format(*row) for row in rows]
    assert read_table(join_lines(*title_lines, *lines))[0] == rows
    with pytest.raises(Id3genError, match="the row ends after 3 of 4 cells"):
        read_table(join_lines(*lines, " 50" + " " * 16 + "7"))
    late_lines = [*lines, *lines[-2:] * 1000, "  7  Stratford-on-Avon   3 good"]
    assert read_table(join_lines(*late_lines))[0][-1] == ["7", "Stratford-on-Avon", "3", "good"]


def test_late_double_space_is_an_empty_cell_or_padding(read_table):
    lines = ["age home y", *["20 own bad", "40 rent good"] * 150, "21  bad", " 22  own  bad"]
    assert read_table(join_lines(*lines))[0][-2:] == [["21", "", "bad"], ["22", "own", "bad"]]


def test_sentence_after_a_column_of_words_starts_a_footer(read_table):
    lines = ["home,y", *["own,bad", "rent,good"] * 5, "Prepared by the risk team", "Confidential"]
    actual, summary = read_table(join_lines(*lines))
    assert len(actual) == 11
    assert "rows 12 and 13 as a footer" in summary


@pytest.mark.parametrize("underline", ["----,-", "====,====", "----+----", ":---,---:"])
def test_underline_is_not_a_data_row(read_table, underline):
    lines = ["home,y", "own,bad", "rent,good", "own,good"]
    assert read_table(join_lines(lines[0], underline, *lines[1:]))[0] == list(csv.reader(lines))


def test_footer_after_a_repeated_underline(read_table):
    lines = ["age home y", "-----", *(line.replace(",", " ") for line in LOANS), "-----"]
    assert read_table(join_lines(*lines, "Provisional", "figures"))[0][1:] == LOAN_ROWS


def test_header_in_double_quotes_above_values_in_single_quotes(read_table):
    content = join_lines('"status","age"', "'no checking',30", "none,41", "'<0',25")
    assert read_table(content)[0][:2] == [["status", "age"], ["no checking", "30"]]


@pytest.mark.parametrize(
    ("header_lines", "expected_names"),
    [
        (["Applicant,Applicant,Outcome", "age,home,y"], ["age", "home", "y"]),
        ([",X1,Y", "age,home,y"], ["age", "home", "y"]),
        (["Applicant,,y", "age,home,"], ["age", "home", "y"]),
        (["Old,,New", "value,home,value"], ["Old value", "home", "New value"]),
        (["age,home,y", "How old?,Which home?,Repaid?", "Q1,Q2,Q3"], ["age", "home", "y"]),
        (["age,home,y", "c,d,d", ",,class"], ["age", "home", "y"]),
        (["age,home,y", "continuous,own rent,good bad", "meta"], ["age", "home", "y"]),
        (["age,home,y", "c,d,d", ",,"], ["age", "home", "y"]),
        (["Loans", "", "age,home,y", "(years),,"], ["age", "home", "y"]),
    ],
)
def test_column_names_from_several_header_rows(read_table, header_lines, expected_names):
    assert read_table(join_lines(*header_lines, *LOANS))[0] == [expected_names, *LOAN_ROWS]


def test_header_row_option_makes_the_next_row_data(read_table):
    content = join_lines("age,home,y", "years,,", *LOANS)
    assert read_table(content, header_row=1)[0][1] == ["years", "", ""]


def test_summary_names_repeated_header_rows(read_table):
    actual, summary = read_table(join_lines("age,home,y", *LOANS[:8], "age,home,y", *LOANS[8:]))
    assert actual[1:] == LOAN_ROWS
    assert summary == "Skipped row 10 as a repeated header."


@pytest.mark.parametrize(
    "lines",
    [
        [*LOANS, LOANS[0]],
        ["1,a,bad"] * 20 + ["9,b,good"] * 20,
        ["a,bad"] * 20 + ["b,good"] * 20,
        ["rare,bad", "a,good", "a,bad", "rare,bad", "a,good", "a,good"],
        ["5.1,3.5,0", "4.9,3.0,1", "5.1,3.5,0", "4.7,3.2,1"],
        ["a,1990,2004", "b,1971,1999", "c,1985,2011", "d,1962,1980"],
        ["1,2", "5,3", "1,2", "7,1", "4,4"],
    ],
)
def test_rows_that_equal_a_first_data_row_are_never_dropped(read_table, lines):
    with pytest.raises(Id3genError, match="--no-header"):
        read_table(join_lines(*lines))
    assert read_table(join_lines(*lines), no_header=True)[0][1:] == list(csv.reader(lines))


def test_no_header_keeps_a_sparse_first_row_and_skips_a_comment(read_table):
    actual, summary = read_table(join_lines("# loans, 2024", "19,,", *LOANS), no_header=True)
    assert actual[1:] == [["19", "", ""], *LOAN_ROWS]
    assert "Skipped row 1 " in summary


def test_no_header_skips_a_first_line_of_dimensions(read_table):
    lines = [f"{line},1,2" for line in LOANS]
    actual, summary = read_table(join_lines("16,4", *lines), no_header=True)
    assert actual[1:] == list(csv.reader(lines))
    assert "Skipped row 1 " in summary


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "dialect",
    [
        CsvDialect(" ", merges_spaces=True),
        CsvDialect(" ", "'", has_escapes=True, merges_spaces=True),
        CsvDialect(",", has_escapes=True),
    ],
)
def test_rewritten_text_has_the_same_rows_at_any_chunk_size(monkeypatch, dialect, seed):
    rng, quote = random.Random(seed), dialect.quote
    values_by_cell = {cell: cell for cell in ("a", "é", "1.5", f"3{quote}", "C:\\data")} | {
        quote + value.replace(quote, quote * 2) + quote: value
        for value in ("", "x  y", "x\ty", " x\n y ", f"x{quote}  y")
    }
    if dialect.has_escapes:
        values_by_cell |= {
            f"x\\{dialect.separator}y": f"x{dialect.separator}y",
            "\\\\": "\\",
            f"{quote}x\\{quote}  y{quote}": f"x{quote}  y",
        }
    gaps = [" ", "   ", "\t", " \t "] if dialect.merges_spaces else [","]
    paddings = ["", *gaps] if dialect.merges_spaces else [""]
    rows = [rng.choices(list(values_by_cell), k=3) for _ in range(40)]
    text = "".join(
        rng.choice(paddings)
        + rng.choice(gaps).join(row)
        + rng.choice(paddings)
        + rng.choice(["\n", "\r\n", "\r"])
        for row in rows
    )
    monkeypatch.setattr(csv_rewriting, "CHUNK_BYTES", rng.randrange(1, 60))
    output = io.BytesIO()
    csv_rewriting.rewrite_for_arrow(io.BytesIO(text.encode()), output, dialect)
    actual = csv.reader(
        io.StringIO(output.getvalue().decode(), newline=""),
        delimiter=dialect.separator,
        quotechar=quote,
        escapechar="\\" if dialect.has_escapes else None,
    )
    assert list(actual) == [[values_by_cell[cell] for cell in row] for row in rows]


def test_names_option(read_table):
    expected = [["age", "home", "y"], *LOAN_ROWS]
    assert read_table(join_lines(*LOANS), names=["age,home,y"])[0] == expected
    assert read_table(join_lines("age,home,y", *LOANS), names=["age,home,y"])[0] == expected
    assert (
        read_table(join_lines("a,b,c", *LOANS), names=["age,home,y"], header_row=1)[0] == expected
    )
    with pytest.raises(Id3genError, match=r"--names has 2 names, but .* has 3 columns"):
        read_table(join_lines(*LOANS), names=["age,y"])


def test_extra_cell_in_every_row_needs_evidence_of_row_names(read_table):
    content = join_lines("id,amount,y", "1,1,234,bad", "2,5,678,good", "3,2,500,good")
    with pytest.raises(Id3genError, match=r"one more cell than the header.*--row-names"):
        read_table(content)
    assert read_table(content, row_names=True)[0][0] == ["row_id", "id", "amount", "y"]


def test_row_names_are_not_an_input(tmp_path):
    lines = [f'"{index * index + 3}",{line}' for index, line in enumerate(LOANS)]
    path = save_file(tmp_path, "t.csv", join_lines('"age","home","y"', *lines))
    assert read_training_table(path, "y", ReadOptions()).columns[0].identifier_kind


@pytest.mark.parametrize(
    "lines",
    [
        ["age,home,y", *LOANS, "40,own,good,ann@example.org"],
        ["ann@example.org,bad", "bob@example.org,good"],
        [f"user{index}@example.org,{line}" for index, line in enumerate(LOANS)],
    ],
)
def test_layout_error_quotes_no_identifier(tmp_path, lines):
    with pytest.raises(Id3genError) as raised:
        read_training_table(save_file(tmp_path, "t.csv", join_lines(*lines)), "y", ReadOptions())
    assert "@" not in str(raised.value)


FUZZ_TOKENS = [
    *",,,;\t|  \"\"''\\\n\n\n\r#\0\ufeff", "\r\n", "1", "2.5", "a", "y", "é", "Total", "sep=", "NA",
    "Source: x", "3 rows", "nan", "1,a,b\n", "x,y,z\n", "\x1a", "\u2028",
]  # fmt: skip
FUZZ_OPTIONS = [
    *[{}] * 6, {"no_header": True}, {"names": ["a,b,y"]}, {"names": ["y"]}, {"names": [",,"]},
    {"row_names": True}, {"pad_rows": True}, {"header_row": 2}, {"skip_row": [1]},
    {"skip_row": [2, 3]}, {"separator": "space"}, {"separator": "'"}, {"separator": "\\"},
    {"quote": "single"}, {"escape": "backslash"}, {"keep_last_row": True},
]  # fmt: skip


@pytest.mark.parametrize("seed", range(4))
def test_any_text_gives_a_table_or_an_id3gen_error(read_table, seed):
    rng, table_count = random.Random(seed), 0
    for _ in range(250):
        content = "".join(rng.choices(FUZZ_TOKENS, k=rng.randrange(30)))
        if rng.random() < 0.5:
            text = join_lines("age,home,y", *LOANS[:8]).replace(",", rng.choice(",, \t"))
            start = rng.choice([0, len(text), rng.randrange(len(text))])
            content = text[:start] + content[: rng.randrange(12)] + text[start:]
        try:
            rows, _ = read_table(content, **rng.choice(FUZZ_OPTIONS) | rng.choice(FUZZ_OPTIONS))
        except Id3genError:
            continue
        table_count += 1
        assert len(set(map(len, rows))) == 1
    assert table_count > 50
