"""The methods of `Rules` that render and save files. Their back ends are imported lazily."""

from collections.abc import Mapping
from pathlib import Path
from typing import Unpack

from id3gen.api.inputs import convert_path
from id3gen.api.provenance import Provenance
from id3gen.base.errors import Id3genError
from id3gen.base.option_fields import build_value_error, parse_options
from id3gen.rules.ruleset import RuleSet
lazy from id3gen.api.formats import OutputFormat, RenderRequest, get_format, render_output
lazy from id3gen.api.keywords import PathArgument, RenderKeywords
lazy from id3gen.api.messages import report_stale_counts
lazy from id3gen.api.options import SaveOptions
lazy from id3gen.api.output_files import (
    check_outputs_replaceable,
    find_outdated_outputs,
    write_outputs,
)
lazy from id3gen.api.render_defaults import resolve_render_options
lazy from id3gen.emit.options import RenderOptions


class OutputMethods:
    ruleset: RuleSet
    provenance: Provenance

    def render(self, target: str, **options: Unpack[RenderKeywords]) -> str:
        """Return the rules as text in the output format `target`, such as py, sql, json or html."""
        output_format, request = self._parse_render_arguments(target, options)
        if output_format.is_binary:
            raise Id3genError(f"the {target} format is binary. Use save() or render_bytes().")
        return render_output(output_format, request).decode()

    def render_bytes(self, target: str, **options: Unpack[RenderKeywords]) -> bytes:
        """Return the bytes that `save` writes for the output format `target`."""
        return render_output(*self._parse_render_arguments(target, options))

    def save(
        self, *paths: PathArgument, force: bool = False, **options: Unpack[RenderKeywords]
    ) -> None:
        """Write each path in its extension's format. `force` overwrites edited or foreign files."""
        keywords = {**options, "force": force}
        render_options, save_options = parse_options(keywords, RenderOptions, SaveOptions)
        outputs = [convert_path("path", path) for path in paths]
        check_outputs_replaceable(
            outputs,
            self.provenance.input_files,
            render_options,
            force=save_options.force,
            is_retraining=self.ruleset.as_trained,
            new_ruleset=self.ruleset,
        )
        write_outputs(outputs, self._prepare_render_request(render_options))

    def find_outdated(self, *paths: PathArgument, **options: Unpack[RenderKeywords]) -> list[Path]:
        """Return the `paths` that are missing or differ from what `save` would write."""
        [render_options] = parse_options(options, RenderOptions)
        outputs = [convert_path("path", path) for path in paths]
        return find_outdated_outputs(outputs, self._prepare_render_request(render_options))

    def _parse_render_arguments(
        self, target: str, keywords: Mapping[str, object]
    ) -> tuple[OutputFormat, RenderRequest]:
        if not isinstance(target, str):
            raise build_value_error("target", "an output format's extension", target)
        [options] = parse_options(keywords, RenderOptions)
        return get_format(target, options.templates), self._prepare_render_request(options)

    def _prepare_render_request(self, options: RenderOptions) -> RenderRequest:
        """Fill in the default SQL options, and report stale counts."""
        report_stale_counts(self.ruleset)
        provenance, deferred = self.provenance, self.provenance.deferred_evaluation
        return RenderRequest(
            self.ruleset,
            resolve_render_options(options, provenance.render_defaults, provenance.schema),
            provenance.evaluation,
            deferred.compute_result if deferred else None,
            provenance.build_trace,
            provenance.table_name,
            provenance.recounted_from,
        )
