"""Opening a file as a table: layout, encodings, corrupt files and limits."""

import io
import random
import zipfile
from pathlib import Path

import openpyxl
import pytest
from table_forms import FILE_VARIANTS, REFERENCE_CSV, build_workbook, join_lines, save_file

from id3gen.api.rule_files import MAX_FILE_BYTES
from id3gen.base.errors import Id3genError
from id3gen.rules.ruleset import MAX_RULES
from id3gen.tables import limits, workbook_reader
from id3gen.tables.encoding import detect_encoding
from id3gen.tables.options import ReadOptions
from id3gen.tables.table_reader import open_table
from id3gen.tables.training_reader import read_training_table


@pytest.fixture
def read_rows(tmp_path):
    """A function that saves `content` to a file and returns its header and rows."""

    def save_and_read(content, name="t.csv", **options):
        with open_table(save_file(tmp_path, name, content), ReadOptions(**options)) as table:
            columns = table.read_columns(range(len(table.names))).values()
            rows = zip(*(column.values.to_pylist() for column in columns), strict=True)
            return [list(table.names), *([cell or "" for cell in row] for row in rows)]

    return save_and_read


def build_workbook_from_rows(*rows, edit_sheet=lambda sheet: None):
    workbook, output = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        workbook.active.append(row)
    edit_sheet(workbook.active)
    workbook.save(output)
    return output.getvalue()


@pytest.mark.parametrize(
    ("line", "error_pattern", "options", "expected_last_row"),
    [
        ("7,8", "row 4, column 'c': .*--pad-rows", {"pad_rows": True}, ["7", "8", ""]),
        ("7,8,9,10", "row 4, column 4: '10'.*--skip-row 4", {"skip_row": ["4"]}, ["4", "5", "6"]),
        ("pending", "row 4, .*--skip-row 4", {"skip_row": ["4"]}, ["4", "5", "6"]),
        ("Total,7,9", "row 4, column 'a'.*--skip-row 4", {"skip_row": ["4"]}, ["4", "5", "6"]),
        ("Total,7,9", "row 4, .*--keep-last-row", {"keep_last_row": True}, ["Total", "7", "9"]),
    ],
)
def test_non_data_row_error_names_row_and_option(
    read_rows, line, error_pattern, options, expected_last_row
):
    content = join_lines("a,b,c", "1,2,3", "4,5,6", line)
    with pytest.raises(Id3genError, match=rf"t\.csv, {error_pattern}"):
        read_rows(content)
    assert read_rows(content, **options)[-1] == expected_last_row


def test_total_may_be_a_category(read_rows):
    assert len(read_rows(join_lines("loss,n", "total,1", "partial,2", "total,3"))) == 4


def test_rows_keep_their_order_and_numbers_across_blocks(read_rows):
    body = [f"{index},{'x' * 90}" + ("," if index % 1000 == 7 else "") for index in range(25_000)]
    assert [row[0] for row in read_rows(join_lines("a,b", "", *body))[1:]] == list(
        map(str, range(25_000))
    )
    with pytest.raises(Id3genError, match="row 25003, column 3"):
        read_rows(join_lines("a,b", "", *body, "1,2,3", "4,5"))


def test_rows_that_are_all_too_long_do_not_shift_the_columns(read_rows):
    with pytest.raises(Id3genError, match="row 2, column 4"):
        read_rows(join_lines("a,b,c", "r1,1,2,3", "r2,4,5,6"))


def test_unclosed_quote_is_rejected(read_rows):
    with pytest.raises(Id3genError, match="row 3: a quote"):
        read_rows(join_lines("a,b", "1,x", '2,"y', "3,z"))
    assert read_rows(join_lines("a,b", '1,5" disk', '2,"y\nz"'))[1:] == [
        ["1", '5" disk'],
        ["2", "y\nz"],
    ]


def test_single_column_distinguishes_missing_values_from_blank_lines(read_rows):
    assert read_rows(join_lines("a", "1", '""', "", '"x,y"')) == [["a"], ["1"], [""], ["x,y"]]


def test_duplicate_column_names_are_rejected_or_renamed(tmp_path):
    path = save_file(tmp_path, "t.csv", join_lines("x,x,x_2,y", "1,2,3,k"))
    with pytest.raises(Id3genError, match=r"columns 1 and 2 are both named 'x'.*--rename-dup"):
        read_training_table(path, "y", ReadOptions())
    table = read_training_table(path, "y", ReadOptions(rename_duplicates=True))
    assert [column.name for column in table.columns] == ["x", "x_3", "x_2"]


def test_header_row_option_overrides_detection(tmp_path):
    path = save_file(tmp_path, "t.csv", join_lines("By,Sales", "x,y", "1,k"))
    with pytest.raises(Id3genError, match="--header-row 2"):
        read_training_table(path, "y", ReadOptions())
    assert read_training_table(path, "y", ReadOptions(header_row=2)).classes == ("k",)


def test_separator_option_overrides_detection(read_rows):
    assert read_rows(join_lines("a:b", "1,5:2"), separator=":") == [["a", "b"], ["1,5", "2"]]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_late_non_ascii_character_is_decoded(read_rows, encoding):
    content = join_lines("a,b", *["1,x"] * 80_000, "2,café").encode(encoding)
    assert read_rows(content)[-1] == ["2", "café"]


@pytest.mark.parametrize("content", ["a", "é", "a" * 300_000 + "é", "~{x~} +AGE- é", "Độ ẩm"])
def test_utf8_is_never_misread(content):
    assert content.encode().decode(detect_encoding(content.encode())) == content


@pytest.mark.parametrize(
    "text",
    ["£30", "£100", "España", "à risque", "Köln", "São Paulo", "café", "habitação própria",
     "Genève", "Irène", "Umeå", "Tromsø", "età"],
)  # fmt: skip
@pytest.mark.parametrize("line_format", ["{},good", "0,{},good", "1;27;{};bad"])
def test_western_file_with_one_accented_cell_is_detected(read_rows, line_format, text):
    content = join_lines(line_format.format("name"), line_format.format(text))
    assert text in read_rows(content.encode("cp1252"))[1]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Москва"),
        ("cp1251", "Пловдив и София"),
        ("cp1253", "Θεσσαλονίκη και Αθήνα"),
        ("cp1254", "Ağustos ayında yağış"),
        ("cp1256", "القاهرة"),
        ("cp950", "臺北市高風險"),
        ("cp932", "東京"),
        ("cp949", "서울"),
        ("gb18030", "北京"),
    ],
)
def test_non_western_code_page_is_detected(read_rows, encoding, text):
    assert read_rows(join_lines("a,b", f"1,{text}", "2,London").encode(encoding))[1] == ["1", text]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1250", "Łódź"),
        ("cp1251", "Київ"),
        ("cp1255", "תל אביב וירושלים"),
        ("cp1257", "Klaipėda ir Šiaulių"),
        ("cp1258", "Đông"),
        ("cp874", "กรุงเทพมหานคร"),
    ],
)
def test_encoding_option_reads_undetected_code_page(read_rows, encoding, text):
    content = join_lines("a,b", f"1,{text}", "2,London").encode(encoding)
    assert read_rows(content)[1] != ["1", text]
    assert read_rows(content, encoding=encoding)[1] == ["1", text]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("cp1250", "Łódź"), ("cp1251", "Київ"), ("cp1255", "חיפה"), ("cp1257", "Klaipėda"),
     ("cp874", "กรุงเทพมหานคร")],
)  # fmt: skip
def test_summary_suggests_undetected_code_page(tmp_path, encoding, text):
    path = save_file(tmp_path, "t.csv", join_lines("a,y", f"{text},1", "Rome,0").encode(encoding))
    message = read_training_table(path, "y", ReadOptions()).messages[0]
    assert "is a guess" in message
    assert encoding in message.partition("--encoding")[2]


def test_control_character_is_a_valid_separator(read_rows):
    assert read_rows(join_lines("a\x01b", "1\x012"), separator="\x01") == [["a", "b"], ["1", "2"]]


def test_summary_names_non_utf8_encoding(tmp_path):
    def read_messages(content, **options):
        return read_training_table(
            save_file(tmp_path, "t.csv", content), "Class", ReadOptions(**options)
        ).messages

    assert read_messages(REFERENCE_CSV) == ()
    assert "1252" in read_messages(REFERENCE_CSV.encode("cp1252"))[0]
    assert "mac_roman" in read_messages(REFERENCE_CSV.encode("mac_roman"), encoding="mac_roman")[0]
    with pytest.raises(Id3genError, match=r"line 1: this is not utf-8.*--encoding"):
        read_messages(REFERENCE_CSV.encode("cp1252"), encoding="utf-8")
    with pytest.raises(Id3genError, match="'zip' is not a valid text encoding"):
        read_messages(REFERENCE_CSV, encoding="zip")


def test_sheet_is_selected_by_name_or_number(read_rows):
    content = build_workbook(has_cover_sheet=True)
    assert read_rows(content, sheet="1") == [["Quarterly report"]]
    assert read_rows(content, sheet="data") == read_rows(content)
    with pytest.raises(Id3genError, match="Did you mean 'Data'"):
        read_rows(content, sheet="Dta")


def test_vertically_merged_cell_applies_to_each_row(read_rows):
    content = build_workbook_from_rows(
        ["a", "b"], ["x", 1], [None, 2], edit_sheet=lambda sheet: sheet.merge_cells("A2:A3")
    )
    assert read_rows(content)[1:] == [["x", 1], ["x", 2]]


def test_totals_row_in_sheet_is_rejected(read_rows):
    with pytest.raises(Id3genError, match="row 4, column 'a': 'Total' looks like a totals row"):
        read_rows(build_workbook_from_rows(["a", "b"], [1, 1], [2, 2], ["Total", 3]))


@pytest.mark.parametrize(
    ("build_content", "error_pattern"),
    [
        (
            lambda: join_lines(",".join(f"c{index}" for index in range(limits.MAX_COLUMNS + 1))),
            "columns; the",
        ),
        (
            lambda: join_lines("x,y", "z" * (limits.MAX_CELL_CHARACTERS + 1) + ",k"),
            "characters; the",
        ),
        (lambda: "a" * 3 * limits.MAX_ROW_BYTES, "1 MB per row"),
        (
            lambda: join_lines("x,y", *["1,k"] * 300, "a" * 3 * limits.MAX_ROW_BYTES + ",k"),
            "1 MB per row",
        ),
        (
            lambda: join_lines(
                "x,y", *(f"1,k{index}" for index in [*range(limits.MAX_CLASSES + 1)] * 5)
            ),
            "classes; the",
        ),
        (
            lambda: build_workbook_from_rows(
                ["x", "y"], edit_sheet=lambda sheet: sheet.cell(10**6, 16_000, 1)
            ),
            "cells in one sheet",
        ),
        (lambda: "", "is empty"),
        (lambda: "x,y\n", "no rows"),
        (lambda: "x,y\n1,?\n", "no row has a class"),
        (lambda: '{"x": 1, "y": 2}\n{"x": \n', "line 2: invalid JSON"),
    ],
)
def test_invalid_table_is_rejected_with_reason(tmp_path, build_content, error_pattern):
    with pytest.raises(Id3genError, match=error_pattern):
        read_training_table(save_file(tmp_path, "t.csv", build_content()), "y", ReadOptions())


def test_decompressed_workbook_size_is_limited(read_rows, monkeypatch):
    monkeypatch.setattr(workbook_reader, "MAX_WORKBOOK_BYTES", 10**6)
    content = io.BytesIO(build_workbook())
    with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 10**6)
    with pytest.raises(Id3genError, match="bytes when decompressed"):
        read_rows(content.getvalue())


@pytest.mark.parametrize(
    "name",
    ["euros.csv", "quoted.csv", "day_first.csv", "utf16.txt", "gzipped.csv.gz",
     "workbook.xlsx", "table.parquet", "records.jsonl", "weka.arff"],
)  # fmt: skip
def test_corrupt_file_is_read_or_raises_id3gen_error(tmp_path, name):
    rng, content = (
        random.Random(name),
        save_file(tmp_path, name, FILE_VARIANTS[name]()).read_bytes(),
    )
    messages = []
    for _ in range(25):
        start = rng.randrange(len(content))
        replacement = rng.choice([b"", b'"', b"\n", b",", b";", b"\0", rng.randbytes(3)])
        stop = start + rng.choice([0, len(replacement), 40, len(content)])
        path = save_file(tmp_path, name, content[:start] + replacement + content[stop:])
        try:
            read_training_table(path, "Class", ReadOptions())
        except Id3genError as error:
            messages.append(str(error))
    assert messages
    assert all(name in message for message in messages)


def test_docs_state_the_limits():
    page = (Path(__file__).parents[2] / "docs" / "tables.md").read_text("utf-8")
    counts = [limits.MAX_COLUMNS, limits.MAX_CLASSES, limits.MAX_CATEGORIES, MAX_RULES]
    counts += [limits.MAX_CELL_CHARACTERS, limits.MAX_SHEET_CELLS]
    sizes = [limits.MAX_ROW_BYTES, MAX_FILE_BYTES]
    for expected_text in (
        *(f"| {count:,} |" for count in counts),
        *(f"| {size >> 20} MB" for size in sizes),
    ):
        assert expected_text in page
