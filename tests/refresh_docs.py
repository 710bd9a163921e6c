"""Regenerate the command reference, the files in examples/ and the output that the docs show.

Usage: python tests/refresh_docs.py [PAGE ...]. With pages, only their output is regenerated.
"""

import sys
from pathlib import Path

from command_reference import render_command_reference
from doc_examples import EXECUTABLE_PAGES, ROOT, run_page

import id3gen

COMMAND_REFERENCE = ROOT / "docs/commands.md"
EXAMPLE_TARGETS = {"tennis": "Play", "credit_risk": "Class"}


def train_example(name):
    """Return the rules of `examples/<name>`, and the paths of its generated files."""
    table = ROOT / "examples" / name / f"{name}.csv"
    paths = [table.with_suffix(suffix) for suffix in (".rules", ".py", ".sql", ".json")]
    return id3gen.train(table, EXAMPLE_TARGETS[name]), paths


def refresh_docs(pages):
    if not pages:
        COMMAND_REFERENCE.write_text(render_command_reference(), "utf-8")
        for name in EXAMPLE_TARGETS:
            rules, paths = train_example(name)
            rules.save(*paths, table=name, force=True)
    for page in pages or EXECUTABLE_PAGES:
        page.write_text(run_page(page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    refresh_docs([Path(argument) for argument in sys.argv[1:]])
