"""The findings of `check`, adapted to the editor."""

import re
from collections.abc import Iterator
from dataclasses import replace

from id3gen.analysis.check_result import CheckResult, Finding
from id3gen.base.errors import suggest_names
from id3gen.base.text_format import format_count, format_list
from id3gen.rules.formatting import format_label
from id3gen.rules.grammar import parse_statements
from id3gen.rules.literal_parser import parse_literal_list
from id3gen.rules.ruleset import Label, RuleSet

_TARGET_LINE_PATTERN = re.compile(r"(?im)^[ \t]*TARGET\b.*")


def adapt_findings(checked: CheckResult, ruleset: RuleSet, text: str) -> CheckResult:
    """Add a fault for each class that the TARGET line of `text` lacks, and merge the overlaps."""
    class_findings = list(_find_undeclared_classes(ruleset, _parse_declared_classes(text)))
    reported_ids = {finding.rule for finding in class_findings}
    findings = [
        finding
        for finding in checked.findings
        if not (finding.kind == "class-typo" and finding.rule in reported_ids)
    ]
    overlaps = [finding for finding in findings if finding.kind == "overlap"]
    rule_ids = list(dict.fromkeys(finding.rule for finding in overlaps if finding.rule))
    if len(rule_ids) > 1:
        message = (
            f"An earlier rule with another outcome hides a part of "
            f"{format_count(len(rule_ids), 'rule')}: {format_list(rule_ids)}."
        )
        findings = [
            Finding("overlap", "fault", message),
            *(finding for finding in findings if finding.kind != "overlap"),
        ]
    return replace(checked, findings=(*class_findings, *findings))


def _parse_declared_classes(text: str) -> list[Label]:
    """Read the TARGET line alone, because the parser adds each rule's class to those it lists."""
    if (match := _TARGET_LINE_PATTERN.search(text)) is None:
        return []
    [statement], _ = parse_statements(match[0].strip() + "\n", "")
    literals = parse_literal_list(statement.children[1], "")
    return [literal.parse_label() for literal in literals]


def _find_undeclared_classes(ruleset: RuleSet, declared_classes: list[Label]) -> Iterator[Finding]:
    names = list(map(str, declared_classes))
    for rule in ruleset.rules if declared_classes else ():
        if rule.label not in declared_classes:
            message = (
                f"the TARGET line lists no class {format_label(rule.label)}. "
                f"{suggest_names(str(rule.label), names)} If it is a new class, add it there."
            )
            yield Finding("undeclared-class", "fault", message, rule.id, rule.line)
