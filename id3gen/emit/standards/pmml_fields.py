"""The derived fields and output fields of a PMML document."""

from collections.abc import Mapping
from functools import partial
from xml.etree.ElementTree import Element

from id3gen.emit.model_layout import ModelLayout
from id3gen.emit.standards.expressions import (
    Constant,
    Expression,
    Field,
    call,
    choose_first,
)
from id3gen.emit.standards.input_readers import build_reader
from id3gen.emit.standards.pmml_syntax import (
    DATA_TYPES,
    convert_expression,
    create_function,
    create_value_map,
    get_type_attributes,
    is_string_field,
)
from id3gen.emit.standards.xml_document import create_element
from id3gen.rules.columns import Column
from id3gen.rules.output_columns import allocate_output_names, allocate_unique_name
from id3gen.rules.score_scale import MAX_INT32


def _get_class_type(layout: ModelLayout) -> str:
    classes = layout.ruleset.classes
    if not layout.classifies_every_row:  # PMML4S has no missing boolean or integer output.
        return "string"
    if all(isinstance(label, bool) for label in classes):
        return "boolean"
    is_integer = all(type(label) is int and abs(label) <= MAX_INT32 for label in classes)
    return "integer" if is_integer else "string"


class FieldScope:
    """Collects derived fields and output fields, in the order in which they depend on others."""

    def __init__(self, layout: ModelLayout, reason_count: int) -> None:
        self.layout, self.ruleset = layout, layout.ruleset
        self.names = allocate_output_names(self.ruleset, reason_count=reason_count)
        reserved_names = [self.ruleset.target, *self.ruleset.column]
        for names in vars(self.names).values():
            reserved_names += names if isinstance(names, tuple) else filter(None, [names])
        used_names = {name.casefold() for name in reserved_names}
        self.allocate_name = partial(allocate_unique_name, used_names=used_names)
        self.class_type = _get_class_type(layout)
        self.lookup_functions: list[Element] = []
        self.derived_fields: list[Element] = []
        self.output_fields: list[Element] = []
        self.fields = {column.name: self._read_input(column) for column in self.ruleset.inputs}

    def derive_field(self, name: str, data_type: str, expression: Expression) -> Field:
        attributes = get_type_attributes(data_type)
        content = [convert_expression(expression)]
        self.derived_fields.append(create_element("DerivedField", content, name=name, **attributes))
        return Field(name)

    def _read_input(self, column: Column) -> Field:
        field = Field(column.name)
        if is_string_field(column):
            for name, data_type, expression in build_reader(
                self.ruleset,
                column,
                field,
                lambda step: self.allocate_name(f"{step}({column.name})"),
            ):
                field = self.derive_field(name, DATA_TYPES[data_type], expression)
        return field

    def add_output(
        self, name: str, data_type: str, content: Expression, *, is_final: bool = True
    ) -> Field:
        name = name if is_final else self.allocate_name(name)
        self.output_fields.append(
            create_element(
                "OutputField",
                [convert_expression(content)],
                name=name,
                **get_type_attributes(data_type),
                feature="transformedValue",
                isFinalResult=None if is_final else "false",
            )
        )
        return Field(name)

    def define_field(self, name: str, data_type: str, content: Expression) -> Field:
        return self.add_output(name, data_type, content, is_final=False)

    def add_model_result(self, name: str, data_type: str, feature: str) -> Field:
        is_final = name == self.names.prediction
        name = name if is_final else self.allocate_name(name)
        self.output_fields.append(
            create_element(
                "OutputField",
                name=name,
                **get_type_attributes(data_type),
                feature=feature,
                isFinalResult=None if is_final else "false",
            )
        )
        return Field(name)

    def read_rule_id(self, name: str, has_suffixes: bool, has_result: Expression) -> Field:
        """It is an error to read the node id of a row for which the tree has no result."""
        node_id = self.add_model_result(f"{name} node", "string", "entityId")
        rule_id = call("replace", node_id, "#[0-9]+$", "") if has_suffixes else node_id
        expression = choose_first([(has_result, rule_id)], None)
        return node_id if expression == node_id else self.define_field(name, "string", expression)

    def take_outputs(self) -> Element:
        output, self.output_fields = create_element("Output", self.output_fields), []
        return output

    def build_lookup(
        self,
        key: Field,
        values: Mapping[str, Constant],
        data_type: str,
        default: Constant = None,
        key_type: str = "string",
    ) -> Expression:
        """Return the entry of `values` for the value of `key`, or else `default`."""
        if all(value is None for value in values.values()):
            return default
        # PMML4S cannot load a MapValues that reads an output field directly.
        name = f"lookup{len(self.lookup_functions) + 1}"
        body = create_value_map(values, data_type, default)
        self.lookup_functions.append(create_function(name, key_type, data_type, body))
        return call(name, key)

    def define_lookup(
        self, name: str, key: Field | None, values: Mapping[str, Constant]
    ) -> Expression:
        lookup = key and self.build_lookup(key, values, "string")
        return lookup and self.define_field(name, "string", lookup)
