"""Write a rule set as DMN 1.3: a decision table per rule list, and decisions that combine them."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from id3gen.emit.model_layout import ModelLayout, build_model_layout
from id3gen.emit.options import RenderOptions
from id3gen.emit.standards.dmn_document import (
    DecisionTable,
    GraphNode,
    TableColumn,
    TableRow,
    create_definitions,
)
from id3gen.emit.standards.expressions import Expression, Field, NameAllocator, call, choose_first
from id3gen.emit.standards.feel_syntax import (
    RESERVED_NAMES,
    TYPE_NAMES,
    format_context,
    format_expression,
    format_list,
    format_literal,
    format_unary_tests,
    sanitize_name,
)
from id3gen.emit.standards.input_readers import accepts_text, build_reader
from id3gen.emit.standards.limits import check_expressible
from id3gen.emit.standards.outputs import (
    Total,
    build_score_class,
    iter_assumed_tests,
    list_class_weights,
    list_loss_totals,
    list_score_totals,
)
from id3gen.emit.standards.xml_document import serialize_document
from id3gen.rules.columns import Column
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.output_columns import allocate_output_names, allocate_unique_name
from id3gen.rules.ruleset import Condition, RuleSet
from id3gen.rules.validation import check_runnable

# The keys of contexts, which would shadow an input of the same name.
_CONTEXT_KEYS = (
    *("prediction", "action", "score", "rule", "probabilities", "assumed", "reason", "reasons"),
    *("invalid", "text", "loss", "rank", "losses", "ranked", "texts", "weights"),
)
_STRING_OR_NAME_PATTERN = re.compile(r'"(?:[^"\\]|\\.)*"|(?<![.\w])(\w+)')


def render_dmn(ruleset: RuleSet, options: RenderOptions) -> str:
    check_runnable(ruleset)
    layout = build_model_layout(ruleset, options.reasons)
    check_expressible(layout, "DMN")
    nodes = _GraphBuilder(layout).build_nodes()
    return serialize_document(
        create_definitions(ruleset.target, compute_fingerprint(ruleset), nodes)
    )


def _get_class_type(ruleset: RuleSet) -> str:
    type_names = {
        {str: "string", bool: "boolean"}.get(type(label), "number") for label in ruleset.classes
    }
    return type_names.pop() if len(type_names) == 1 else "Any"


class _GraphBuilder:
    def __init__(self, layout: ModelLayout) -> None:
        self.layout, self.ruleset = layout, layout.ruleset
        self.used_names = {*RESERVED_NAMES, *_CONTEXT_KEYS}
        self.has_reason = allocate_output_names(self.ruleset).reason is not None
        self.nodes: dict[str, GraphNode] = {}
        self.sources = {column.name: self._add_input(column) for column in self.ruleset.inputs}
        self.inputs = {
            column.name: self._read_input(column, self.sources[column.name])
            for column in self.ruleset.inputs
        }

    def build_nodes(self) -> list[GraphNode]:
        ruleset = self.ruleset
        policy = self._add_policy_table() if ruleset.policy else None
        rules = self._add_rule_table() if ruleset.rules or not ruleset.points else None
        outputs = {"prediction": f"{rules}.prediction"}
        actions = [f"{table}.action" for table in (policy, rules) if table]
        reason_lists = [f"{table}.reasons" for table in (policy, rules) if table]
        if ruleset.points:
            scores, loss_reasons = self._add_point_decisions()
            reason_lists += loss_reasons
            outputs = self._build_score_outputs(scores, rules)
            actions += [self._add_cutoff_table(scores)] if self.layout.score_bands else []
        elif ruleset.probabilities:
            paths = (f"{rules}.{column.name}" for column in self._list_probability_columns())
            outputs["probabilities"] = f"if {rules}.rule = null then null else {format_list(paths)}"
        if ruleset.actions:
            outputs["action"] = _format_first_present(actions)
        if tables := [table for table in (policy, rules) if table]:
            outputs["rule"] = _format_first_present([f"{table}.rule" for table in tables])
            if self.has_reason:
                choice = f"if {policy}.rule != null then {policy}.reason else " * (len(tables) - 1)
                outputs["reason"] = f"{choice}{tables[-1]}.reason"
        fields = {name: Field(column.name) for name, column in self.inputs.items()}
        assumed = [
            f"if {format_expression(test)} then {format_literal(name)} else null"
            for name, test in iter_assumed_tests(ruleset, fields)
        ]
        if assumed:
            outputs["assumed"] = _format_present_items(assumed)
        if reasons := self.layout.reasons:
            count = reasons.reason_count
            entries = {
                "texts": f"concatenate({', '.join(reason_lists or ['[]'])})",
                "reasons": f"if count(texts) > {count} then sublist(texts, 1, {count}) else texts",
            }
            logic = f"{format_context(entries)}.reasons"
            outputs["reasons"] = self._add_decision("Reasons", "Any", logic, f"Top {count} reasons")
        result = format_context(outputs)
        if ruleset.inputs:
            names = self._add_invalid_inputs()
            failure = format_context({"prediction": "null", "invalid": names})
            result = f"if count({names}) > 0 then {failure} else {result}"
        self._add_decision("Result", "Any", result)
        return list(self.nodes.values())

    def _add_invalid_inputs(self) -> str:
        """FEEL has no errors: a value of another type would only fail each test of its input."""
        items = []
        for column in self.ruleset.inputs:
            name = (self.inputs if _is_parsed(column) else self.sources)[column.name].name
            test = f"({name} instance of {TYPE_NAMES[column.data_type]})"
            if column.data_type == "number":  # An engine that computes in floats can pass NaN.
                test = f"({test} and {name} = {name})"
            items.append(f"if {name} = null or {test} then null else {format_literal(column.name)}")
        return self._add_decision("Invalid inputs", "Any", _format_present_items(items))

    def _allocate_name(self, text: str) -> str:
        stem = sanitize_name(text)
        candidates = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        name = next(name for name in candidates if name not in self.used_names)
        self.used_names.add(name)
        return name

    def _add_decision(
        self, name: str, type_name: str, logic: DecisionTable | str, label: str | None = None
    ) -> str:
        if isinstance(logic, str):
            names = _STRING_OR_NAME_PATTERN.findall(logic)
        else:
            names = [column.name for column in logic.inputs]
        requirements = [name for name in dict.fromkeys(names) if name in self.nodes]
        variable = TableColumn(self._allocate_name(name), label or name, type_name)
        self.nodes[variable.name] = GraphNode(variable, logic, requirements)
        return variable.name

    def _add_input(self, column: Column) -> TableColumn:
        type_name = "Any" if _is_parsed(column) else TYPE_NAMES[column.data_type]
        variable = TableColumn(self._allocate_name(column.name), column.name, type_name)
        self.nodes[variable.name] = GraphNode(variable)
        return variable

    def _read_input(self, column: Column, source: TableColumn) -> TableColumn:
        if not accepts_text(column):
            return source
        *steps, value = build_reader(
            self.ruleset, column, Field(source.name), self._create_key_allocator()
        )
        entries = {name: format_expression(expression) for name, _, expression in (*steps, value)}
        logic = f"{format_context(entries)}.{value.name}"
        if _is_parsed(column):
            logic = f"if {source.name} instance of string then {logic}\nelse {source.name}"
        name = self._add_decision(f"{column.name} value", source.type_name, logic)
        return source._replace(name=name)

    def _create_key_allocator(self) -> NameAllocator:
        """Return an allocator of context keys, which need to be unique only within a decision."""
        used_names = {name.casefold() for name in self.used_names}
        return partial(allocate_unique_name, used_names=used_names)

    def _iter_rows(
        self, rules: Iterable[tuple[str, Sequence[Condition], Mapping[str, str]]]
    ) -> Iterator[TableRow]:
        """Yield a row per (annotation, conditions, outputs) that some value can match."""
        for annotation, conditions, outputs in rules:
            tests = {
                self.inputs[name].name: format_unary_tests(self.ruleset.column[name], values)
                for name, values in conditions
            }
            if None not in tests.values():
                yield TableRow(
                    annotation, {name: test or "-" for name, test in tests.items()}, outputs
                )

    def _create_table(
        self, outputs: Sequence[TableColumn], rows: Iterable[TableRow], *, is_summed: bool = False
    ) -> DecisionTable:
        rows = list(rows)
        tested_names = {name for row in rows for name in row.tests}
        inputs = [column for column in self.inputs.values() if column.name in tested_names]
        # A modeler expects at least one input.
        return DecisionTable(inputs or list(self.inputs.values())[:1], outputs, rows, is_summed)

    def _list_guard_rows(self, outputs: Mapping[str, str]) -> list[TableRow]:
        guards = (
            (f"No class: the rules abstain on {guard.column}", [guard], outputs)
            for guard in self.layout.inlined_ruleset.guards
        )
        return list(self._iter_rows(guards))

    def _list_strategy_columns(self) -> list[TableColumn]:
        ruleset = self.ruleset
        type_names = {
            "action": ruleset.actions and "string",
            "rule": "string",
            "reason": self.has_reason and "string",
            "reasons": self.layout.reasons and "Any",
        }
        return [
            TableColumn(name, name, type_name)
            for name, type_name in type_names.items()
            if type_name
        ]

    def _list_probability_columns(self) -> list[TableColumn]:
        return [
            TableColumn(f"probability_{number}", f"P({label})", "number")
            for number, label in enumerate(self.ruleset.classes, 1)
            if self.ruleset.probabilities
        ]

    def _format_reason_list(self, text_indexes: Sequence[int]) -> str:
        assert self.layout.reasons is not None
        count, texts = self.layout.reasons.reason_count, self.layout.reasons.codes.texts
        return format_list(format_literal(texts[index]) for index in text_indexes[:count])

    def _add_policy_table(self) -> str:
        rules = []
        for index, rule in enumerate(self.layout.inlined_ruleset.policy):
            values = {"action": rule.action, "rule": rule.id, "reason": rule.reason}
            outputs = {name: format_literal(value) for name, value in values.items()}
            if reasons := self.layout.reasons:
                outputs["reasons"] = self._format_reason_list([reasons.codes.policy[index]])
            rules.append((rule.id, rule.conditions, outputs))
        rows = [*self._iter_rows(rules), TableRow("No policy rule", {}, {"reasons": "[]"})]
        table = self._create_table(self._list_strategy_columns(), rows)
        return self._add_decision("Policy", "Any", table)

    def _add_rule_table(self) -> str:
        ruleset, layout = self.ruleset, self.layout
        probability_columns = self._list_probability_columns()
        rules = []
        for index, rule in enumerate(layout.inlined_ruleset.rules):
            values = {
                "prediction": rule.label,
                "action": layout.rule_actions[index],
                "rule": rule.id,
                "reason": rule.reason,
            }
            for class_index, column in enumerate(probability_columns):
                values[column.name] = (ruleset.probabilities or ())[index][class_index]
            outputs = {name: format_literal(value) for name, value in values.items()}
            if layout.reasons:
                outputs["reasons"] = self._format_reason_list(layout.reasons.codes.rules[index])
            rules.append((rule.id, rule.conditions, outputs))
        rows = [*self._list_guard_rows({"reasons": "[]"}), *self._iter_rows(rules)]
        if not layout.rules.covers_every_row:
            rows.append(TableRow("No rule", {}, {"reasons": "[]"}))
        prediction = TableColumn("prediction", ruleset.target, _get_class_type(ruleset))
        columns = [prediction, *self._list_strategy_columns(), *probability_columns]
        return self._add_decision("Rules", "Any", self._create_table(columns, rows))

    def _add_point_decisions(self) -> tuple[list[str], list[str]]:
        """Return the names of the scores and, if there is one, that of the list of reasons."""
        score_totals, loss_totals = list_score_totals(self.ruleset), list_loss_totals(self.layout)
        totals = [*score_totals, *loss_totals.values()]
        labels = {total.name: f"loss: {text}" for text, total in loss_totals.items()}
        terms = {total.name: [self._add_sum_table(total, labels)] for total in totals}
        for index, group in enumerate(self.layout.groups):
            if group.name is not None:
                for name, term in self._add_group_table(index, totals, labels):
                    terms[name].append(term)
        sums = {
            name: items[0] if len(items) == 1 else f"sum({format_list(items)})"
            for name, items in terms.items()
        }
        prefix = ""
        if guard_rows := self._list_guard_rows({"abstains": "true"}):
            rows = [*guard_rows, TableRow("Otherwise", {}, {"abstains": "false"})]
            table = self._create_table([TableColumn("abstains", "abstains", "boolean")], rows)
            prefix = f"if {self._add_decision('Abstains', 'boolean', table)} then null else "
        scores = [
            self._add_decision(
                total.name.replace("points", "Score", 1), "number", prefix + sums[total.name]
            )
            for total in score_totals
        ]
        if not loss_totals:
            return scores, []
        losses = (
            f"{{text: {format_literal(text)}, rank: {rank}, loss: {sums[total.name]}}}"
            for rank, (text, total) in enumerate(loss_totals.items(), 1)
        )
        precedes = "function(x, y) x.loss > y.loss or (x.loss = y.loss and x.rank < y.rank)"
        entries = {
            "losses": "[\n" + ",\n".join(losses) + "\n]",
            "ranked": f"sort(losses[item.loss > 0], {precedes})",
            "texts": "for x in ranked return x.text",
        }
        logic = f"if {scores[0]} = null then [] else {format_context(entries)}.texts"
        return scores, [self._add_decision("Point reasons", "Any", logic)]

    def _add_sum_table(self, total: Total, labels: Mapping[str, str]) -> str:
        """Return the term of `total` for its initial value and the rules outside any GROUP."""
        model = self.layout.inlined_ruleset.points
        assert model is not None
        indexes = (group.first_index for group in self.layout.groups if group.name is None)
        column = TableColumn(
            sanitize_name(total.name), labels.get(total.name, total.name), "number"
        )
        rules = [
            (model.rules[index].id, model.rules[index].conditions, {column.name: str(addend)})
            for index in indexes
            if (addend := total.addends.get(index))
        ]
        if not rules:
            return str(total.initial)
        rows = [TableRow("Base", {}, {column.name: str(total.initial)}), *self._iter_rows(rules)]
        table = self._create_table([column], rows, is_summed=True)
        return self._add_decision(f"Rule {total.name}", "number", table)

    def _add_group_table(
        self, group_index: int, totals: Sequence[Total], labels: Mapping[str, str]
    ) -> Iterator[tuple[str, str]]:
        """Yield the name of each total that the group adds to, and its term."""
        model, group = self.layout.inlined_ruleset.points, self.layout.groups[group_index]
        assert model is not None
        rules = dict(enumerate(model.groups[group_index].rules, group.first_index))
        totals = [
            total for total in totals if any(index in total.addends for index in rules)
        ] or totals[:1]
        allocate_name = partial(allocate_unique_name, used_names=set())
        columns = [
            TableColumn(
                allocate_name(sanitize_name(total.name)),
                labels.get(total.name, total.name),
                "number",
            )
            for total in totals
        ]

        def format_outputs(index: int) -> dict[str, str]:
            pairs = zip(columns, totals, strict=True)
            return {column.name: str(total.addends.get(index, 0)) for column, total in pairs}

        rows = list(
            self._iter_rows(
                (rule.id, rule.conditions, format_outputs(index)) for index, rule in rules.items()
            )
        )
        if not group.matcher.covers_every_row:
            rows.append(TableRow("No rule", {}, format_outputs(-1)))
        is_scalar = len(columns) == 1
        table = self._create_table(columns, rows)
        name = self._add_decision(f"{group.name} points", "number" if is_scalar else "Any", table)
        for column, total in zip(columns, totals, strict=True):
            yield total.name, name if is_scalar else f"{name}.{column.name}"

    def _build_score_outputs(self, scores: Sequence[str], rules: str | None) -> dict[str, str]:
        ruleset, fields = self.ruleset, list(map(Field, scores))
        cases: list[tuple[Expression, Expression]] = [(call("isMissing", fields[0]), None)]
        if rules:
            cases.append(
                (call("isNotMissing", Field(f"{rules}.rule")), Field(f"{rules}.prediction"))
            )
        label = choose_first(cases, build_score_class(ruleset, fields, ruleset.classes))
        entries = {
            "weights": "[\n"
            + ",\n".join(map(format_expression, list_class_weights(ruleset, fields)))
            + "\n]",
            "probabilities": "for x in weights return x / sum(weights)",
        }
        prefix = f"if {scores[0]} = null then null else "
        return {
            "prediction": self._add_decision(
                "Prediction", _get_class_type(ruleset), format_expression(label)
            ),
            "score": scores[0] if len(scores) == 1 else prefix + format_list(scores),
            "probabilities": self._add_decision(
                "Probabilities", "Any", f"{prefix}{format_context(entries)}.probabilities"
            ),
        }

    def _add_cutoff_table(self, scores: Sequence[str]) -> str:
        score = scores[0]
        if margins := [f"{scores[i]} - {scores[j]}" for i, j in self.ruleset.margin_pairs]:
            logic = f"if {score} = null then null else max({', '.join(margins)})"
            score = self._add_decision("Margin", "number", logic)
        rows = [
            TableRow(
                "",
                {score: "not(null)" if cutoff is None else f"< {cutoff}"},
                {"action": format_literal(action)},
            )
            for action, cutoff in self.layout.score_bands
        ]
        table = DecisionTable(
            [self.nodes[score].variable], [TableColumn("action", "action", "string")], rows
        )
        return self._add_decision("Cutoffs", "string", table)


def _is_parsed(column: Column) -> bool:
    return column.data_type != "text" and accepts_text(column)


def _format_present_items(expressions: Sequence[str]) -> str:
    return "[\n" + ",\n".join(expressions) + "\n][item != null]"


def _format_first_present(expressions: Sequence[str]) -> str:
    *optional, last = expressions
    return "".join(f"if {item} != null then {item}\nelse " for item in optional) + last
