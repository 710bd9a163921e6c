"""Constants, expressions and predicates as PMML elements."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from xml.etree.ElementTree import Element
from xml.sax.saxutils import unescape

from id3gen.emit.standards.expressions import (
    Call,
    Constant,
    Expression,
    Field,
    Pattern,
    build_membership,
    call,
    join_operands,
)
from id3gen.emit.standards.input_readers import accepts_text
from id3gen.emit.standards.xml_document import create_element
from id3gen.rules.columns import Column, normalize_number

PARAMETER = Field("value")
DATA_TYPES = {"number": "double", "text": "string", "boolean": "boolean", "date": "double"}
"""A date is the number YYYYMMDD, because PMML4S reads a value of the type `date` as missing."""
_CONSTANT_TYPES = {str: "string", bool: "boolean"}
_ISO_DATE_PATTERN = Pattern(
    "^(?!0000)([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)"
    "|(0[13578]|1[02])-31)|"
    "([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)$"
)
_SERIALIZED_CONSTANT_PATTERN = re.compile(
    r'(<Constant dataType="\w+")(?: />|>(?!&#13;)([^<]*)</Constant>)'
)
# A CDATA section can hold neither a carriage return nor `]]>`.
_CDATA_BOUNDARY_PATTERN = re.compile(r"(\r)|(?<=\]\])(?=>)")
# An Array has no escape for a backslash, and evaluators differ on its whitespace.
_ARRAY_ITEM_PATTERN = re.compile(r'[^\s"\\]+( [^\s"\\]+)*')


def is_string_field(column: Column) -> bool:
    return accepts_text(column) or column.data_type == "date"


def wrap_constants_in_cdata(document: str) -> str:
    """PMML4S reads only the last chunk of a Constant's text. A parser splits no CDATA section."""
    return _SERIALIZED_CONSTANT_PATTERN.sub(
        lambda match: f"{match[1]}><![CDATA[{unescape(match[2] or '')}]]></Constant>", document
    )


def format_constant(value: Constant) -> str:
    if isinstance(value, date):
        return str(value.year * 10_000 + value.month * 100 + value.day)
    if isinstance(value, bool):
        return str(value).lower()
    return str(normalize_number(value) if isinstance(value, float) else value)


def get_type_attributes(data_type: str) -> dict[str, str]:
    optype = "continuous" if data_type == "double" else "categorical"
    return {"optype": optype, "dataType": data_type}


def create_function(name: str, parameter_type: str, data_type: str, body: Element) -> Element:
    """Define a function of one parameter, to which `body` refers as `PARAMETER`."""
    attributes = get_type_attributes(parameter_type)
    parameter = create_element("ParameterField", name=PARAMETER.name, **attributes)
    return create_element(
        "DefineFunction", [parameter, body], name=name, **get_type_attributes(data_type)
    )


def iter_cast_functions(model: Element, fields: Sequence[Element]) -> Iterator[Element]:
    """Yield the functions that `model` and `fields` call to convert text."""
    names = {item.get("function") for root in (model, *fields) for item in root.iter("Apply")}
    if not names.isdisjoint(["toNumber", "toDate"]):
        yield create_function("toNumber", "string", "double", convert_expression(PARAMETER))
    if "toDate" in names:
        is_valid = call("matches", PARAMETER, _ISO_DATE_PATTERN)
        number = call("toNumber", call("replace", PARAMETER, "-", ""))
        body = convert_expression(call("if", is_valid, number, call("reject", PARAMETER)))
        yield create_function("toDate", "string", "double", body)


def convert_expression(expression: Expression) -> Element:
    match expression:
        case Field(name):
            return create_element("FieldRef", field=name)
        case Pattern(text):
            # PCRE's `$` also matches before a final line break.
            text = re.sub(r"\$(?=\||\Z)", r"\\z", text)
            escapes = (c if c.isprintable() else f"\\x{{{ord(c):X}}}" for c in text)
            return convert_expression("".join(escapes))
        case Call("missingOr" | "presentAnd" as function, (field, test)):
            return convert_expression(
                call("if", call("isMissing", field), function == "missingOr", test)
            )
        case Call("reject", (text,)):
            return convert_expression(call("toNumber", call("concat", "invalid: ", text)))
        case Call("if", (condition, result, None)):
            return convert_expression(call("if", condition, result))
        case Call(function, arguments):
            return create_element("Apply", map(convert_expression, arguments), function=function)
        case None:
            return create_element("Constant", missing="true")
        case str() if len(parts := [*filter(None, _CDATA_BOUNDARY_PATTERN.split(expression))]) > 1:
            return convert_expression(call("concat", *parts))
    data_type = _CONSTANT_TYPES.get(type(expression), "double")
    return create_element("Constant", format_constant(expression), dataType=data_type)


def convert_predicate(test: Expression) -> Element:
    """Convert a result of `build_present_test`, or a combination of those and `isMissing`."""
    match test:
        case Call("and" | "or" as operator, operands):
            children = map(convert_predicate, operands)
            return create_element("CompoundPredicate", children, booleanOperator=operator)
        case Call("isIn" | "isNotIn" as operator, (Field(name) as field, *members)):
            constants = [item for item in members if not isinstance(item, Field | Pattern | Call)]
            if all(isinstance(c, str) and _ARRAY_ITEM_PATTERN.fullmatch(c) for c in constants):
                items = " ".join(f'"{constant}"' for constant in constants)
                array = create_element("Array", items, type="string")
                return create_element(
                    "SimpleSetPredicate", [array], field=name, booleanOperator=operator
                )
            negated = operator == "isNotIn"
            tests = [build_membership(field, [constant], negated) for constant in constants]
            return convert_predicate(join_operands("and" if negated else "or", tests))
        case Call(operator, (Field(name),)):
            return create_element("SimplePredicate", field=name, operator=operator)
        case Call(operator, (Field(name), str() | float() | int() | date() as constant)):
            value = format_constant(constant)
            return create_element("SimplePredicate", field=name, operator=operator, value=value)
    assert isinstance(test, bool), test
    return create_element(str(test))


def create_value_map(values: Mapping[str, Constant], data_type: str, default: Constant) -> Element:
    """Return the expression that maps `PARAMETER` by `values`, and any other key to `default`."""
    rows = [
        create_element(
            "row", [create_element("key", text), create_element("value", format_constant(value))]
        )
        for text, value in values.items()
        if value is not None
    ]
    default_text = None if default is None else format_constant(default)
    return create_element(
        "MapValues",
        [
            create_element("FieldColumnPair", field=PARAMETER.name, column="key"),
            create_element("InlineTable", rows),
        ],
        outputColumn="value",
        dataType=data_type,
        defaultValue=default_text,
        mapMissingTo=default_text,
    )
