"""Define `classify` and `evaluate`, which turn a row's matching rules into its outputs."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

from id3gen.emit.languages.conditions import ConditionFormatter
from id3gen.emit.languages.inputs import InputField
from id3gen.emit.languages.reasons import define_reason_ranking
from id3gen.emit.languages.writer import NONE, Array, ProgramWriter, split_by_size
from id3gen.emit.model_layout import ModelLayout
from id3gen.rules.ruleset import PointModel

INPUT_FLAGS = {"is_missing": 1, "is_unseen": 2, "is_assumed": 4}
_FLAG_CHECK_SIZE = 6


@dataclass(frozen=True)
class OutputWriter:
    code: ProgramWriter
    conditions: ConditionFormatter
    layout: ModelLayout
    fields: Sequence[InputField]
    has_tree_scoring: bool
    """Whether `score_trees` is defined."""

    def define_outputs(self) -> None:
        code, ruleset = self.code, self.layout.ruleset
        if ruleset.rules or not ruleset.points:
            indexes = (ruleset.classes.index(rule.label) for rule in ruleset.rules)
            code.add_numbers("rule_classes", "int", indexes, "The class index of each rule.")
        if model := ruleset.points:
            self._define_add_points(model)
            self._define_choose_class(model)
            self._define_convert_scores(model)
        self._define_classify()
        if self.layout.reasons:
            define_reason_ranking(code, self.layout, self.layout.reasons)
        self._define_evaluate()

    def _format_score(self, score: int) -> str:
        return self.code.language.format_number("long", score)

    @contextmanager
    def _open_score_loop(self, model: PointModel) -> Iterator[str]:
        """Yield the index of a score. A single score needs no loop."""
        if model.score_count == 1:
            yield "0"
            return
        with self.code.open_for("index", model.score_count):
            yield "index"

    def _define_add_points(self, model: PointModel) -> None:
        code, score_count = self.code, model.score_count
        points = chain.from_iterable(rule.points for rule in model.rules)
        table = code.add_numbers("rule_points", "long", points, "By point rule, then by score.")
        comment = "Stores the base score plus the points of the matching rules."
        with code.define(
            "add_points", {"matches": Array("int"), "scores": Array("long")}, None, comment
        ):
            with self._open_score_loop(model) as index:
                code.write(f"scores[{index}] = {self._format_score(model.scale.base)}")
            with code.open_for("group", len(model.groups)), code.open_if("matches[group] >= 0"):
                if score_count == 1:
                    code.write(f"scores[0] += {table}[matches[group]]")
                    return
                code.declare("int", "offset", f"matches[group] * {score_count}", is_mutable=True)
                with code.open_for("index", score_count):
                    code.write(f"scores[index] += {table}[offset]")
                    code.write("offset++")

    def _define_choose_class(self, model: PointModel) -> None:
        code = self.code
        comment = "Returns the class index for the scores."
        with code.define("choose_class", {"scores": Array("long")}, "int", comment):
            if model.class_cutoff is not None:
                index = self.layout.ruleset.positive_index
                cutoff = self._format_score(model.class_cutoff)
                code.write_if(f"scores[0] < {cutoff}", f"return {index}")
                code.write(f"return {1 - index}")
                return
            comment = "Added to the scores before the first highest is chosen."
            offsets = code.add_numbers("class_offsets", "long", model.class_offsets, comment)
            code.declare("int", "best", 0, is_mutable=True)
            with code.open_for("index", model.score_count, start=1):
                code.declare("long", "total", f"scores[index] + {offsets}[index]")
                code.declare("long", "highest", f"scores[best] + {offsets}[best]")
                code.write_if("total > highest", "best = index")
            code.write("return best")

    def _define_convert_scores(self, model: PointModel) -> None:
        code, class_count = self.code, len(self.layout.ruleset.classes)
        comment = "Stores the probability of each class."
        with code.define(
            "convert_scores", {"scores": Array("long"), "weights": Array("double")}, None, comment
        ):
            if (total := model.scale.linear_total) is None:
                self._write_logistic_weights(model)
            else:
                self._write_linear_weights(model, total)
            code.declare("double", "total", "0.0", is_mutable=True)
            with code.open_for("index", class_count):
                code.write("total += weights[index]")
            with code.open_for("index", class_count):
                code.write("weights[index] /= total")

    def _write_logistic_weights(self, model: PointModel) -> None:
        code, ruleset, scale = self.code, self.layout.ruleset, model.scale
        log_odds = map(math.log, scale.get_base_odds(model.score_count))
        table = code.add_numbers("base_log_odds", "double", log_odds, "At the base score.")
        weight = "weights[index]"
        if model.score_count == 1:
            code.write(f"weights[{ruleset.positive_index}] = 0.0")
            weight = f"weights[{1 - ruleset.positive_index}]"
        with self._open_score_loop(model) as index:
            shift = f" - {self._format_score(scale.base)}" if scale.base else ""
            code.declare("long", "points", f"scores[{index}]{shift}")
            code.write(f"{weight} = {code.language.to_double.format('points')} * {scale.slope!r}")
            code.write(f"{weight} += {table}[{index}]")
        code.declare("double", "largest", "weights[0]", is_mutable=True)
        with code.open_for("index", len(ruleset.classes), start=1):
            code.write_if("weights[index] > largest", "largest = weights[index]")
        with code.open_for("index", len(ruleset.classes)):
            code.write(f"weights[index] = {code.language.exp.format('weights[index] - largest')}")

    def _write_linear_weights(self, model: PointModel, total: int) -> None:
        code, to_double = self.code, self.code.language.to_double.format
        if model.score_count == 1:
            index, limit = self.layout.ruleset.positive_index, repr(float(total))
            code.declare("double", "weight", to_double("scores[0]"), is_mutable=True)
            code.write_if("weight < 0.0", "weight = 0.0")
            code.write_if(f"weight > {limit}", f"weight = {limit}")
            code.write(f"weights[{1 - index}] = weight")
            code.write(f"weights[{index}] = {limit} - weight")
            return
        code.declare("double", "minimum", "1.0", is_mutable=True)
        with code.open_for("index", model.score_count):
            code.write_if("scores[index] > 0", "minimum = 0.0")
        with code.open_for("index", model.score_count):
            code.write("weights[index] = minimum", "1 only if no score is positive")
            code.write_if("scores[index] > 0", f"weights[index] = {to_double('scores[index]')}")

    def _define_classify(self) -> None:
        code, ruleset, call = self.code, self.layout.ruleset, self.code.format_call
        with code.define("classify", {"row": "row"}, "int", "Returns the class index, or -1."):
            if ruleset.points and self.layout.guards:
                code.write_if(f"{call('check_abstention', 'row')} < 0", f"return {NONE}")
            if ruleset.rules or not ruleset.points:
                code.declare("int", "rule", call("match_rule", "row"))
                table = code.language.name_constant("rule_classes")
                code.write_if("rule >= 0", f"return {table}[rule]")
            if not ruleset.points:
                code.write(f"return {NONE}")
                return
            scores = code.declare_array("long", "scores", ruleset.points.score_count)
            if self.has_tree_scoring:
                code.write(call("score_trees", "row", scores))
            else:
                matches = code.declare_array("int", "matches", len(ruleset.points.groups))
                code.write(call("match_groups", "row", matches))
                code.write(call("add_points", matches, scores))
            code.write(f"return {call('choose_class', scores)}")

    def _define_evaluate(self) -> None:
        code, ruleset, call = self.code, self.layout.ruleset, self.code.format_call
        get_field = code.format_outcome_field
        comment = "Stores all outputs in an outcome whose counts and flags are 0."
        with code.define("evaluate", {"row": "row", "outcome": "outcome"}, None, comment):
            for name in ("label", "action", "rule"):
                code.write(f"{get_field(name)} = {NONE}")
            has_guards = ruleset.points and self.layout.guards
            with code.open_if(f"{call('check_abstention', 'row')} >= 0" if has_guards else ""):
                if ruleset.points:
                    self._write_point_outputs(ruleset.points)
                if ruleset.rules or not ruleset.points:
                    self._write_rule_outputs()
            if ruleset.policy:
                code.declare("int", "policy", call("match_policy", "row"))
            if self.layout.reasons:
                for rule in ["policy"] * bool(ruleset.policy) + [get_field("rule")]:
                    code.write(call("add_rule_reasons", rule, "outcome"))
                if ruleset.points:
                    code.write(call("add_point_reasons", "outcome"))
            if ruleset.policy:
                code.write_if("policy >= 0", f"{get_field('rule')} = policy")
            self._write_rule_action()
            self._write_input_flags()

    def _write_point_outputs(self, model: PointModel) -> None:
        code, ruleset, call = self.code, self.layout.ruleset, self.code.format_call
        get_field = code.format_outcome_field
        matches, scores, probabilities = (
            code.language.array_argument.format(get_field(name))
            for name in ("matches", "scores", "probabilities")
        )
        code.write(call("match_groups", "row", matches))
        code.write(call("add_points", matches, scores))
        code.write(call("convert_scores", scores, probabilities))
        code.write(f"{get_field('label')} = {call('choose_class', scores)}")
        code.write(f"{get_field('group_count')} = {len(model.groups)}")
        code.write(f"{get_field('score_count')} = {model.score_count}")
        code.write(f"{get_field('probability_count')} = {len(ruleset.classes)}")
        score = f"{get_field('scores')}[0]"
        if ruleset.margin_pairs and any(
            band.cutoff is not None for band in self.layout.score_bands
        ):
            score = self._declare_margin()
        for index, (action, cutoff) in enumerate(self.layout.score_bands):
            condition = "" if cutoff is None else f"{score} < {self._format_score(cutoff)}"
            with code.open_if(condition, is_else=index > 0):
                statement = f"{get_field('action')} = {ruleset.actions.index(action)}"
                code.write(statement, code.language.format_comment(f"ACTION {action}"))

    def _declare_margin(self) -> str:
        """Declare the highest score of another class minus that of the positive class."""
        code, scores = self.code, self.code.format_outcome_field("scores")
        (first_index, positive_index), *other_pairs = self.layout.ruleset.margin_pairs
        code.declare("long", "highest", f"{scores}[{first_index}]", is_mutable=True)
        for index, _ in other_pairs:
            code.write_if(f"{scores}[{index}] > highest", f"highest = {scores}[{index}]")
        code.declare("long", "margin", f"highest - {scores}[{positive_index}]")
        return "margin"

    def _write_rule_outputs(self) -> None:
        code, ruleset, get_field = self.code, self.layout.ruleset, self.code.format_outcome_field
        rule, class_count = get_field("rule"), len(ruleset.classes)
        code.write(f"{rule} = {code.format_call('match_rule', 'row')}")
        with code.open_if(f"{rule} >= 0"):
            classes = code.language.name_constant("rule_classes")
            code.write(f"{get_field('label')} = {classes}[{rule}]")
            if not ruleset.probabilities:
                return
            values = chain.from_iterable(ruleset.probabilities)
            table = code.add_numbers("rule_probabilities", "double", values, "By rule, then class.")
            code.write(f"{get_field('probability_count')} = {class_count}")
            code.declare("int", "offset", f"{rule} * {class_count}", is_mutable=True)
            with code.open_for("index", class_count):
                code.write(f"{get_field('probabilities')}[index] = {table}[offset]")
                code.write("offset++")

    def _write_rule_action(self) -> None:
        code, ruleset, get_field = self.code, self.layout.ruleset, self.code.format_outcome_field
        actions = [*self.layout.rule_actions, *(rule.action for rule in ruleset.policy)]
        if all(action is None for action in actions):
            return
        indexes = (NONE if item is None else ruleset.actions.index(item) for item in actions)
        table = code.add_numbers("rule_actions", "int", indexes, "Each rule's action index, or -1.")
        action = f"{table}[{get_field('rule')}]"
        condition = f"{get_field('rule')} >= 0 && {action} >= 0"
        code.write_if(condition, f"{get_field('action')} = {action}")

    def _write_input_flags(self) -> None:
        code = self.code
        runs = split_by_size(enumerate(self.fields), lambda _: _FLAG_CHECK_SIZE)
        for number, run in enumerate(runs if self.fields else (), 1):
            name = f"flag_inputs_part_{number}" if len(runs) > 1 else "flag_inputs"
            comment = "Flags the inputs that are missing or unseen."
            with code.define(name, {"row": "row", "outcome": "outcome"}, None, comment):
                for index, field in run:
                    self._write_flag_checks(f"{code.format_outcome_field('flags')}[{index}]", field)
            code.write(code.format_call(name, "row", "outcome"))

    def _write_flag_checks(self, target: str, field: InputField) -> None:
        code, column = self.code, field.column

        def write_check(condition: str, flag: str, is_assumed: bool) -> None:
            names = map(code.language.name_constant, [flag, *["is_assumed"] * is_assumed])
            code.write_if(condition, f"{target} = {' | '.join(names)}")

        missing_test = self.conditions.format_missing_test(field)
        write_check(missing_test, "is_missing", column.intercepts_missing)
        if column.categories:
            variable = self.conditions.format_field(field)
            unseen_code = code.language.name_constant("unseen_code")
            condition = f"{variable} {code.language.equals} {unseen_code}"
            if len(field.codes) > len(column.categories):
                condition += f" || {variable} > {len(column.categories)}"
            write_check(condition, "is_unseen", column.intercepts_unseen)
