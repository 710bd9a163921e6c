"""The PMML outputs that follow from the matching rules: rule, action, assumed and reasons."""

from collections.abc import Iterator, Mapping, Sequence

from id3gen.emit.standards.expressions import (
    Expression,
    Field,
    call,
    choose_first,
    join_operands,
)
from id3gen.emit.standards.outputs import (
    build_conjunction,
    iter_assumed_tests,
)
from id3gen.emit.standards.pmml_fields import FieldScope


def add_strategy_outputs(
    scope: FieldScope,
    class_rule: Field | None,
    band_action: Expression = None,
    loss_reasons: Sequence[Expression] = (),
) -> None:
    ruleset, names, layout = scope.ruleset, scope.names, scope.layout
    policy_rule = None
    if ruleset.policy:
        cases = (
            (build_conjunction(ruleset, scope.fields, rule.conditions), rule.id)
            for rule in layout.inlined_ruleset.policy
        )
        name = scope.allocate_name("policy rule")
        policy_rule = scope.derive_field(name, "string", choose_first(cases, None))
    deciding_rule = None
    if names.rule:
        rule_id = coalesce_values(policy_rule, class_rule)
        deciding_rule = scope.add_output(names.rule, "string", rule_id)
    rule_ids = [rule.id for rule in ruleset.policy] + [rule.id for rule in ruleset.rules]
    if names.action:
        actions = [*(rule.action for rule in ruleset.policy), *layout.rule_actions]
        action = scope.define_lookup(
            "rule action", deciding_rule, dict(zip(rule_ids, actions, strict=True))
        )
        scope.add_output(names.action, "string", coalesce_values(action, band_action))
    if names.reason and deciding_rule:
        reasons = {rule.id: rule.reason for rule in ruleset.all_rules[: len(rule_ids)]}
        reason = scope.build_lookup(deciding_rule, reasons, "string")
        scope.add_output(names.reason, "string", reason)
    parts = [
        call("if", test, f", {name}", "")
        for name, test in iter_assumed_tests(ruleset, scope.fields)
    ]
    assumed = call("replace", join_operands("concat", parts), "^, ", "") if parts else ""
    scope.add_output(names.assumed, "string", assumed)
    _add_reason_codes(scope, policy_rule, class_rule, loss_reasons)


def _add_reason_codes(
    scope: FieldScope,
    policy_rule: Field | None,
    class_rule: Field | None,
    loss_reasons: Sequence[Expression],
) -> None:
    """Concatenate the policy rule's reason, the class rule's reasons and `loss_reasons`."""
    if scope.layout.reasons is None:
        return
    codes, ruleset = scope.layout.reasons.codes, scope.ruleset
    policy_texts = {
        rule.id: codes.texts[index]
        for rule, index in zip(ruleset.policy, codes.policy, strict=True)
    }
    previous_reason = scope.define_lookup("policy reason", policy_rule, policy_texts)
    rule_reasons: list[Expression] = []
    for index, name in enumerate(scope.names.reason_codes):
        texts = {
            rule.id: codes.texts[text_indexes[index]]
            for rule, text_indexes in zip(ruleset.rules, codes.rules, strict=True)
            if index < len(text_indexes)
        }
        rule_reasons.append(scope.define_lookup(f"rule reason {index + 1}", class_rule, texts))
        # The class rule's first missing reason determines the offset into `loss_reasons`.
        cases = (
            (
                reason is None or call("isMissing", reason),
                loss_reasons[index - offset] if index - offset < len(loss_reasons) else None,
            )
            for offset, reason in enumerate(rule_reasons)
            if loss_reasons
        )
        model_reason = choose_first(cases, rule_reasons[-1])
        has_policy = policy_rule is not None and call("isNotMissing", policy_rule)
        scope.add_output(
            name, "string", choose_first([(has_policy, previous_reason)], model_reason)
        )
        previous_reason = model_reason


def rank_losses(scope: FieldScope, losses: Mapping[str, Field]) -> Iterator[Field]:
    """Yield the text of the highest remaining loss, once per reason code."""
    for rank in range(1, min(len(scope.names.reason_codes), len(losses)) + 1):
        highest = scope.define_field(
            f"highest loss {rank}", "double", call("max", 0, *losses.values())
        )
        # A minimum, unlike a chain of conditions, has a constant depth.
        indexes = (
            call("if", call("equal", loss, highest), index, len(losses))
            for index, loss in enumerate(losses.values())
        )
        first_index = call(
            "if", call("greaterThan", highest, 0), call("min", len(losses), *indexes), -1
        )
        chosen = scope.define_field(f"loss index {rank}", "double", first_index)
        texts = {str(index): text for index, text in enumerate(losses)}
        text = scope.build_lookup(chosen, texts, "string", key_type="double")
        yield scope.define_field(f"loss reason {rank}", "string", text)
        losses = {
            text: scope.define_field(
                f"remaining loss {rank}.{index + 1}",
                "double",
                call("if", call("equal", chosen, index), 0, loss),
            )
            for index, (text, loss) in enumerate(losses.items())
            if rank < len(scope.names.reason_codes)
        }


def coalesce_values(first: Expression, second: Expression) -> Expression:
    if first is None or second is None:
        return second if first is None else first
    return call("if", call("isMissing", first), second, first)
