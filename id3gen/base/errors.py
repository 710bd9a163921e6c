"""The exceptions for user errors, and name suggestions for their messages."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, Self
lazy import shlex

type Remedy = Mapping[str, Any]
"""The options that would resolve an error, by library keyword."""

_MAX_LISTED_NAMES = 12
_MAX_LISTED_PROBLEMS = 20


class Id3genError(ValueError):
    """Invalid input or usage. The command line prints the message and exits with code 2."""

    remedy: Remedy = frozendict()

    def with_remedy(self, **options: Any) -> Self:
        self.remedy = merge_remedies([self.remedy, options])
        return self

    def list_problems(self) -> Sequence[Id3genError]:
        return [self]


class CombinedError(Id3genError):
    """Several problems in one input. With `is_solved`, it was read without error with `remedy`."""

    def __init__(self, problems: Sequence[Id3genError], is_solved: bool) -> None:
        super().__init__(problems, is_solved)
        self.problems, self.is_solved = problems, is_solved
        self.remedy = merge_remedies(problem.remedy for problem in problems)

    def __str__(self) -> str:
        return self.format_message()

    def list_problems(self) -> Sequence[Id3genError]:
        return self.problems

    def format_message(self, command: Sequence[str] = ()) -> str:
        """List the problems, and then the flags of `remedy` appended to `command`."""
        lines = [f"{len(self.problems):,} problems:"]
        lines += [f"- {problem}" for problem in self.problems[:_MAX_LISTED_PROBLEMS]]
        if len(self.problems) > _MAX_LISTED_PROBLEMS:
            lines.append(f"- {len(self.problems) - _MAX_LISTED_PROBLEMS:,} more.")
        if self.remedy:
            subject = "This command resolves" if command else "These options resolve"
            lines.append(
                f"{subject} {'all' if self.is_solved else 'some'} of them. "
                "Where a problem lists alternatives, check the choice:"
            )
            lines.append(f"  {shlex.join([*command, *_iter_flags(self.remedy)])}")
        return "\n".join(lines)


def combine_errors(errors: Iterable[Id3genError], *, is_solved: bool = False) -> Id3genError:
    """Return one error for the distinct problems in `errors`, of which there is at least one."""
    problems = {str(problem): problem for error in errors for problem in error.list_problems()}
    first_problem, *other_problems = problems.values()
    return CombinedError(list(problems.values()), is_solved) if other_problems else first_problem


def merge_remedies(remedies: Iterable[Remedy]) -> dict[str, Any]:
    """Return the union of `remedies`. Lists and mappings accumulate; other values are replaced."""
    merged: dict[str, Any] = {}
    for remedy in remedies:
        for name, value in remedy.items():
            match value:
                case list() | tuple():
                    merged[name] = list(dict.fromkeys([*merged.get(name, ()), *value]))
                case dict():
                    merged[name] = merged.get(name, {}) | value
                case _:
                    merged[name] = value
    return merged


def _iter_flags(remedy: Remedy) -> Iterator[str]:
    for name, value in remedy.items():
        flag = "--type" if name == "types" else f"--{name.replace('_', '-')}"
        if value is True:
            yield flag
        elif isinstance(value, dict):
            yield from (text for key, item in value.items() for text in (flag, f"{key}={item}"))
        else:
            items = value if isinstance(value, list) else [value]
            yield from (text for item in items for text in (flag, str(item)))


def suggest_names(invalid_name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence with the `valid_names` closest to `invalid_name`, or else the first few."""
    names = list(valid_names)
    names_by_casefold = {name.casefold(): name for name in names}
    matches = get_close_matches(invalid_name.casefold(), names_by_casefold, n=3)
    if matches:
        return f"Did you mean {' or '.join(repr(names_by_casefold[match]) for match in matches)}?"
    if not names:
        return ""
    ellipsis = ", ..." if len(names) > _MAX_LISTED_NAMES else ""
    return f"Choose from {', '.join(map(repr, names[:_MAX_LISTED_NAMES]))}{ellipsis}."
