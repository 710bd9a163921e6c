"""Print the result of `check`, `diff` or `evaluate` as text or JSON."""

from typing import Annotated, Any, Protocol
lazy import json

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


class PrintableResult(Protocol):
    def to_json(self) -> dict[str, Any]: ...

    def report_lines(self) -> list[str]: ...


def print_result(result: PrintableResult, as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps(result.to_json(), indent=2, ensure_ascii=False, allow_nan=False))
    elif lines := result.report_lines():
        typer.echo("\n".join(lines))
