"""Typer classes that skip its value conversion for strings and booleans.

That conversion imports pydantic, which is about a third of the run time of `check` or `compile`.
`parse_option_text` converts and validates the values of option groups instead.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from typer.core import TyperCommand, TyperGroup

_UNCONVERTED_TYPES = (str, str | None, list[str] | None, bool | None)


class TextParameterGroup(TyperGroup):
    def get_help_option(self, ctx: Any) -> Any:
        return _set_boolean_default(super().get_help_option(ctx))


class TextParameterCommand(TyperCommand):
    def __init__(self, *arguments: Any, callback: Callable[..., Any], **keywords: Any) -> None:
        super().__init__(*arguments, callback=callback, **keywords)
        declared = inspect.signature(callback).parameters
        for parameter in self.params:
            if getattr(parameter, "is_flag", False):
                _hide_value_placeholder(parameter)
            if declared[parameter.name].annotation.__origin__ in _UNCONVERTED_TYPES:
                parameter.process_value = partial(  # type: ignore[method-assign]
                    _pass_value_through, parameter.process_value, parameter.required
                )

    def get_help_option(self, ctx: Any) -> Any:
        return _set_boolean_default(super().get_help_option(ctx))


def _set_boolean_default(help_option: Any) -> Any:
    """Replace the default of None with False, for which typer skips conversion itself."""
    help_option.default = False
    _hide_value_placeholder(help_option)
    return help_option


def _hide_value_placeholder(flag: Any) -> None:
    """Typer's help shows `<bool>` after a flag, although a flag takes no value."""
    flag.metavar = ""


def _pass_value_through(
    process_value: Callable[[Any, Any], Any], is_required: bool, context: Any, value: Any
) -> Any:
    """Return `value` unchanged. If it is required and missing, let `process_value` raise."""
    return process_value(context, value) if is_required and value is None else value
