"""Expand option groups into a command's flags."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from id3gen.cli.console import print_library_messages
lazy from id3gen.base.option_fields import (
    OptionField,
    OptionGroup,
    get_option_fields,
    parse_option_text,
)

RuleFileArgument = Annotated[
    str, typer.Argument(metavar="RULES", help="A rule file: .rules, .json or .xlsx.")
]
FlagValues = dict[str, Any]
"""The validated values of the flags that were given, by library keyword."""


class FlagGroups:
    """In `Annotated[FlagValues, FlagGroups(...)]`, the groups whose flags a parameter receives.

    With `is_negatable`, each boolean flag also has a `--no-` form.
    """

    def __init__(self, *groups: type[OptionGroup], is_negatable: bool = False) -> None:
        self.groups, self.is_negatable = groups, is_negatable


def bind_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Return `command` with one typer parameter for each option in its `FlagGroups`."""
    parameters: dict[str, inspect.Parameter] = {}
    groups_by_parameter: dict[str, FlagGroups] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        match parameter.annotation.__metadata__:
            case [FlagGroups() as flag_groups]:
                groups_by_parameter[name] = flag_groups
            case _:
                parameters[name] = parameter.replace(kind=parameter.KEYWORD_ONLY)
    plain_names = list(parameters)
    for flag_groups in groups_by_parameter.values():
        for group in flag_groups.groups:
            # Groups share one flag for an option that both declare, such as `table`.
            for name, field in get_option_fields(group).items():
                parameters[name] = _build_parameter(field, group.title, flag_groups.is_negatable)

    @functools.wraps(command)
    def run_command(**values: Any) -> None:
        arguments = {name: values[name] for name in plain_names}
        for parameter_name, flag_groups in groups_by_parameter.items():
            arguments[parameter_name] = {
                name: parse_option_text(field, values[name])
                for name, field in get_option_fields(*flag_groups.groups).items()
                if values[name] not in (None, (), [])
            }
        with print_library_messages():
            command(**arguments)

    run_command.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    run_command.__annotations__ = {name: item.annotation for name, item in parameters.items()}
    return run_command


def _build_parameter(
    field: OptionField, title: str | None, is_negatable: bool
) -> inspect.Parameter:
    """Default to None, so that an absent flag differs from one given with its default value."""
    flag, description = field.flag, field.description
    if field.is_boolean and is_negatable:
        name = flag.removeprefix("--")
        flag += f"/--{name.removeprefix('no-')}" if name.startswith("no-") else f"/--no-{name}"
    if field.choices:
        description += f" One of: {', '.join(field.choices)}."
    if field.default:
        description += f" Default: {field.default}."
    option = typer.Option(
        flag,
        help=description,
        metavar="CHOICE" if field.choices else field.metavar,
        show_default=False,
        rich_help_panel=title,
    )
    value_type: Any = bool if field.is_boolean else list[str] if field.is_repeatable else str
    return inspect.Parameter(
        field.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[value_type | None, option],
    )
