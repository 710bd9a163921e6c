"""Write a rule set as PMML 4.4: a TreeModel or, for points, a MiningModel that chains trees."""

from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element

from id3gen.emit.model_layout import GroupLayout, build_model_layout
from id3gen.emit.options import RenderOptions
from id3gen.emit.standards.expressions import (
    Expression,
    Field,
    call,
    choose_first,
    join_operands,
)
from id3gen.emit.standards.limits import check_expressible
from id3gen.emit.standards.outputs import (
    Total,
    build_conjunction,
    build_score_class,
    list_abstention_tests,
    list_class_weights,
    list_loss_totals,
    list_score_totals,
)
from id3gen.emit.standards.pmml_fields import FieldScope
from id3gen.emit.standards.pmml_strategy import add_strategy_outputs, coalesce_values, rank_losses
from id3gen.emit.standards.pmml_syntax import (
    DATA_TYPES,
    convert_predicate,
    format_constant,
    get_type_attributes,
    is_string_field,
    iter_cast_functions,
    wrap_constants_in_cdata,
)
from id3gen.emit.standards.pmml_trees import (
    convert_plan,
    create_mining_schema,
    create_null_leaf,
    create_tree_model,
    deduplicate_node_ids,
)
from id3gen.emit.standards.xml_document import create_element, serialize_document
from id3gen.rules.columns import Column
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.plan import Decision, Leaf, PlanNode, TerminalNode, Uncovered
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.validation import check_runnable

NAMESPACE = "http://www.dmg.org/PMML-4_4"


def render_pmml(ruleset: RuleSet, options: RenderOptions) -> str:
    check_runnable(ruleset)
    layout = build_model_layout(ruleset, options.reasons)
    check_expressible(layout, "PMML")
    document = serialize_document(_build_document(FieldScope(layout, options.reasons)))
    return wrap_constants_in_cdata(document)


def _create_data_field(column: Column) -> Element:
    data_type = "string" if is_string_field(column) else DATA_TYPES[column.data_type]
    values = [create_element("Value", value="NaN", property="missing")] * (data_type == "double")
    return create_element("DataField", values, name=column.name, **get_type_attributes(data_type))


def _has_uncovered_rows(node: PlanNode) -> bool:
    if isinstance(node, Decision):
        return any(_has_uncovered_rows(branch.child) for branch in node.branches)
    return isinstance(node, Uncovered)


def _create_class_nodes(ruleset: RuleSet, label: Field) -> Element:
    leaves = (
        create_element("Node", [convert_predicate(call("equal", label, text))], score=text)
        for text in map(format_constant, ruleset.classes)
    )
    return create_element("Node", [create_element("True"), *leaves])


def _to_derived_field(output_field: Element) -> Element:
    attributes = {key: output_field.get(key) for key in ("name", "optype", "dataType")}
    return create_element("DerivedField", output_field, **attributes)


def _build_document(scope: FieldScope) -> Element:
    ruleset = scope.ruleset
    model = _build_point_model(scope) if ruleset.points else _build_rule_model(scope)
    target = create_element(
        "DataField",
        (create_element("Value", value=format_constant(label)) for label in ruleset.classes),
        name=ruleset.target,
        **get_type_attributes(scope.class_type),
    )
    header = create_element(
        "Header",
        [create_element("Application", name="id3gen")],
        modelVersion=compute_fingerprint(ruleset),
    )
    casts = iter_cast_functions(model, scope.derived_fields)
    transformations = [*casts, *scope.lookup_functions, *scope.derived_fields]
    children = [
        header,
        create_element("DataDictionary", [target, *map(_create_data_field, ruleset.inputs)]),
        create_element("TransformationDictionary", transformations),
        model,
    ]
    return create_element("PMML", children, xmlns=NAMESPACE, version="4.4")


def _build_rule_model(scope: FieldScope) -> Element:
    ruleset = scope.ruleset

    def create_leaf(node: TerminalNode) -> Element:
        if not isinstance(node, Leaf):
            return create_null_leaf()
        rule = ruleset.rules[node.rule_index]
        probabilities = ruleset.probabilities[node.rule_index] if ruleset.probabilities else ()
        distributions = (
            create_element(
                "ScoreDistribution",
                value=format_constant(label),
                recordCount=format_constant(count),
                probability=format_constant(probability),
            )
            for label, count, probability in zip(
                ruleset.classes, rule.counts or (), probabilities, strict=False
            )
        )
        score = format_constant(rule.label)
        return create_element("Node", distributions, id=rule.id, score=score)

    scope.add_model_result(scope.names.prediction, scope.class_type, "predictedValue")
    scope.output_fields += (
        create_element(
            "OutputField",
            name=name,
            **get_type_attributes("double"),
            feature="probability",
            value=format_constant(label),
        )
        for name, label in zip(scope.names.probabilities, ruleset.classes, strict=False)
    )
    root = convert_plan(ruleset, scope.fields, scope.layout.rules.plan, create_leaf)
    has_class = scope.layout.rules.covers_every_row or _derive_class_presence(scope)
    class_rule = scope.read_rule_id("class rule", deduplicate_node_ids(root), has_class)
    add_strategy_outputs(scope, class_rule)
    children = [create_mining_schema(scope.fields, ruleset.target), scope.take_outputs(), root]
    return create_tree_model(children, "classification", ruleset.target)


def _derive_class_presence(scope: FieldScope) -> Field:
    layout = scope.layout
    is_covered: Expression = True
    if _has_uncovered_rows(layout.rules.plan):
        rules = layout.inlined_ruleset.rules
        tests = [build_conjunction(scope.ruleset, scope.fields, rule.conditions) for rule in rules]
        is_covered = join_operands("or", tests)
    abstains = join_operands("or", list_abstention_tests(layout, scope.fields))
    has_class = choose_first([(abstains, False)], is_covered)
    return scope.derive_field(scope.allocate_name("has class"), "boolean", has_class)


def _build_point_model(scope: FieldScope) -> Element:
    """Chain a tree per group, and one that gives the class."""
    ruleset, names = scope.ruleset, scope.names
    score_totals, loss_totals = list_score_totals(ruleset), list_loss_totals(scope.layout)
    totals = [*score_totals, *loss_totals.values()]
    terms: dict[str, list[Expression]] = {total.name: [total.initial] for total in totals}
    models = [
        _build_group_model(scope, number, group, totals, terms)
        for number, group in enumerate(scope.layout.groups, 1)
    ]
    abstains = join_operands("or", list_abstention_tests(scope.layout, scope.fields))
    if abstains is not False:
        abstains = scope.derive_field(scope.allocate_name("abstains"), "boolean", abstains)
    sums = [
        scope.define_field(f"total {name}", "double", join_operands("sum", terms[name]))
        for name in terms
    ]
    scores = sums[: len(score_totals)]

    def unless_abstained(expression: Expression) -> Expression:
        return choose_first([(abstains, None)], expression)

    rule_cases = (
        (build_conjunction(ruleset, scope.fields, rule.conditions), rule.id)
        for rule in scope.layout.inlined_ruleset.rules
    )
    class_rule = (
        scope.derive_field(
            scope.allocate_name("class rule"),
            "string",
            unless_abstained(choose_first(rule_cases, None)),
        )
        if ruleset.rules
        else None
    )
    label = build_score_class(ruleset, scores, list(map(format_constant, ruleset.classes)))
    if class_rule:
        rule_labels = {rule.id: format_constant(rule.label) for rule in ruleset.rules}
        label = coalesce_values(scope.define_lookup("rule class", class_rule, rule_labels), label)
    label = scope.define_field("class", "string", unless_abstained(label))
    local_fields = create_element(
        "LocalTransformations", map(_to_derived_field, scope.take_outputs())
    )
    scope.add_output(names.prediction, scope.class_type, label)
    for name, score in zip(names.scores, scores, strict=True):
        scope.add_output(name, "double", unless_abstained(score))
    weights = [
        scope.define_field(f"weight {name}", "double", weight)
        for name, weight in zip(
            names.probabilities, list_class_weights(ruleset, scores), strict=True
        )
    ]
    for name, weight in zip(names.probabilities, weights, strict=True):
        probability = call("/", weight, call("sum", *weights))
        scope.add_output(name, "double", unless_abstained(probability))
    margins = [call("-", scores[other], scores[own]) for other, own in ruleset.margin_pairs]
    cutoff_score = call("max", *margins) if margins else scores[0]
    bands = (
        (cutoff is None or call("lessThan", cutoff_score, cutoff), action)
        for action, cutoff in scope.layout.score_bands
    )
    losses = dict(zip(loss_totals, sums[len(scores) :], strict=True))
    add_strategy_outputs(
        scope,
        class_rule,
        unless_abstained(choose_first(bands, None)),
        list(map(unless_abstained, rank_losses(scope, losses))),
    )
    term_names = [
        term.name for items in terms.values() for term in items if isinstance(term, Field)
    ]
    schema = create_mining_schema([*scope.fields, *term_names], ruleset.target)
    children = [schema, scope.take_outputs(), local_fields, _create_class_nodes(ruleset, label)]
    models.append(create_tree_model(children, "classification", ruleset.target))
    segments = (
        create_element("Segment", [create_element("True"), model], id=str(number))
        for number, model in enumerate(models, 1)
    )
    segmentation = create_element("Segmentation", segments, multipleModelMethod="modelChain")
    return create_element(
        "MiningModel",
        [create_mining_schema(scope.fields, ruleset.target), segmentation],
        modelName=ruleset.target,
        functionName="classification",
    )


def _build_group_model(
    scope: FieldScope,
    number: int,
    group: GroupLayout,
    totals: Sequence[Total],
    terms: Mapping[str, list[Expression]],
) -> Element:
    """Return the tree of `group`, and append its output fields to `terms`."""
    assert scope.ruleset.points is not None
    rules = scope.ruleset.points.groups[number - 1].rules
    indexes = range(group.first_index, group.first_index + len(rules))
    first_total, *other_totals = [
        total for total in totals if any(index in total.addends for index in indexes)
    ] or totals[:1]

    def create_leaf(node: TerminalNode) -> Element:
        if not isinstance(node, Leaf):
            return create_element("Node", score="0")
        points = first_total.addends.get(indexes[node.rule_index], 0)
        return create_element("Node", id=rules[node.rule_index].id, score=str(points))

    root = convert_plan(scope.ruleset, scope.fields, group.matcher.plan, create_leaf)
    has_suffixes = deduplicate_node_ids(root)
    prefix = f"group {number}"
    terms[first_total.name].append(
        scope.add_model_result(f"{prefix} {first_total.name}", "double", "predictedValue")
    )
    if other_totals:
        rule_id = scope.read_rule_id(f"{prefix} rule", has_suffixes, True)
    for total in other_totals:
        addends = {
            rule.id: total.addends.get(index) for index, rule in zip(indexes, rules, strict=True)
        }
        lookup = scope.build_lookup(rule_id, addends, "double", 0)
        terms[total.name].append(scope.define_field(f"{prefix} {total.name}", "double", lookup))
    # A MiningSchema must have a field.
    input_names = group.matcher.input_names or list(scope.fields)[:1]
    schema = create_mining_schema(input_names, None if input_names else scope.ruleset.target)
    children = [schema, scope.take_outputs(), root]
    return create_tree_model(children, "regression", group.name)
