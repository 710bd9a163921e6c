"""The classes of a file being parsed, and the counts that refer to them."""

from dataclasses import dataclass, field, replace
from typing import Any

from id3gen.base.errors import Id3genError, suggest_names
from id3gen.rules.grammar import create_parse_error
from id3gen.rules.literal_parser import SourceLiteral
from id3gen.rules.ruleset import Label


@dataclass
class ClassTable:
    source: str
    labels: list[Label] = field(default_factory=list)
    _labels_by_value: dict[Label, Label] = field(default_factory=dict)
    """Maps each label that equals a class, such as 1.0 for 1, to that class."""

    def __contains__(self, label: object) -> bool:
        return label in self._labels_by_value

    def declare_class(self, label: Label) -> None:
        """Append `label` even if it is a duplicate, which validation reports."""
        self.labels.append(label)
        self._labels_by_value.setdefault(label, label)

    def add_class(self, literal: SourceLiteral) -> Label:
        """Return the class that `literal` matches, which is appended if it is new."""
        if (label := self.resolve_label(literal)) not in self:
            self.declare_class(label)
        return label

    def require_class(self, literal: SourceLiteral, remedy: str = "") -> Label:
        if (label := self.resolve_label(literal)) not in self:
            hint = suggest_names(literal.text, map(str, self.labels))
            raise literal.create_error(f"there is no class {literal.text[:80]!r}. {hint} {remedy}")
        return label

    def resolve_label(self, literal: SourceLiteral) -> Label:
        """Return the existing class that `literal` matches, quoted or not, or else a new label."""
        label = literal.parse_label()
        for candidate in (label, literal.text):
            if candidate in self._labels_by_value:
                return self._labels_by_value[candidate]
        try:
            return self._labels_by_value.get(replace(literal, is_quoted=False).parse_label(), label)
        except Id3genError:  # Quoted text may have more digits than a float holds.
            return label

    def parse_counts(
        self, counts_node: Any, rule_label: Label | None = None
    ) -> tuple[float, ...] | None:
        """Return the count per class. In `[9 of 10, b 1]`, 9 is the count of `rule_label`."""
        if counts_node is None:
            return None
        first_token, second_token, *class_count_nodes = counts_node.children
        if counts_node.data == "row_counts" and second_token.lower() not in ("row", "rows"):
            raise create_parse_error(self.source, second_token, "expected OF or ROWS")
        tokens = {
            self.resolve_label(SourceLiteral.from_tokens(node.children[:1], self.source)): (
                node.children[1]
            )
            for node in class_count_nodes
        }
        if counts_node.data == "counts" and rule_label is not None:
            tokens[rule_label] = first_token
        counts = {
            label: SourceLiteral.from_tokens([token], self.source).parse_number()
            for label, token in tokens.items()
        }
        for label, row_count in counts.items():
            if row_count is None or row_count < 0:
                raise create_parse_error(self.source, tokens[label], "expected a row count")
        return tuple(counts.get(label) or 0.0 for label in self.labels)
