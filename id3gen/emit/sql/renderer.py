"""Render a rule set as SQL."""

from id3gen.base.gc_control import pause_gc
from id3gen.emit.jinja_environment import get_environment, render_template
from id3gen.emit.options import RenderOptions
from id3gen.emit.sql.query import build_sql_context
from id3gen.emit.sql.staged_query import build_staged_context
from id3gen.emit.sql.statement import finalize_sql
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.validation import check_runnable


@pause_gc()
def render_sql(ruleset: RuleSet, options: RenderOptions) -> str:
    check_runnable(ruleset)
    build_context = build_staged_context if ruleset.points or ruleset.policy else build_sql_context
    context = {
        "sql": build_context(ruleset, options),
        "fingerprint": compute_fingerprint(ruleset),
    }
    environment = get_environment(options.templates)
    return finalize_sql(
        render_template(environment, "rules.sql.j2", context, options.templates), options
    )
