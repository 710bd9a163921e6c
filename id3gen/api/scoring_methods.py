"""The methods of `Rules` that score rows. Their back ends are imported lazily."""

from typing import Any, Unpack

lazy import pandas as pd

from id3gen.api.inputs import convert_path, list_input_files
from id3gen.api.provenance import Provenance
from id3gen.base.file_io import check_outputs_are_not_inputs
from id3gen.base.option_fields import build_value_error, parse_options
from id3gen.rules.ruleset import RuleSet
lazy from id3gen.api.keywords import PathArgument, ReadKeywords
lazy from id3gen.api.messages import report_messages, report_stale_counts
lazy from id3gen.api.options import FileScoreOptions, ScoreOptions, TableScoreOptions
lazy from id3gen.base.text_format import format_count
lazy from id3gen.database.options import ConnectionOptions, resolve_input
lazy from id3gen.database.table_scoring import score_into
lazy from id3gen.scoring.file_scoring import score_file
lazy from id3gen.scoring.frame_scoring import predict_classes, predict_probabilities, score_frame
lazy from id3gen.tables.options import ReadOptions


class ScoringMethods:
    ruleset: RuleSet
    provenance: Provenance

    def predict(self, data: Any, **options: Unpack[ReadKeywords]) -> pd.Series[Any]:
        """Return each row's class, or None where no rule covers the row."""
        [read_options] = parse_options(options, ReadOptions)
        return predict_classes(self.ruleset, data, read_options, on_messages=report_messages)

    def predict_proba(self, data: Any, **options: Unpack[ReadKeywords]) -> pd.DataFrame:
        """Return one column of probabilities per class."""
        [read_options] = parse_options(options, ReadOptions)
        return predict_probabilities(self.ruleset, data, read_options, on_messages=report_messages)

    def score(
        self,
        data: Any,
        *,
        fingerprint: bool = False,
        reasons: int | None = None,
        **options: Unpack[ReadKeywords],
    ) -> pd.DataFrame:
        """Return the columns that `id3gen predict` adds: class, rule, probabilities and so on."""
        keywords = {**options, "fingerprint": fingerprint, "reasons": reasons}
        read_options, score_options = parse_options(keywords, ReadOptions, ScoreOptions)
        report_stale_counts(self.ruleset)
        return score_frame(
            self.ruleset,
            data,
            read_options,
            with_fingerprint=score_options.fingerprint,
            reason_count=score_options.reasons or 0,
            on_messages=report_messages,
        )

    def score_file(
        self,
        data: Any,
        *paths: PathArgument,
        fingerprint: bool = False,
        reasons: int | None = None,
        verbatim: bool = False,
        **options: Unpack[ReadKeywords],
    ) -> None:
        """Stream the scored rows of `data` to `paths`, or as CSV to standard output if none."""
        keywords = {**options, "fingerprint": fingerprint, "reasons": reasons, "verbatim": verbatim}
        read_options, score_options = parse_options(keywords, ReadOptions, FileScoreOptions)
        outputs = [convert_path("path", path) for path in paths]
        check_outputs_are_not_inputs(
            outputs, [*self.provenance.input_files, *list_input_files(data)]
        )
        messages = score_file(
            self.ruleset,
            data,
            outputs,
            read_options,
            verbatim=score_options.verbatim,
            with_fingerprint=score_options.fingerprint,
            reason_count=score_options.reasons or 0,
        )
        report_messages(messages)
        report_stale_counts(self.ruleset)

    def score_into(
        self,
        into: str,
        db: Any,
        *,
        table: str | None = None,
        query: str | None = None,
        replace: bool = False,
        fingerprint: bool = False,
        reasons: int | None = None,
    ) -> int:
        """Score `table` or `query` into the new table `into` in `db`. Return the row count."""
        if into is None:
            raise build_value_error("into", "a string", into)
        [connection] = parse_options({"db": db, "table": table, "query": query}, ConnectionOptions)
        keywords = {
            "into": into,
            "replace": replace,
            "fingerprint": fingerprint,
            "reasons": reasons,
        }
        [options] = parse_options(keywords, TableScoreOptions)
        rows = resolve_input(None, connection)
        row_count, messages = score_into(
            self.ruleset, rows, into, options.replace, options.fingerprint, options.reasons or 0
        )
        report_messages([f"Scored {format_count(row_count, 'row')} into {into}.", *messages])
        report_stale_counts(self.ruleset)
        return row_count
