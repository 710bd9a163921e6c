"""Build the context of the templates in templates/languages, and render them."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from id3gen.base.errors import Id3genError
from id3gen.emit.code_layout import iter_summary_lines
from id3gen.emit.jinja_environment import get_built_in_environment
from id3gen.emit.languages.conditions import ConditionFormatter
from id3gen.emit.languages.inputs import (
    BOOLEAN_CODES,
    MISSING_CODE,
    PENDING_CODE,
    UNSEEN_CODE,
    InputField,
    add_text_tables,
    list_input_fields,
)
from id3gen.emit.languages.language import JAVA, LANGUAGES, C, Language
from id3gen.emit.languages.matchers import MatcherWriter
from id3gen.emit.languages.outputs import INPUT_FLAGS, OutputWriter
from id3gen.emit.languages.parsers import (
    FIELD_WORDS,
    MAX_NOTATION_LENGTH,
    define_date_builder,
    define_parser,
    list_notations,
)
from id3gen.emit.languages.source_text import allocate_name, to_snake_case
from id3gen.emit.languages.tree_tables import (
    define_tree_functions,
    find_table_candidates,
    select_trees,
)
from id3gen.emit.languages.writer import ProgramWriter
from id3gen.emit.model_layout import build_model_layout
from id3gen.emit.options import RenderOptions
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.formatting import abbreviate_condition
from id3gen.rules.number_notation import NumberNotation
from id3gen.rules.ruleset import AnyRule, Condition, Label, RuleSet
from id3gen.rules.stored_values import list_known_texts
from id3gen.rules.text_matching import WHITESPACE
from id3gen.rules.validation import check_runnable

_IDENTIFIER = "[A-Za-z][A-Za-z0-9_]*"
_GO_KEYWORDS = """break case chan const continue default defer else fallthrough for func go goto if
import interface map package range return select struct switch type var"""
_RESERVED_PACKAGE_NAMES: dict[str, Collection[str]] = {
    "java": JAVA.reserved_words,
    "go": _GO_KEYWORDS.split(),
    "c": ("encode", "match"),  # These start the names of private functions.
}
# The types that a generated Java class declares or uses.
_JAVA_TYPE_NAMES = """ArrayList Arrays Boolean Double Entry Explanation HashMap Input Integer List
LocalDate Locale Long Map Matcher Math Normalizer Object Outcome Pattern PointLine Row Rule String
System ToDoubleFunction IllegalArgumentException java record var yield sealed permits"""
_MIN_BUFFER_SIZE = 1_024


def render_program(ruleset: RuleSet, extension: str, options: RenderOptions, file_stem: str) -> str:
    """Return the source file of a language, or for the extension `h` the header of C."""
    check_runnable(ruleset)
    language = C if extension == "h" else LANGUAGES[extension]
    context = _build_interface(ruleset, language, options, file_stem)
    if extension != "h":
        context |= _build_implementation(ruleset, language, options.reasons, context["fields"])
    template_name = "h" if extension == "h" else language.template_name
    template = get_built_in_environment().get_template(f"languages/{template_name}.j2")
    source = template.render(context)
    if language is C and re.search(r"(?<!\\)(\\\\)*\\000", source):
        raise Id3genError(f"{ruleset.source} has text with a NUL, which a C string cannot hold.")
    return source


def format_class_text(label: Label) -> str:
    """Return a class as a language without a type for it holds it."""
    return str(label).lower() if isinstance(label, bool) else str(label)


def get_label_type(classes: Sequence[Label]) -> str:
    """Return `bool` or `long` if that type holds all `classes`, and otherwise `text`."""
    if classes and all(isinstance(label, bool) for label in classes):
        return "bool"
    is_long = classes and all(type(label) is int and abs(label) < 2**63 for label in classes)
    return "long" if is_long else "text"


def _format_labels(classes: Sequence[Label], language: Language) -> list[str]:
    label_type = "text" if language is C else get_label_type(classes)
    is_dynamic = language.template_name == "script"
    suffix = language.literal_suffixes.get("long", "") * (label_type == "long")
    return [
        language.format_text(format_class_text(label))
        if isinstance(label, str) or (label_type == "text" and not is_dynamic)
        else format_class_text(label) + suffix
        for label in classes
    ]


def _resolve_names(language: Language, package: str | None, stem: str) -> dict[str, Any]:
    """Return the file's stem, and its Java or Go package or C prefix."""
    if language.template_name == "script":
        return {}
    reserved_words = _RESERVED_PACKAGE_NAMES[language.extension]
    if language is JAVA:
        if not re.fullmatch(_IDENTIFIER, stem) or stem in {
            *reserved_words,
            *_JAVA_TYPE_NAMES.split(),
        }:
            raise Id3genError(
                f"{stem}.java: the class is named after its file, and cannot have this name. "
                "Choose a name such as RiskModel.java."
            )
    elif package is None:
        package = to_snake_case(stem).replace("_", "_" if language is C else "")
        if not package[:1].isalpha() or package in reserved_words:
            package = f"model{package}"
    parts = [] if package is None else package.split(".") if language is JAVA else [package]
    if not all(re.fullmatch(_IDENTIFIER, part) and part not in reserved_words for part in parts):
        raise Id3genError(f"--package: {package!r} is not valid in a .{language.extension} file.")
    if language is C and re.search(r"[\"\\\0-\x1f]|\?\?", stem):
        raise Id3genError(f"C cannot include a header that is named {stem!r}.")
    return {"file_stem": stem, "package": package}


def _build_interface(
    ruleset: RuleSet, language: Language, options: RenderOptions, file_stem: str
) -> dict[str, Any]:
    """Return the variables that the public declarations need."""
    fields = list_input_fields(ruleset, language)
    used_keys = {"count"}
    class_stems = (to_snake_case(str(label)) for label in ruleset.classes)
    summary = list(iter_summary_lines(ruleset))
    return {
        **_resolve_names(language, options.package, file_stem),
        "language": language,
        "fingerprint": compute_fingerprint(ruleset),
        "summary": [
            language.format_comment(line)
            for line in summary[
                : next(i for i, line in enumerate(summary) if line[:7] == "Inputs:")
            ]
        ],
        "fields": fields,
        "data_types": {field.column.data_type for field in fields},
        "labels": _format_labels(ruleset.classes, language),
        "label_type": get_label_type(ruleset.classes),
        "class_names": [
            allocate_name(stem or str(index), used_keys) for index, stem in enumerate(class_stems)
        ],
        "group_count": len(ruleset.points.groups) if ruleset.points else 0,
        "score_count": ruleset.points.score_count if ruleset.points else 0,
        "reason_count": options.reasons,
    }


def _build_implementation(
    ruleset: RuleSet, language: Language, reason_count: int, fields: Sequence[InputField]
) -> dict[str, Any]:
    code = ProgramWriter(language)
    # A text's code is that of its category, so the conditions need not list spellings.
    columns = tuple(
        replace(column, spellings=()) if column.data_type == "text" and column.spellings else column
        for column in ruleset.columns
    )
    candidates = find_table_candidates(ruleset)
    layout = build_model_layout(replace(ruleset, columns=columns), reason_count, candidates)
    constants = {"missing_code": MISSING_CODE, "unseen_code": UNSEEN_CODE, **INPUT_FLAGS}
    if any(field.column.data_type == "boolean" for field in fields):
        constants |= {"false_code": BOOLEAN_CODES[False], "true_code": BOOLEAN_CODES[True]}
    if deferred_fields := [field for field in fields if field.is_deferred]:
        constants["pending_code"] = PENDING_CODE
    for name, value in constants.items():
        code.add_constant(name, value)
    code.add_texts("input_names", (field.column.name for field in fields), "The column names.")
    text_fields = [field for field in fields if field.column.data_type == "text"]
    text_tables = {field.name: add_text_tables(code, ruleset, field) for field in text_fields}

    conditions = ConditionFormatter(code, fields)
    trees = select_trees(layout)
    has_tree_scoring = bool(trees) and define_tree_functions(code, layout, trees, fields)
    MatcherWriter(code, conditions, layout, trees).define_matchers()
    conditions.define_range_search()
    OutputWriter(code, conditions, layout, fields, has_tree_scoring).define_outputs()
    if any(field.column.data_type == "date" for field in fields):
        define_date_builder(code)
    parsers = [define_parser(code, field) for field in fields if field.has_parser]
    notations = [item for parser in parsers for item in list_notations(parser.field.column)]
    has_field_notations = not all(isinstance(item, NumberNotation) for item in notations)
    if has_field_notations:
        code.add_lookup("field_words", FIELD_WORDS, "The value of a field that is not a number.")

    if ruleset.actions:
        code.add_texts("action_names", ruleset.actions, "By action index.")
    if layout.reasons:
        code.add_texts("reason_texts", layout.reasons.codes.texts, "By reason index.")
    deciding_rules: list[AnyRule] = [*ruleset.rules, *ruleset.policy]
    entries = _format_rules(ruleset, language, ((rule, None) for rule in deciding_rules))
    code.add_table("deciding_rules", "rule", entries, "The class rules, then the policy rules.")
    if ruleset.points:
        pairs = ((rule, group.name) for group in ruleset.points.groups for rule in group.rules)
        entries = _format_rules(ruleset, language, pairs)
        code.add_table("point_rules", "rule", entries, "By point rule index.")
    texts = (text for field in text_fields for text in list_known_texts(ruleset, field.column))
    return {
        "code": code,
        "text_tables": text_tables,
        "parsers": parsers,
        "is_logistic": ruleset.points and ruleset.points.scale.linear_total is None,
        "max_notation_length": MAX_NOTATION_LENGTH,
        "deferred_fields": deferred_fields,
        "tree_count": len(trees),
        "has_actions": bool(ruleset.actions),
        "has_number_notations": any(isinstance(item, NumberNotation) for item in notations),
        "has_field_notations": has_field_notations,
        # A C string has no NUL.
        "whitespace": [
            language.format_text(item) for item in WHITESPACE if item != "\0" or language is not C
        ],
        "whitespace_text": language.format_text(WHITESPACE),
        "buffer_size": max([_MIN_BUFFER_SIZE, *(8 * len(text) for text in texts)]),
    }


def _format_rules(
    ruleset: RuleSet, language: Language, rules: Iterable[tuple[AnyRule, str | None]]
) -> list[str]:
    """Return the table entry of each rule, which is paired with the name of its group."""
    format_text = cache(language.format_text)

    @cache
    def describe_condition(condition: Condition) -> str:
        return abbreviate_condition(ruleset.column[condition.column], condition.values)

    return [
        language.rule_entry.format(
            language.format_text(rule.id),
            format_text(group_name),
            language.format_text(" AND ".join(map(describe_condition, rule.conditions))),
            format_text(rule.reason),
        )
        for rule, group_name in rules
    ]
