"""Parse and format the TRAINED and BASELINE lines."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date

from id3gen.rules.columns import Column, from_day_number, to_day_number
from id3gen.rules.formatting import format_label, format_name, format_number, quote_text
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.training_record import Baseline, Distribution, OptionValue, TrainingRecord
from id3gen.rules.validation import find_distribution_error
from id3gen.rules.value_sets import Category
lazy from id3gen.rules.token_cursor import TokenCursor

_UNSPECIFIED_BASIS = "metrics"
_DAY_NUMBERS = range(int(to_day_number(date.min)), int(to_day_number(date.max)) + 1)


def format_training_record(record: TrainingRecord) -> str:
    """Return the part of a TRAINED line after the keyword."""
    clauses = [format_label(record.mode), f"rows {record.row_count}"]
    for name, digest in [("data sha256", record.data_hash), ("fingerprint", record.fingerprint)]:
        if digest:
            is_bare = digest.isascii() and digest.replace("-", "").isalnum()
            clauses.append(f"{name} {digest if is_bare else quote_text(digest)}")
    if record.options:
        clauses.append(f"options {format_option_value(dict(record.options))}")
    if record.metrics or record.metrics_basis:
        metrics = (f"{format_name(name)} {format_number(value)}" for name, value in record.metrics)
        basis = format_name(record.metrics_basis or _UNSPECIFIED_BASIS)
        clauses.append(f"{basis} {_format_list(metrics)}")
    return ", ".join(clauses)


def format_option_value(value: OptionValue) -> str:
    if isinstance(value, dict):
        return _format_list(
            f"{format_label(key)} = {format_option_value(item)}" for key, item in value.items()
        )
    if isinstance(value, list):
        return _format_list(map(format_option_value, value))
    return format_label(value)


def _format_list(items: Iterable[str]) -> str:
    return f"({', '.join(items)})"


def parse_training_record(cursor: TokenCursor) -> TrainingRecord:
    record = TrainingRecord(cursor.read_word("a training mode").text, 0, "", "")
    while cursor.accept(","):
        if cursor.accept("rows"):
            record = replace(record, row_count=cursor.read_integer())
        elif cursor.accept("data sha256"):
            record = replace(record, data_hash=cursor.read_word("a hash").text)
        elif cursor.accept("fingerprint"):
            record = replace(record, fingerprint=cursor.read_word("a fingerprint").text)
        elif cursor.accept("options"):
            record = replace(record, options=cursor.read_list(lambda: _parse_option(cursor)))
        elif cursor.matches("held-out") and not _has_list_ahead(cursor):
            basis = cursor.read_word("held-out").text
            metrics = (*record.metrics, _parse_metric(cursor))
            record = replace(record, metrics_basis=basis, metrics=metrics)
        else:
            basis = cursor.read_words("rows, data sha256, fingerprint, options or metrics").text
            record = replace(
                record,
                metrics_basis=None if basis == _UNSPECIFIED_BASIS else basis,
                metrics=cursor.read_list(lambda: _parse_metric(cursor)),
            )
    return record


def _has_list_ahead(cursor: TokenCursor) -> bool:
    lookahead = replace(cursor)
    lookahead.read_words("a name")
    return lookahead.matches("(")


def _parse_option(cursor: TokenCursor) -> tuple[str, OptionValue]:
    name = cursor.read_word("an option name").text
    cursor.expect("=")
    return name, _parse_option_value(cursor)


def _parse_option_value(cursor: TokenCursor) -> OptionValue:
    if not cursor.matches("("):
        return cursor.read_word("an option value").parse_label()
    if cursor.matches("=", offset=2):
        return dict(cursor.read_list(lambda: _parse_option(cursor)))
    return list(cursor.read_list(lambda: _parse_option_value(cursor)))


def _parse_metric(cursor: TokenCursor) -> tuple[str, float]:
    words = [cursor.read_word("a metric name").text]
    while cursor.index + 1 < len(cursor.tokens) and not (
        cursor.matches(",", offset=1) or cursor.matches(")", offset=1)
    ):
        words.append(cursor.read_word("a number").text)
    return " ".join(words), cursor.read_number()


def iter_baseline_lines(ruleset: RuleSet) -> Iterator[str]:
    """Yield the part of each BASELINE line after the keyword."""
    baseline = ruleset.baseline or Baseline()
    for keyword, distribution in [("SCORE", baseline.score), ("ACTION", baseline.actions)]:
        if distribution:
            yield f"{keyword}: {_format_distribution(distribution, None)}"
    for name, distribution in baseline.columns:
        clauses = _format_distribution(distribution, ruleset.column.get(name))
        yield f"COLUMN {format_name(name)}: {clauses}"


def _format_distribution(distribution: Distribution, column: Column | None) -> str:
    def format_cut(cut: float) -> str:
        is_date = column and column.data_type == "date" and cut % 1 == 0
        if is_date and int(cut) in _DAY_NUMBERS:
            return from_day_number(cut).isoformat()
        return format_number(cut)

    clauses = []
    if distribution.cuts:
        clauses.append(f"cuts {_format_list(map(format_cut, distribution.cuts))}")
    if distribution.categories:
        clauses.append(f"values {_format_list(map(format_label, distribution.categories))}")
    clauses.append(f"rows {_format_list(map(format_number, distribution.rows))}")
    if distribution.missing:
        clauses.append(f"missing {format_number(distribution.missing)}")
    return ", ".join(clauses)


def parse_distribution(cursor: TokenCursor) -> Distribution:
    """Parse a BASELINE line from its colon."""

    def read_cut() -> float:
        day_number = replace(cursor).read_word("a number or date").parse_day_number()
        if day_number is None:
            return cursor.read_number()
        cursor.index += 1
        return day_number

    def read_category() -> Category:
        literal = cursor.read_words("a category")
        is_boolean = literal.infer_data_type() == "boolean"
        return bool(literal.parse_label()) if is_boolean else literal.text

    cursor.expect(":")
    start = replace(cursor)
    cuts = cursor.read_list(read_cut) if cursor.accept("cuts") else ()
    categories = cursor.read_list(read_category) if cursor.accept("values") else ()
    cursor.accept(",")
    cursor.expect("rows")
    rows = cursor.read_list(cursor.read_number)
    missing = cursor.read_number() if cursor.accept(", missing") else 0.0
    distribution = Distribution(rows, cuts, categories, missing)
    if message := find_distribution_error(distribution):
        raise start.read_word("rows").create_error(message)
    return distribution
