"""Lint a rule set. Every finding is proved from the conditions, with no sampling."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from id3gen.analysis.bit_masks import iter_set_bits
from id3gen.analysis.check_context import CheckContext
from id3gen.analysis.check_result import CheckResult, Finding
from id3gen.analysis.coverage import find_uncovered_regions
from id3gen.analysis.lint_checks import (
    find_lint_issues,
    find_policy_typos,
    find_zero_count_policy_rules,
    find_zero_count_rules,
)
from id3gen.analysis.monotonicity import find_missing_positive_class, find_monotonicity_violations
from id3gen.analysis.point_checks import find_cutoff_issues, find_point_issues
from id3gen.analysis.redundancy import find_redundancies
from id3gen.analysis.region_search import MAX_STEPS
from id3gen.analysis.rule_lists import extract_class_rules, extract_group, extract_policy
from id3gen.analysis.shadowing import count_overrides, find_shadowed_rules
from id3gen.base.gc_control import pause_gc
from id3gen.rules.ruleset import RuleSet
lazy from id3gen.analysis.point_monotonicity import find_point_violations

_SEVERITY_ORDER = ("fault", "undecided", "note")
_MAX_WARNING_STEPS = MAX_STEPS // 10
"""The budget of `find_unreachable_rules`, which runs on every `compile`."""


@pause_gc()
def check_ruleset(ruleset: RuleSet, max_steps: int = MAX_STEPS) -> CheckResult:
    """Run every check. Each has `max_steps` search steps, and a finding if it needs more."""
    findings = [*find_lint_issues(ruleset), *find_missing_positive_class(ruleset)]
    reported_ids = {finding.rule for finding in findings if finding.severity == "fault"}
    search_findings: list[Finding] = []
    for rule_list in _iter_partial_lists(ruleset):
        search_findings += _find_unreachable_in_list(rule_list, max_steps)
    if ruleset.points:
        search_findings += find_point_violations(ruleset, max_steps)
    elif ruleset.rules:
        search_findings += _check_class_rules(ruleset, max_steps, findings)
    findings += (
        finding
        for finding in search_findings
        if finding.kind != "impossible" or finding.rule not in reported_ids
    )
    findings += [*find_point_issues(ruleset), *find_cutoff_issues(ruleset)]
    faulty_ids = {finding.rule for finding in findings if finding.severity == "fault"}
    findings += find_zero_count_policy_rules(
        rule for rule in ruleset.policy if rule.id not in faulty_ids
    )
    findings.sort(key=lambda finding: (_SEVERITY_ORDER.index(finding.severity), finding.line or 0))
    located_findings = (
        replace(finding, location=ruleset.format_location(finding.line, finding.column))
        for finding in findings
    )
    return CheckResult(ruleset.source, len(ruleset.all_rules), tuple(located_findings))


@pause_gc()
def find_unreachable_rules(ruleset: RuleSet) -> list[Finding]:
    """Return an error for each rule or cut-off that is proved, or very likely, never to fire."""
    rule_lists = list(_iter_partial_lists(ruleset))
    if ruleset.rules and not ruleset.points:
        rule_lists.append(extract_class_rules(ruleset))
    findings = [
        *(
            item
            for rules in rule_lists
            for item in _find_unreachable_in_list(rules, _MAX_WARNING_STEPS)
        ),
        *(finding for finding in find_cutoff_issues(ruleset) if finding.kind == "unreachable"),
        *find_policy_typos(ruleset),
    ]
    errors = (finding for finding in findings if finding.severity == "fault")
    return sorted(errors, key=lambda finding: finding.line or 0)


def _iter_partial_lists(ruleset: RuleSet) -> Iterator[RuleSet]:
    """Yield the first-match lists that may overlap, and need not cover every row."""
    if ruleset.policy:
        yield extract_policy(ruleset)
    if ruleset.points:
        yield from (extract_group(ruleset, group) for group in ruleset.points.groups)
        if ruleset.rules:
            yield extract_class_rules(ruleset)


def _find_unreachable_in_list(rule_list: RuleSet, max_steps: int) -> list[Finding]:
    context = CheckContext(rule_list, max_steps)
    satisfiable_indexes, findings = _check_satisfiability(context)
    return [*findings, *find_shadowed_rules(context, satisfiable_indexes, overlap_stop=0)]


def _check_class_rules(
    ruleset: RuleSet, max_steps: int, lint_findings: Sequence[Finding]
) -> list[Finding]:
    context = CheckContext(extract_class_rules(ruleset), max_steps)
    satisfiable_indexes, findings = _check_satisfiability(context)
    # Rules that were typed above a trained tree are meant to overlap it.
    stop = (count_overrides(context) if ruleset.training else 0) or len(ruleset.rules)
    coverage_findings = list(find_uncovered_regions(context))
    findings += [*coverage_findings, *find_shadowed_rules(context, satisfiable_indexes, stop)]
    findings += find_monotonicity_violations(context, has_uncovered_rows=bool(coverage_findings))
    # A note on a rule's counts or redundancy would distract from an error in that rule.
    skipped_ids = {
        finding.rule
        for finding in (*lint_findings, *findings)
        if finding.severity == "fault" or finding.kind == "unreachable"
    }
    # Without their counts, rules of one class that rank risk would all seem redundant.
    if not ruleset.stale_counts:
        findings += find_redundancies(
            context,
            [
                index
                for index in satisfiable_indexes
                if index < stop and ruleset.rules[index].id not in skipped_ids
            ],
        )
    if not ruleset.policy:  # A policy takes rows from the counts of the rules beneath it.
        findings += find_zero_count_rules(
            rule for rule in ruleset.rules[:stop] if rule.id not in skipped_ids
        )
    return findings


def _check_satisfiability(context: CheckContext) -> tuple[list[int], list[Finding]]:
    """Return the indexes of the satisfiable rules, and a finding for each other rule."""
    all_rules = context.search.all_rules
    satisfiable_rules = context.search.find_intersecting_rules({}) & all_rules
    return list(iter_set_bits(satisfiable_rules)), [
        context.create_finding("impossible", "fault", "no row can satisfy this rule.", index)
        for index in iter_set_bits(all_rules & ~satisfiable_rules)
    ]
