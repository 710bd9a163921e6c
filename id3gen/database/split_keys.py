"""SQL for the --group and --time columns, which decide how rows are split and are not inputs."""

from dataclasses import replace
from functools import partial

from id3gen.database.relation import Relation
from id3gen.database.sql_column import SqlColumn
from id3gen.database.type_inference import SqlTypeInferrer
from id3gen.emit.sql.literals import format_string
from id3gen.emit.sql.parsing_syntax import PARSING_SYNTAX
from id3gen.tables.split_keys import (
    SECONDS_PER_DAY,
    build_time_type_error,
    list_missing_group_texts,
)

_ISO_TIME_FIELDS = ((12, 3600, 14), (15, 60, 14), (18, 1, 17))
"""The 1-based index, the seconds per unit and the index of a colon, in `2024-01-31 23:59:59`."""
_OFFSET_LAYOUTS = (("", 2), ("[0-9][0-9]", 4), (":[0-9][0-9]", 5))
"""The pattern of the minutes in a UTC offset, and the offset's length without its sign."""
_HOUR_LAYOUTS = (("^[^:]*[Tt ]", -2, 2), ("^[^:]*[Tt ]", -1, 1), ("^[^:]*:", 1, 2))
"""The pattern before the hour, the hour's offset from the first colon, and its width."""


def read_group_column(inferrer: SqlTypeInferrer, from_sql: str, index: int) -> SqlColumn:
    """Return the column at `index` as text, with NULL for a missing value. No value is fetched."""
    relation, text_sql = inferrer.relation, f"TRIM({inferrer.build_text_sql(index)})"
    if relation.dialect.name == "sqlite":  # The hash function cannot take a binary id as text.
        value_sql = relation.format_column(index)
        text_sql = f"IIF(typeof({value_sql}) = 'blob', hex({value_sql}), {text_sql})"
    [distinct_count] = relation.session.fetch_row(
        f"SELECT COUNT(DISTINCT NULLIF(v, '')) FROM (SELECT {text_sql} AS v FROM {from_sql} t) s"
    )
    missing_texts = list_missing_group_texts(inferrer.format_detector.options, distinct_count)
    literals = ", ".join(format_string(relation.dialect, text) for text in missing_texts)
    group_sql = f"CASE WHEN {text_sql} NOT IN ({literals}) THEN {text_sql} END"
    return SqlColumn(relation.table.names[index], "text", group_sql)


def read_time_column(
    inferrer: SqlTypeInferrer, from_sql: str, index: int, requested_type: str | None
) -> SqlColumn:
    """Return the column at `index`, with dates as seconds since 1970-01-01."""
    name = inferrer.relation.table.names[index]
    column = inferrer.infer_columns(from_sql, {index: requested_type}, [name])[0][index]
    if column.data_type not in ("date", "number"):
        raise build_time_type_error(inferrer.build_raw_column(index), column.data_type)
    if column.data_type == "number":
        return column
    relation = inferrer.relation
    syntax = PARSING_SYNTAX[relation.dialect.name]
    # Every engine casts a timestamp to ISO text.
    text_sql = syntax.as_trimmed_text.format(x=relation.format_column(index))
    is_formatted = column.written_as and inferrer.storage_types[index] == "text"
    build_time_of_day = _build_formatted_time_of_day if is_formatted else _build_iso_time_of_day
    time_sql = _build_utc_time_of_day(relation, text_sql, build_time_of_day(relation, text_sql))
    return replace(column, sql=f"({column.sql} * {SECONDS_PER_DAY} + {time_sql})")


def _build_field(relation: Relation, text_sql: str, start: int | str, width: int = 2) -> str:
    """Return SQL for the number at the 1-based index `start` of the text."""
    digits_sql = f"SUBSTR({text_sql}, {start}, {width})"
    return f"({relation.dialect.conversions.as_number.format(x=digits_sql)})"


def _build_utc_time_of_day(relation: Relation, text_sql: str, local_sql: str) -> str:
    """Return the seconds `local_sql` in UTC if the text ends in an offset, as its date is."""
    build_field, arms = partial(_build_field, relation, text_sql), []
    length_sql = relation.session.engine.text_length.format(x=text_sql)
    for minutes_pattern, length in _OFFSET_LAYOUTS:
        offset_sql = f"{build_field(f'{length_sql} - {length - 1}')} * 3600"
        if minutes_pattern:
            offset_sql += f" + {build_field(f'{length_sql} - 1')} * 60"
        for sign in "+-":
            pattern = f":.*[{sign}][0-9][0-9]{minutes_pattern}$"
            test = relation.session.engine.build_match_sql(text_sql, pattern)
            arms.append(f"WHEN {test} THEN {sign}({offset_sql})")
    utc_sql = f"({local_sql} - CASE {' '.join(arms)} ELSE 0 END)"
    return f"{utc_sql} - {SECONDS_PER_DAY} * FLOOR({utc_sql} / {SECONDS_PER_DAY}e0)"


def _build_iso_time_of_day(relation: Relation, text_sql: str) -> str:
    return " + ".join(
        f"CASE WHEN SUBSTR({text_sql}, {colon_index}, 1) = ':' "
        f"THEN {_build_field(relation, text_sql, start)} * {unit_seconds} ELSE 0 END"
        for start, unit_seconds, colon_index in _ISO_TIME_FIELDS
    )


def _build_formatted_time_of_day(relation: Relation, text_sql: str) -> str:
    """Return SQL for the seconds since midnight in text such as `7/1/2023 9:30 PM`, or else 0."""
    engine = relation.session.engine
    colon_sql = engine.text_position.format(x=text_sql, substring="':'")

    def build_field(offset: int, width: int = 2) -> str:
        return _build_field(relation, text_sql, f"{colon_sql} + {offset}", width)

    def build_term(pattern: str, value_sql: str) -> str:
        return f"CASE WHEN {engine.build_match_sql(text_sql, pattern)} THEN {value_sql} ELSE 0 END"

    arms = []
    for prefix, offset, width in _HOUR_LAYOUTS:
        minute_pattern = f"{prefix}{'[0-9]' * width}:[0-9][0-9]"
        terms = [
            f"{build_field(offset, width)} * 3600",
            f"{build_field(offset + width + 1)} * 60",
            build_term(f"{minute_pattern}:[0-9][0-9]", build_field(offset + width + 4)),
            build_term(f"{minute_pattern}[0-9:.,]* ?[Pp][Mm]", "43200"),
            build_term(f"{prefix}12:[0-9:.,]* ?[AaPp][Mm]", "-43200"),
        ]
        test = engine.build_match_sql(text_sql, minute_pattern)
        arms.append(f"WHEN {test} THEN {' + '.join(terms)}")
    return f"CASE {' '.join(arms)} ELSE 0 END"
