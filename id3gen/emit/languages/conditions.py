"""Format a plan's tests as conditions on an encoded row."""

import math
from collections.abc import Iterable, Sequence

from id3gen.emit.code_layout import SOFT_BREAK
from id3gen.emit.languages.inputs import MISSING_CODE, InputField
from id3gen.emit.languages.language import ValueType
from id3gen.emit.languages.source_text import allocate_name, to_snake_case
from id3gen.emit.languages.writer import ProgramWriter
from id3gen.emit.predicates import build_predicate
from id3gen.rules.columns import Column, from_day_number
from id3gen.rules.plan import BranchTest
from id3gen.rules.value_sets import Categories, Ranges, Value, to_inclusive_bound

_MAX_COMPARED_CODES = 8
"""A larger set of categories is searched in a table."""
_MAX_COMPARED_CUTS = 32
"""A number set with more bounds is searched in a table. A single value has two."""
_MAX_NAMED_CODES = 2_000

type Disjunction = list[list[str]]
"""Alternatives, each of which is a conjunction of comparisons."""


def format_ordered_value(column: Column, value: Value) -> str:
    """Return a number or a date as the encoded row holds it."""
    if column.data_type == "date":
        return from_day_number(float(value)).isoformat().replace("-", "").lstrip("0")
    return repr(float(value))


class ConditionFormatter:
    def __init__(self, code: ProgramWriter, fields: Iterable[InputField]) -> None:
        self._code, self._language = code, code.language
        self._fields = {field.column.name: field for field in fields}
        self._code_names: dict[tuple[str, Value], str] = {}
        self._used_keys = set[str]()
        self._range_starts: dict[tuple[float, ...], int] = {}
        self._range_bounds: list[float] = []

    def format_tests(self, tests: Sequence[BranchTest]) -> str:
        """Return the conjunction of `tests`, which can wrap at its top-level operators."""
        disjunctions = [self._build_disjunction(test) for test in tests]
        if len(disjunctions) == 1 and len(disjunctions[0]) > 1:
            return _join_alternatives(disjunctions[0], SOFT_BREAK)
        conjuncts = (
            conjunct
            for items in disjunctions
            for conjunct in (items[0] if len(items) == 1 else [f"({_join_alternatives(items)})"])
        )
        return f" &&{SOFT_BREAK}".join(conjuncts)

    def format_field(self, field: InputField) -> str:
        if field.is_deferred:
            return self._code.format_call(f"get_{field.stem}_code", "row")
        return self._language.member.format("row", field.name)

    def format_missing_test(self, field: InputField) -> str:
        variable = self.format_field(field)
        if field.column.is_ordered:
            return self._language.is_nan.format(variable)
        return f"{variable} {self._language.equals} {self._name_missing_code()}"

    def _build_disjunction(self, test: BranchTest) -> Disjunction:
        field = self._fields[test.column]
        if isinstance(test.values, Categories):
            return self._compare_codes(field, test.values, test.reachable.missing)
        column, variable, language = field.column, self.format_field(field), self._language
        if tabulated_bounds := _list_tabulated_bounds(column, test.values):
            return self._search_ranges(field, tabulated_bounds, test)
        predicate = build_predicate(column, test)

        def compare(operator: str, value: Value) -> str:
            return f"{variable} {operator} {format_ordered_value(column, value)}"

        alternatives = [[compare(language.equals, value)] for value in predicate.included_values]
        for bounds, excluded_values in predicate.spans:
            conjuncts = [compare(*bound) for bound in bounds]
            if not bounds and predicate.matches_missing is False:
                conjuncts.append(f"!{self.format_missing_test(field)}")
            conjuncts += (compare(language.not_equals, value) for value in excluded_values)
            alternatives.append(conjuncts or ["true"])
        if predicate.matches_missing:
            alternatives.append([self.format_missing_test(field)])
        return alternatives or [["false"]]

    def _search_ranges(
        self, field: InputField, bounds: tuple[float, ...], test: BranchTest
    ) -> Disjunction:
        assert isinstance(test.values, Ranges)
        is_negated, missing_test = test.values.unbounded_below, self.format_missing_test(field)
        call = self._format_range_search(self.format_field(field), bounds)
        # The search returns false for NaN.
        if not test.reachable.missing or test.values.missing == is_negated:
            return [["!" * is_negated + call]]
        return [[f"!{missing_test}", f"!{call}"]] if is_negated else [[missing_test], [call]]

    def _compare_codes(
        self, field: InputField, values: Categories, can_be_missing: bool
    ) -> Disjunction:
        variable, language = self.format_field(field), self._language
        members = sorted(values.members, key=field.codes.__getitem__)
        lists_missing = can_be_missing and values.missing != values.negated
        if len(members) > _MAX_COMPARED_CODES:
            codes = {*[MISSING_CODE] * lists_missing, *(field.codes[item] for item in members)}
            # Each run of consecutive codes is one range.
            bounds = tuple(sorted(codes ^ {code + 1 for code in codes}))
            call = self._format_range_search(language.to_double.format(variable), bounds)
            return [["!" * values.negated + call]]
        names = [self._name_code(field, member) for member in members]
        names += [self._name_missing_code()] if lists_missing else []
        if values.negated:
            return [[f"{variable} {language.not_equals} {name}" for name in names] or ["true"]]
        return [[f"{variable} {language.equals} {name}"] for name in names] or [["false"]]

    def _name_missing_code(self) -> str:
        return self._language.name_constant("missing_code")

    def _name_code(self, field: InputField, value: Value) -> str:
        if field.column.data_type == "boolean":
            return self._language.name_constant(f"{str(value).lower()}_code")
        key, number = (field.stem, value), field.codes[value]
        if key not in self._code_names and len(self._code_names) < _MAX_NAMED_CODES:
            stem = f"code_{field.stem}_{to_snake_case(str(value)) or number}"
            name = allocate_name(stem, self._used_keys)
            self._code_names[key] = self._code.add_constant(name, number)
        return self._code_names.get(key) or str(number)

    def _format_range_search(self, number: str, bounds: tuple[float, ...]) -> str:
        if bounds not in self._range_starts:
            self._range_starts[bounds] = len(self._range_bounds)
            self._range_bounds += bounds
        start = self._range_starts[bounds]
        return self._code.format_call("is_in_ranges", number, start, start + len(bounds))

    def define_range_search(self) -> None:
        """Define `is_in_ranges`, if a formatted condition calls it."""
        if not self._range_bounds:
            return
        code = self._code
        comment = "Each large set of numbers or codes: in turn, lowest inside and lowest above."
        table = code.add_numbers("range_bounds", "double", self._range_bounds, comment)
        comment = (
            f"Returns whether value reaches an odd number of {table} from start to before stop."
        )
        parameters: dict[str, ValueType] = {"value": "double", "start": "int", "stop": "int"}
        with code.define("is_in_ranges", parameters, "bool", comment, is_first=True):
            code.declare("int", "first", "start")
            with code.open_while("start < stop"):
                code.declare("int", "middle", "(start + stop) >> 1")
                code.write_if(f"{table}[middle] <= value", "start = middle + 1")
                with code.open_if("", is_else=True):
                    code.write("stop = middle")
            code.declare("int", "parity", "(start - first) % 2")
            code.write(f"return parity {self._language.equals} 1")


def _list_tabulated_bounds(column: Column, values: Ranges) -> tuple[float, ...]:
    """Return the lowest number above each cut, or nothing if `values` are compared directly."""
    if len(values.cuts) <= _MAX_COMPARED_CUTS:
        return ()
    cuts = (values.clamp_to_calendar() if column.data_type == "date" else values).cuts
    numbers = ((float(format_ordered_value(column, value)), is_above) for value, is_above in cuts)
    bounds = tuple(map(to_inclusive_bound, numbers))
    return bounds if math.isfinite(bounds[-1]) else ()


def _join_alternatives(alternatives: Disjunction, space: str = " ") -> str:
    return f" ||{space}".join(
        items[0] if len(items) == 1 else f"({' && '.join(items)})" for items in alternatives
    )
