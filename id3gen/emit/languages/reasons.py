"""Define the functions that rank a row's reason codes, from the tables of a `ReasonLayout`."""

from collections.abc import Iterable, Sized
from itertools import accumulate, chain

from id3gen.emit.languages.writer import ProgramWriter
from id3gen.emit.model_layout import ModelLayout, ReasonLayout


def define_reason_ranking(code: ProgramWriter, layout: ModelLayout, reasons: ReasonLayout) -> None:
    """Define `add_rule_reasons` and, with points, `add_point_reasons`."""
    count = code.format_outcome_field("reason_count")
    comment = "Appends a reason, unless the outcome has enough."
    with (
        code.define("add_reason", {"reason": "int", "outcome": "outcome"}, None, comment),
        code.open_if(f"{count} < {reasons.reason_count}"),
    ):
        code.write(f"{code.format_outcome_field('reasons')}[{count}] = reason")
        code.write(f"{count}++")
    lists = [indexes[: reasons.reason_count] for indexes in reasons.codes.rules]
    lists += [(index,) for index in reasons.codes.policy]
    table = code.add_numbers("rule_reasons", "int", chain(*lists), "The reasons of all rules.")
    starts = _add_starts(code, "rule_reason_starts", lists, table)
    comment = "Appends the reasons of a rule, whose index can be -1."
    with (
        code.define("add_rule_reasons", {"rule": "int", "outcome": "outcome"}, None, comment),
        code.open_if(f"rule >= 0 && rule < {len(lists)}"),
    ):
        code.declare("int", "next", "rule + 1")
        with code.open_for("index", f"{starts}[next]", f"{starts}[rule]"):
            code.write(code.format_call("add_reason", f"{table}[index]", "outcome"))
    if layout.ruleset.points:
        _define_point_reasons(code, reasons)


def _add_starts(code: ProgramWriter, name: str, lists: Iterable[Sized], table: str) -> str:
    starts = accumulate(map(len, lists), initial=0)
    return code.add_numbers(name, "int", starts, f"The index of each rule's first item in {table}.")


def _define_point_reasons(code: ProgramWriter, reasons: ReasonLayout) -> None:
    get_field, text_count = code.format_outcome_field, len(reasons.codes.texts)
    comment = "Appends the reasons that lost points, by descending loss."
    with code.define("add_point_reasons", {"outcome": "outcome"}, None, comment):
        if not text_count:
            return
        changes = list(chain(*reasons.loss_changes))
        comment = "By reason, in hundredths of a point, for a row that matches no point rule."
        initial = code.add_numbers("initial_losses", "loss", reasons.initial_losses, comment)
        indexes, points = [item.text_index for item in changes], [item.points for item in changes]
        texts = code.add_numbers("loss_reasons", "int", indexes, "The reason of each change.")
        table = code.add_numbers("loss_changes", "loss", points, "What a match adds to a loss.")
        starts = _add_starts(code, "loss_starts", reasons.loss_changes, table)
        zero = code.language.format_number("loss", 0)
        code.write_if(f"{get_field('score_count')} {code.language.equals} 0", "return")
        code.declare_array("loss", "losses", text_count)
        with code.open_for("index", text_count):
            code.write(f"losses[index] = {initial}[index]")
        with code.open_for("group", get_field("group_count")):
            code.declare("int", "rule", f"{get_field('matches')}[group]")
            with code.open_if("rule >= 0"):
                code.declare("int", "next", "rule + 1")
                with code.open_for("index", f"{starts}[next]", f"{starts}[rule]"):
                    code.write(f"losses[{texts}[index]] += {table}[index]")
        with code.open_while(f"{get_field('reason_count')} < {reasons.reason_count}"):
            code.declare("int", "worst", 0, is_mutable=True)
            with code.open_for("index", text_count, start=1):
                code.write_if("losses[index] > losses[worst]", "worst = index")
            code.write_if(f"losses[worst] <= {zero}", "return")
            code.write(code.format_call("add_reason", "worst", "outcome"))
            code.write(f"losses[worst] = {zero}")
