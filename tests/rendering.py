"""Render a plain rule set through the output format registry."""

import re

from id3gen.api.formats import OUTPUT_FORMATS, RenderRequest, get_format, render_output
from id3gen.emit.options import RenderOptions

REPORT_EXTENSIONS = [entry.extension for entry in OUTPUT_FORMATS if entry.is_report]


def render_ruleset(ruleset, extension, options=None):
    request = RenderRequest(ruleset, options or RenderOptions())
    return render_output(get_format(extension, request.options.templates), request).decode()


def render_report(ruleset, extension, *, evaluation=None, trace=None, templates=None):
    options = RenderOptions(templates=templates)
    request = RenderRequest(ruleset, options, evaluation, build_trace=lambda: trace)
    return render_output(get_format(extension, templates), request)


def mask_checksum(text):
    """Remove the checksum, which differs between any two different files."""
    return re.sub("checksum [0-9a-f]{16}", "checksum", text, count=1)
