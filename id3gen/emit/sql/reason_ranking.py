"""Rank the reason codes of a point model, with integer arithmetic that every dialect has.

Each candidate has the key `loss * modulus - number`, where `number` counts the texts from 1. Keys
sort as the reasons rank, are positive only for a loss, and have a remainder that names the text.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import batched, groupby

from id3gen.base.errors import Id3genError
from id3gen.emit.sql.blocks import (
    Term,
    format_greatest,
    format_searched_case,
    format_simple_case,
    format_sum,
)
from id3gen.emit.sql.literals import format_string
from id3gen.emit.sql.model_cases import ModelCases, list_rule_numbers
from id3gen.emit.sql.select_list import NULL_TEXT
from id3gen.emit.sql.stages import StageBuilder
from id3gen.rules.reason_codes import ReasonCodes

_MAX_BRANCH_COUNT = 12


def list_ranked_reasons(
    cases: ModelCases,
    codes: ReasonCodes,
    stages: StageBuilder,
    rule_references: tuple[str, str],
    reason_count: int,
) -> list[str]:
    """Return a block per rank. `rule_references` are the numbers of the policy and class rule."""
    dialect, modulus = cases.dialect, 10 ** len(str(len(codes.texts)))
    format_big_integer = dialect.as_big_integer.format
    guards = [replace(guard, result="0") for guard in cases.guards]
    # A row that has no score has no losses, so its factor is 0.
    factor_sql = format_big_integer(x=format_searched_case((), str(modulus), guards))
    factor = stages.add_value("scored", "loss_factor", factor_sql)
    is_64_bit = cases.ruleset.points is not None and not cases.ruleset.points.fits_32_bits
    key_blocks = [
        f"{terms[0].sql if len(terms) == 1 else format_sum(dialect, terms, is_64_bit)}"
        f" * {factor} - {text_index + 1}"
        for text_index, terms in sorted(_collect_loss_terms(cases, codes, stages).items())
    ]
    # The reasons of the policy rule and the class rule rank above any sum of losses.
    loss = sum(
        max([0, *(item.points for losses in group for item in losses)]) for group in codes.groups
    )
    if (loss + reason_count + 1) * modulus >= 2**63:
        raise Id3genError(
            f"--reasons: ranking {len(codes.texts):,} reason texts by up to {loss:,} points "
            "overflows a 64-bit integer in SQL. Divide the points by a power of 10."
        )
    policy_number, rule_number = rule_references
    rule_texts = [(rule_number, codes.rules, rank) for rank in reversed(range(reason_count))]
    for number, rows, rank in [*rule_texts, (policy_number, [(x,) for x in codes.policy], 0)]:
        loss += 1
        if results := [
            (position, str(loss * modulus - row[rank] - 1))
            for position, row in enumerate(rows, 1)
            if rank < len(row)
        ]:
            key_blocks.append(format_big_integer(x=format_simple_case(number, results, "0")))
    keys = [
        stages.add_value("reason_keys", f"key_{number}", block)
        for number, block in enumerate(key_blocks, 1)
    ]
    texts = [
        (modulus - number, format_string(dialect, text))
        for number, text in enumerate(codes.texts, 1)
    ]
    remainders = (
        dialect.remainder.format(x=stages.export_value(key), divisor=modulus)
        for key in _add_ranked_keys(cases, stages, keys, min(reason_count, len(keys)))
    )
    reasons = [format_simple_case(remainder, texts) for remainder in remainders]
    return reasons + [NULL_TEXT] * (reason_count - len(reasons))


def _collect_loss_terms(
    cases: ModelCases, codes: ReasonCodes, stages: StageBuilder
) -> dict[int, list[Term]]:
    """Return the terms of the loss of each text, by its index."""
    terms_by_text: dict[int, list[Term]] = defaultdict(list)
    for group_index, (group, rows) in enumerate(zip(cases.groups, codes.groups, strict=True)):
        losses_by_text: dict[int, dict[str, str]] = defaultdict(dict)
        numbers = list_rule_numbers(group.rules)
        for number, losses in zip(numbers, rows, strict=True):
            for text_index, points in losses:
                losses_by_text[text_index][number] = str(points)
        if len(losses_by_text) == 1:
            [(text_index, losses_by_number)] = losses_by_text.items()
            results = [losses_by_number.get(number, "0") for number in numbers]
            terms_by_text[text_index].append(cases.build_group_term(group_index, results))
        elif losses_by_text:
            match_sql, comment = cases.build_group_term(group_index, numbers)
            match = stages.add_value("scored", f"match_{group_index + 1}", match_sql)
            for text_index, losses_by_number in losses_by_text.items():
                loss_sql = _format_loss_search(match, losses_by_number, len(numbers))
                terms_by_text[text_index].append(Term(loss_sql, comment))
    return terms_by_text


def _format_loss_search(match: str, losses_by_number: Mapping[str, str], number_count: int) -> str:
    """Return the loss of the rule whose number is `match`, in a logarithmic number of steps."""
    if len(losses_by_number) <= _MAX_BRANCH_COUNT:
        return format_simple_case(match, losses_by_number.items(), "0")
    # The adjacent leaves of a tree often have the same loss.
    runs = groupby(range(number_count), lambda number: losses_by_number.get(str(number), "0"))
    ranges = [(max(numbers), loss) for loss, numbers in runs]
    while len(ranges) > 1:
        ranges = [
            (
                batch[-1][0],
                format_searched_case(
                    [(f"{match} <= {last_number}", sql) for last_number, sql in batch[:-1]],
                    batch[-1][1],
                ),
            )
            for batch in batched(ranges, _MAX_BRANCH_COUNT, strict=False)
        ]
    return ranges[0][1]


def _add_ranked_keys(
    cases: ModelCases, stages: StageBuilder, keys: Sequence[str], rank_count: int
) -> list[str]:
    """Return references to the greatest of `keys` in descending order, with 0 for no loss."""
    ranked_keys: list[str] = []
    for rank in range(1, rank_count + 1):
        candidates = [
            f"CASE WHEN {key} < {ranked_keys[-1]} THEN {key} ELSE 0 END" if ranked_keys else key
            for key in keys
        ]
        greatest = format_greatest(cases.dialect, ["0", *candidates])
        ranked_keys.append(stages.add_value(f"ranked_{rank}", f"rank_{rank}", greatest))
    return ranked_keys
