"""Render a rule set through a `rules.EXT.j2` template, with that format's context."""

from collections.abc import Mapping
from typing import Any

from id3gen.emit.options import RenderOptions
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.validation import check_runnable
lazy from id3gen.emit.generic_context import build_generic_context
lazy from id3gen.emit.jinja_environment import (
    get_environment,
    render_template,
)
lazy from id3gen.emit.json_file import build_json_context
lazy from id3gen.emit.model_layout import build_model_layout
lazy from id3gen.emit.python import build_python_context
lazy from id3gen.rules.fingerprint import compute_fingerprint

_OPTIONAL_PARTS = {"points": "the points", "strategy": "the actions", "reasons": "the reason codes"}
"""By template variable, what a template that does not read it would omit."""


def render_python(ruleset: RuleSet, options: RenderOptions) -> str:
    check_runnable(ruleset)
    context = build_python_context(build_model_layout(ruleset, options.reasons))
    return _render_rules_template(ruleset, "py", options, context)


def render_json(ruleset: RuleSet, options: RenderOptions) -> str:
    return _render_rules_template(ruleset, "json", options, {"json": build_json_context(ruleset)})


def render_generic(ruleset: RuleSet, extension: str, options: RenderOptions) -> str:
    check_runnable(ruleset)
    context = build_generic_context(build_model_layout(ruleset, options.reasons))
    return _render_rules_template(ruleset, extension, options, context)


def _render_rules_template(
    ruleset: RuleSet, extension: str, options: RenderOptions, context: Mapping[str, Any]
) -> str:
    """Render `rules.<extension>.j2` with `context` and the fingerprint of `ruleset`."""
    return render_template(
        get_environment(options.templates),
        f"rules.{extension}.j2",
        {**context, "fingerprint": compute_fingerprint(ruleset)},
        options.templates,
        {name: part for name, part in _OPTIONAL_PARTS.items() if context.get(name)},
    )
