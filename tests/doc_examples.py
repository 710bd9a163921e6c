"""Run the examples of a Markdown page, and replace their output with the actual output.

Each page runs in an empty directory with a copy of `examples/`. In a `console` block, a line that
starts with `$ ` is a command, and `# exit 1` after it is its expected exit code. HTML comments
directly above a block are directives:

    <!-- show: REGEX -->  Keep only the matching output lines. Repeatable.
    <!-- file: PATH -->   Write the block to PATH.
    <!-- edit: PATH -->   In PATH, replace the `-` lines of a `diff` block with its `+` lines.
"""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from id3gen.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), ROOT / "examples/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXECUTABLE_PAGES = [page for page in PAGES if "\n```console\n" in page.read_text("utf-8")]
ELLIPSIS = "..."

_CODE_BLOCK = re.compile(
    r"^(?P<directives>(?:<!-- \w+: .* -->\n)*)```(?P<language>\w*)\n(?P<code>(?:.*\n)*?)```$",
    re.MULTILINE,
)


class ExampleError(Exception):
    """An example fails, or a directive matches nothing."""


def run_page(markdown):
    """Return `markdown` with the actual output in each `console` block."""
    with TemporaryDirectory() as directory, chdir(directory):
        shutil.copytree(ROOT / "examples", "examples")
        return _CODE_BLOCK.sub(_run_block, markdown)


def _run_block(block):
    directives, language, code = block.group("directives", "language", "code")
    patterns = []
    for name, argument in re.findall(r"<!-- (\w+): (.*) -->", directives):
        match name:
            case "file":
                Path(argument).write_text(code, "utf-8")
            case "edit":
                _apply_diff(Path(argument), code)
            case "show":
                patterns.append(argument)
            case _:
                raise ExampleError(f"unknown directive {name!r}")
    if language == "console":
        code = _run_session(code, patterns)
    return f"{directives}```{language}\n{code}```"


def _apply_diff(path, diff):
    old_text, new_text = (
        "\n".join(line[1:] for line in diff.splitlines() if line[0] in (" ", sign)) for sign in "-+"
    )
    text = path.read_text("utf-8")
    if text.count(old_text) != 1:
        raise ExampleError(f"{path} has {old_text!r} {text.count(old_text)} times, expected once")
    path.write_text(text.replace(old_text, new_text), "utf-8")


def _run_session(session, patterns):
    commands = re.findall(r"^\$ ((?:.*\\\n)*.*)", session, re.MULTILINE)
    outputs = [_run_command(command).splitlines() for command in commands]
    for pattern in patterns:
        if not any(re.search(pattern, line) for lines in outputs for line in lines):
            raise ExampleError(f"no output line of {commands} matches {pattern!r}: {outputs}")
    return "".join(
        f"{line}\n"
        for command, lines in zip(commands, outputs, strict=True)
        for line in (f"$ {command}", *_select_lines(lines, patterns))
    )


def _select_lines(lines, patterns):
    selected = []
    for line in lines:
        if not patterns or any(re.search(pattern, line) for pattern in patterns):
            # The last digits of a probability can depend on the processor.
            selected.append(re.sub(r"\b(0\.\d{4})\d{8,}", rf"\1{ELLIPSIS}", line.rstrip()))
        elif selected[-1:] != [ELLIPSIS]:
            selected.append(ELLIPSIS)
    return selected


def _run_command(command):
    """Return the standard output and standard error of `command`, interleaved."""
    program, *arguments = shlex.split(command.replace("\\\n", " "), comments=True)
    if program == "cd":
        os.chdir(*arguments)
        return ""
    exit_code, output = _run_cli(arguments) if program == "id3gen" else _run_in_shell(command)
    comment = re.search(r"# exit (\d)$", command)
    expected_exit_code = int(comment[1]) if comment else 0
    if exit_code != expected_exit_code:
        raise ExampleError(
            f"`{command}` exited with {exit_code}, expected {expected_exit_code}:\n{output}"
        )
    return output


def _run_cli(arguments):
    """Run id3gen in this process, which saves its start-up time."""
    output, exit_code = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), 0
    with redirect_stdout(output), redirect_stderr(output):
        try:
            main(arguments)
        except SystemExit as system_exit:
            exit_code = system_exit.code or 0
    return exit_code, output.buffer.getvalue().decode()


def _run_in_shell(command):
    search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    process = subprocess.run(
        command,
        shell=True,
        env=os.environ | {"PATH": search_path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        check=False,
    )
    return process.returncode, process.stdout
