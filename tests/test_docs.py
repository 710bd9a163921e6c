"""The docs and the examples match the product. `python tests/refresh_docs.py` regenerates them."""

import doctest
import re
import shutil
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from command_reference import get_commands, render_command_reference
from doc_examples import EXECUTABLE_PAGES, PAGES, ROOT, ExampleError, run_page
from markdown_it import MarkdownIt
from refresh_docs import COMMAND_REFERENCE, EXAMPLE_TARGETS, train_example

import id3gen

REFRESH_HINT = "run `python tests/refresh_docs.py`"


def get_page_name(page):
    return page.relative_to(ROOT).as_posix()


def parse_page(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def list_code_blocks(pages, language):
    return [token.content for page in pages for token in parse_page(page) if token.info == language]


def list_links(page):
    """Return the path and the anchor of each relative link and image."""
    tokens = [child for token in parse_page(page) for child in token.children or ()]
    urls = [
        urlsplit(url) for token in tokens if (url := token.attrGet("href") or token.attrGet("src"))
    ]
    return [
        ((page.parent / (url.path or page.name)).resolve(), url.fragment)
        for url in urls
        if not url.scheme
    ]


def list_anchors(page):
    """Return the anchors that GitHub gives the headings."""
    tokens = parse_page(page)
    return [
        re.sub(r"[^\w -]", "", tokens[index + 1].content.lower()).replace(" ", "-")
        for index, token in enumerate(tokens)
        if token.type == "heading_open"
    ]


@pytest.mark.parametrize("page", EXECUTABLE_PAGES, ids=get_page_name)
def test_page_shows_the_actual_output(page):
    markdown = page.read_text("utf-8")
    assert run_page(markdown) == markdown, REFRESH_HINT


def test_every_guide_is_executable():
    guides = set(ROOT.glob("docs/guides/*.md"))
    assert guides
    assert guides <= set(EXECUTABLE_PAGES)


def test_run_page_replaces_stale_output_and_elides_other_lines():
    page = "<!-- show: ^b -->\n```console\n$ printf 'a\\nb\\nc\\nd\\n'\n{}```\n"
    assert run_page(page.format("stale\n")) == page.format("...\nb\n...\n")


@pytest.mark.parametrize(
    ("markdown", "message"),
    [
        ("```console\n$ id3gen check absent.rules\n```", "exited with 2, expected 0"),
        ("```console\n$ echo a  # exit 1\n```", "exited with 0, expected 1"),
        ("<!-- show: b -->\n```console\n$ echo a\n```", "no output line"),
        ("<!-- edit: examples/README.md -->\n```diff\n-absent\n```", "0 times"),
        ("<!-- shwo: a -->\n```console\n$ echo a\n```", "unknown directive"),
    ],
)
def test_run_page_rejects_a_broken_example(markdown, message):
    with pytest.raises(ExampleError, match=message):
        run_page(markdown)


def test_command_reference_is_current():
    assert COMMAND_REFERENCE.read_text("utf-8") == render_command_reference(), REFRESH_HINT


@pytest.mark.parametrize("name", EXAMPLE_TARGETS)
def test_example_outputs_are_current(name):
    rules, paths = train_example(name)
    assert not rules.find_outdated(*paths, table=name), REFRESH_HINT


@pytest.mark.parametrize("page", PAGES, ids=get_page_name)
def test_links_and_anchors_resolve(page):
    broken_links = [
        f"{path}#{anchor}"
        for path, anchor in set(list_links(page))
        if not path.exists() or (anchor and anchor not in list_anchors(path))
    ]
    assert broken_links == []


def test_index_links_to_every_page():
    index = ROOT / "docs/README.md"
    linked_paths = {index, *(path for path, _ in list_links(index))}
    assert set(ROOT.glob("docs/**/*.md")) - linked_paths == set()


def test_pages_named_in_source_files_exist():
    page_names = {
        name
        for pattern in ("id3gen/**/*.py", "templates/**/*.j2", "tests/**/*.py", "benchmarks/*.py")
        for path in ROOT.glob(pattern)
        for name in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text("utf-8"))
    }
    assert page_names
    assert [name for name in page_names if not (ROOT / name).exists()] == []


def test_commands_in_shell_blocks_use_existing_flags():
    commands = get_commands()
    usages = re.findall(r"(?m)^id3gen (\w+)([^#\n]*)", "".join(list_code_blocks(PAGES, "sh")))
    assert usages
    for name, arguments in usages:
        flags = {flag for option in commands[name].params for flag in option.opts}
        assert set(re.findall(r" (--?[a-z][\w-]*)", arguments)) <= flags, arguments


def test_rule_examples_parse():
    examples = list_code_blocks(PAGES, "rules")
    assert examples
    for text in examples:
        assert id3gen.loads(text).ruleset.all_rules, text


def test_generated_python_examples_run(tmp_path, monkeypatch):
    shutil.copy(ROOT / "examples/credit_risk/credit_risk.py", tmp_path / "risk.py")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "risk", raising=False)
    session = "\n".join(list_code_blocks([ROOT / "docs/python.md"], "pycon"))
    test = doctest.DocTestParser().get_doctest(session, {}, "python.md", None, 0)
    result = doctest.DocTestRunner().run(test)
    del sys.modules["risk"]
    assert (result.failed, result.attempted > 0) == (0, True)


def test_library_examples_run(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for code in list_code_blocks([ROOT / "docs/library.md"], "python"):
        exec(code, {})
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "best.py",
        "credit.rules",
        "credit.sql",
    ]
