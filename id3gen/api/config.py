"""The validated training configuration, from keywords, flags, a form or a TOML file."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any
lazy import tomllib

from msgspec import Struct

from id3gen.api.inputs import convert_path
from id3gen.base.errors import Id3genError
from id3gen.base.file_io import decode_unicode
from id3gen.base.option_fields import (
    OptionGroup,
    build_value_error,
    convert_options,
    describe_option,
    get_option_fields,
    parse_options,
)
from id3gen.database.options import DatabaseOptions, is_url
from id3gen.emit.options import RenderOptions
from id3gen.evaluation.options import VALIDATION_METHODS, ValidationOptions
from id3gen.learn.options import MODE_OPTIONS, LearnOptions
from id3gen.tables.options import ReadOptions

_RULE_TEXT_PATTERN = re.compile(r"\sTHEN\s|\n", re.IGNORECASE)


class TrainArguments(OptionGroup, frozen=True, kw_only=True):
    """The keywords of `train` that belong to no other group."""

    data: Annotated[Any, describe_option("The training table.", expected="a path or a frame")] = (
        None
    )
    target: Annotated[str | None, describe_option("The column to predict.", is_name=True)] = None
    config: Annotated[Path | None, describe_option("A TOML file.", expected="a path")] = None


TRAIN_OPTION_GROUPS = (LearnOptions, ValidationOptions, ReadOptions, DatabaseOptions)
_ALL_GROUPS = (TrainArguments, *TRAIN_OPTION_GROUPS)


class TrainConfig(Struct, frozen=True, kw_only=True):
    data: Any
    """A path, a frame or a connection. None if the rows are in `database.db`."""
    target: str
    learn: LearnOptions
    validation: ValidationOptions
    read: ReadOptions
    database: DatabaseOptions
    config_path: Path | None

    @property
    def inputs(self) -> tuple[Any, ...]:
        """Everything that training reads, which no output may replace."""
        inputs, policy = (self.data, self.validation.test, self.config_path), self.learn.policy
        return inputs if policy is None or is_rule_text(policy) else (*inputs, policy)


def is_rule_text(policy: object) -> bool:
    """Return whether `policy` is rule text, as opposed to a path or a `Rules` object."""
    is_text = isinstance(policy, str) and _RULE_TEXT_PATTERN.search(policy)
    return bool(is_text) and not os.path.exists(str(policy))


def parse_train_config(values: Mapping[str, object]) -> TrainConfig:
    """Validate `values`, the keywords of `train`. They override the file that `config` names."""
    if values.get("config") is not None:
        path = convert_path("config", values["config"])
        values = _merge_config_file(path, convert_options(values, *_ALL_GROUPS))
    arguments, learn, validation, read, database = parse_options(values, *_ALL_GROUPS)
    if arguments.target is None:
        raise Id3genError("name the column to predict with --target, or with the key `target`.")
    return TrainConfig(
        data=arguments.data,
        target=arguments.target,
        learn=learn,
        validation=validation,
        read=read,
        database=database,
        config_path=arguments.config,
    )


def _merge_config_file(path: Path, overrides: Mapping[str, Any]) -> dict[str, Any]:
    values = _read_config_file(path)
    present = {name for name, value in overrides.items() if value is not None}

    # An override also replaces the file's options that it is mutually exclusive with.
    superseded = set(VALIDATION_METHODS) if present & set(VALIDATION_METHODS) else set()
    if modes := {name for name in MODE_OPTIONS if overrides.get(name)}:
        superseded |= set(MODE_OPTIONS) - modes
    if "db" in present:
        superseded.add("data")
    if "data" in present and "db" in values:
        superseded |= {"db", "query"}
    values = {name: value for name, value in values.items() if name not in superseded}

    if "data" in values:
        values["data"] = _resolve_path(values["data"], path.parent)
    if "policy" in values and not is_rule_text(values["policy"]):
        values["policy"] = _resolve_path(values["policy"], path.parent)
    if "test" in values:
        test_path = _resolve_path(values["test"], path.parent)
        # With a database, a `test` that is not a file is the name of a table.
        if os.path.exists(test_path) or not present.union(values) & {"db", "query", "table"}:
            values["test"] = test_path

    fields = get_option_fields(*_ALL_GROUPS)
    for name, value in overrides.items():
        is_merged = fields[name].is_mapping and value is not None
        values[name] = {**values.get(name, {}), **value} if is_merged else value
    return values


def _read_config_file(path: Path) -> dict[str, Any]:
    text, fields = decode_unicode(path.read_bytes(), path), get_option_fields(*_ALL_GROUPS)
    try:
        values = tomllib.loads(text)
        for name, value in values.items():
            if name == "config":
                raise Id3genError("'config' is not allowed: a file cannot include another.")
            if (field := fields.get(name)) is None:
                if render_field := get_option_fields(RenderOptions).get(name):
                    raise Id3genError(
                        f"{name!r} is an output option, not a training option. "
                        f"Pass it as {render_field.flag}, or to save()."
                    )
            elif field.accepts_objects and not isinstance(value, str):
                raise build_value_error(name, "a string", value, is_secret=field.is_secret)
        return convert_options(values, *_ALL_GROUPS)
    except tomllib.TOMLDecodeError as error:
        raise Id3genError(
            f"{path}:{error.lineno}:{error.colno}: invalid TOML: {error.msg}."
        ) from None
    except Id3genError as error:
        raise Id3genError(f"{path}: {error}") from None


def _resolve_path(text: str, directory: Path) -> str:
    """Return `text` relative to `directory`. A URL stays intact, to be rejected unquoted later."""
    return text if text == "-" or is_url(text) else str(directory / os.path.expanduser(text))
