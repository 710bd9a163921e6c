"""A decision requirements graph, and its DMN 1.3 elements, with a diagram for modelers."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree.ElementTree import Element

from id3gen.emit.standards.xml_document import create_element

_NAMESPACES = {
    "xmlns": "https://www.omg.org/spec/DMN/20191111/MODEL/",
    "xmlns:dmndi": "https://www.omg.org/spec/DMN/20191111/DMNDI/",
    "xmlns:dc": "http://www.omg.org/spec/DMN/20180521/DC/",
    "xmlns:di": "http://www.omg.org/spec/DMN/20180521/DI/",
}
_SHAPE_WIDTH, _SHAPE_HEIGHT = 180, 60
_COLUMN_PITCH, _ROW_PITCH = 210, 160


class TableColumn(NamedTuple):
    name: str
    label: str
    type_name: str


class TableRow(NamedTuple):
    annotation: str
    tests: Mapping[str, str]
    """By input name. An absent input matches any value."""
    outputs: Mapping[str, str]
    """By output name. An absent output is null."""


class DecisionTable(NamedTuple):
    inputs: Sequence[TableColumn]
    outputs: Sequence[TableColumn]
    rows: Sequence[TableRow]
    is_summed: bool = False
    """Whether the outputs of all matching rows are added. Otherwise the first match decides."""


@dataclass(frozen=True)
class GraphNode:
    variable: TableColumn
    logic: DecisionTable | str | None = None
    """A table, a FEEL expression, or None for input data."""
    requirements: Sequence[str] = ()
    """The names of earlier nodes."""


def create_definitions(name: str, fingerprint: str, nodes: Sequence[GraphNode]) -> Element:
    ids = {
        node.variable.name: f"{'input' if node.logic is None else 'decision'}_{number}"
        for number, node in enumerate(nodes, 1)
    }
    diagram = create_element("dmndi:DMNDiagram", _iter_diagram_elements(nodes, ids), id="diagram")
    return create_element(
        "definitions",
        [
            create_element("description", f"Fingerprint {fingerprint}"),
            *(_convert_node(node, ids) for node in nodes),
            create_element("dmndi:DMNDI", [diagram]),
        ],
        **_NAMESPACES,
        id="definitions",
        name=name,
        namespace=f"urn:id3gen:{name.encode().hex()}",
        exporter="id3gen",
    )


def _convert_node(node: GraphNode, ids: Mapping[str, str]) -> Element:
    name, label, type_name = node.variable
    node_id = ids[name]
    children = [create_element("variable", id=f"{node_id}_variable", name=name, typeRef=type_name)]
    for required_id in map(ids.__getitem__, node.requirements):
        tag = "requiredInput" if required_id.startswith("input") else "requiredDecision"
        reference = create_element(tag, href=f"#{required_id}")
        children.append(
            create_element("informationRequirement", [reference], id=f"{node_id}_{required_id}")
        )
    if isinstance(node.logic, str):
        children.append(_create_text_element("literalExpression", node.logic, f"{node_id}_logic"))
    elif node.logic is not None:
        children.append(_convert_table(node.logic, f"{node_id}_table"))
    tag = "inputData" if node.logic is None else "decision"
    return create_element(tag, children, id=node_id, name=name, label=label)


def _create_text_element(
    tag: str, text: str, element_id: str, type_name: str | None = None
) -> Element:
    return create_element(tag, [create_element("text", text)], id=element_id, typeRef=type_name)


def _convert_table(table: DecisionTable, table_id: str) -> Element:
    children = []
    for index, (name, label, type_name) in enumerate(table.inputs):
        input_id = f"{table_id}_input_{index}"
        expression = _create_text_element("inputExpression", name, f"{input_id}_text", type_name)
        children.append(create_element("input", [expression], id=input_id, label=label))
    children += (
        create_element(
            "output",
            id=f"{table_id}_output_{index}",
            label=label,
            name=name,
            typeRef=type_name,
        )
        for index, (name, label, type_name) in enumerate(table.outputs)
    )
    for number, row in enumerate(table.rows, 1):
        row_id = f"{table_id}_rule_{number}"
        entries = [
            *(("inputEntry", row.tests.get(column.name, "-")) for column in table.inputs),
            *(("outputEntry", row.outputs.get(column.name, "null")) for column in table.outputs),
        ]
        cells = (
            _create_text_element(tag, text, f"{row_id}_{index}")
            for index, (tag, text) in enumerate(entries)
        )
        description = create_element("description", row.annotation)
        children.append(create_element("rule", [description, *cells], id=row_id))
    return create_element(
        "decisionTable",
        children,
        id=table_id,
        hitPolicy="COLLECT" if table.is_summed else "FIRST",
        aggregation="SUM" if table.is_summed else None,
    )


def _iter_diagram_elements(nodes: Sequence[GraphNode], ids: Mapping[str, str]) -> Iterator[Element]:
    """Place each node one row above the highest of its requirements, and center the rows."""
    levels: dict[str, int] = {}
    for node in nodes:
        levels[node.variable.name] = max(
            (levels[name] + 1 for name in node.requirements), default=0
        )
    level_sizes, placed_counts = Counter(levels.values()), Counter[int]()
    centers = {}
    for name, level in levels.items():
        placed_counts[level] += 1
        column = placed_counts[level] + (max(level_sizes.values()) - level_sizes[level]) / 2
        centers[name] = round(column * _COLUMN_PITCH), (len(level_sizes) - level) * _ROW_PITCH
    for node in nodes:
        node_id, (x, y) = ids[node.variable.name], centers[node.variable.name]
        bounds = create_element(
            "dc:Bounds",
            x=str(x - _SHAPE_WIDTH // 2),
            y=str(y - _SHAPE_HEIGHT // 2),
            width=str(_SHAPE_WIDTH),
            height=str(_SHAPE_HEIGHT),
        )
        yield create_element(
            "dmndi:DMNShape", [bounds], id=f"{node_id}_shape", dmnElementRef=node_id
        )
        for name in node.requirements:
            source_x, source_y = centers[name]
            points = [(source_x, source_y - _SHAPE_HEIGHT // 2), (x, y + _SHAPE_HEIGHT // 2)]
            waypoints = (create_element("di:waypoint", x=str(x), y=str(y)) for x, y in points)
            edge_id = f"{node_id}_{ids[name]}"
            yield create_element(
                "dmndi:DMNEdge", waypoints, id=f"{edge_id}_edge", dmnElementRef=edge_id
            )
