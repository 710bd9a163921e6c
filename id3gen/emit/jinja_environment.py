"""The Jinja environment, which searches the user's templates before the built-in ones."""

import traceback
import zlib
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import jinja2
from jinja2.bccache import Bucket

from id3gen.base.errors import Id3genError

_BUILT_IN_DIRECTORY = Path(import_module("id3gen.templates").__path__[0])
_CACHE_DIRECTORY = Path(__file__).with_name("__pycache__")
_SETTINGS: Mapping[str, Any] = frozendict(
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    optimized=False,  # Most processes render a template once, so compiling it dominates.
)


class _BytecodeCache(jinja2.FileSystemBytecodeCache):
    """Stores the built-in templates only and, like Python, nothing in a read-only directory."""

    def __init__(self) -> None:
        # Jinja validates bytecode only against the template's source and the Python version.
        checksum = zlib.crc32(repr((jinja2.__version__, _SETTINGS)).encode())
        super().__init__(str(_CACHE_DIRECTORY), f"%s.{checksum:x}.jinja")

    def get_bucket(
        self, environment: jinja2.Environment, name: str, filename: str | None, source: str
    ) -> Bucket:
        if not Path(filename or "").is_relative_to(_BUILT_IN_DIRECTORY):
            return Bucket(environment, key="", checksum="")
        # Autoescaping is compiled into the bytecode.
        key = f"{name} {bool(environment.autoescape)}"
        return super().get_bucket(environment, key, filename, source)

    def dump_bytecode(self, bucket: Bucket) -> None:
        if bucket.key:
            with suppress(OSError):
                Path(self.directory).mkdir(exist_ok=True)
                super().dump_bytecode(bucket)


def create_environment(template_directory: Path | None = None) -> jinja2.Environment:
    """Create an environment without autoescaping: contexts hold values that are already escaped."""
    built_in_loader = jinja2.PackageLoader("id3gen.templates", "")
    # The prefix lets a user's template extend the one that it overrides.
    prefix_loader = jinja2.PrefixLoader({"id3gen": built_in_loader})
    loaders: list[jinja2.BaseLoader] = [built_in_loader, prefix_loader]
    if template_directory is not None:
        if not Path(template_directory).is_dir():
            raise Id3genError(f"{template_directory} is not a directory of templates.")
        loaders.insert(0, jinja2.FileSystemLoader(template_directory, encoding="utf-8-sig"))
    return jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders), bytecode_cache=_BytecodeCache(), **_SETTINGS
    )


@cache
def get_built_in_environment() -> jinja2.Environment:
    """Return one environment for all calls, so that each template is loaded once."""
    return create_environment()


def get_environment(template_directory: Path | None) -> jinja2.Environment:
    if template_directory is None:
        return get_built_in_environment()
    return create_environment(template_directory)


def render_template(
    environment: jinja2.Environment,
    template_name: str,
    context: Mapping[str, Any],
    template_directory: Path | None,
    required_variables: Mapping[str, str] = frozendict(),
) -> str:
    """Render a template with `context`.

    If `template_directory` is set, any exception becomes an `Id3genError` that names the template
    file and line. That template must also read each of `required_variables`, which maps a name to a
    description of its content.
    """
    if template_directory is None:
        return environment.get_template(template_name).render(context)
    read_names = set[str]()

    class RecordingContext(jinja2.runtime.Context):
        def resolve_or_missing(self, key: str) -> Any:
            read_names.add(key)
            return super().resolve_or_missing(key)

    environment.context_class = RecordingContext
    try:
        text = environment.get_template(template_name).render(context)
    except Exception as error:  # A user's template can raise any exception.
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename.endswith(".j2")
        ]
        location = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else template_name
        raise Id3genError(f"{location}: {type(error).__name__}: {error}") from None
    for name, description in required_variables.items():
        if name not in read_names:
            raise Id3genError(
                f"{Path(template_directory, template_name)} does not use the variable "
                f"{name!r}, so its output would lack {description}. See docs/templates.md."
            )
    return text
