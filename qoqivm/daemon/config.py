"""A daemon's settings, read from qoqivm.toml. No refusal shows the value of a secret."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, structs

from qoqivm.daemon.shapes import read_as
from qoqivm.errors import Invalid
from qoqivm.sources import reader_for
from qoqivm.vm.durations import parse_duration
from qoqivm.vm.limits import MIB, Limits

USUAL_FILE = "qoqivm.toml"

Positive = Annotated[int, Meta(ge=1)]


class Http(Struct, frozen=True, forbid_unknown_fields=True):
    hosts: list[str] = []  # names that reach the daemon besides its own: a proxy's, say
    requests: Positive = 10_000  # under way at once, those that wait included
    body_bytes: Positive = 32 * MIB  # of one request
    buffered_bytes: Positive = 64 * MIB  # of the bodies of all requests under way


class Remote(Struct, frozen=True, forbid_unknown_fields=True):
    url: str
    secret: str
    concurrency: Positive | None = None
    rate: str | None = None


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    listen: str = "127.0.0.1:7070"
    store: str | None = None  # None: flows.db in the home
    workers: Positive = 1
    steps: list[str] = []  # modules that hold Queues
    keep: str = "30 days"  # ended instances
    grace: str = "10s"  # for the steps under way at SIGTERM
    http: Http = Http()
    limits: Limits = Limits()
    queues: dict[str, Remote] = {}


def load_settings(file: str | None, **overrides: object) -> Settings:
    """From `file`, or else qoqivm.toml if there is one here. Overrides that are set outrank it."""
    if file is None and Path(USUAL_FILE).is_file():
        file = USUAL_FILE
    settings = Settings() if file is None else _read(file)
    return structs.replace(settings, **{name: it for name, it in overrides.items() if it})


def _read(file: str) -> Settings:
    name, read = reader_for(file)
    text = read(name) or ""
    try:
        settings = read_as(_with_environment(tomllib.loads(text), ""), Settings, strict=False)
        _vet(settings)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Invalid(f"{file} is not TOML: {error}") from None
    except Invalid as error:
        # What came in the wrong place may well be a secret.
        raise Invalid(f"{file}: {str(error).partition(', got ')[0]}") from None
    return settings


def _with_environment(value: Any, path: str) -> Any:
    if isinstance(value, dict):
        return {key: _with_environment(item, f"{path}.{key}") for key, item in value.items()}
    if isinstance(value, list):
        return [_with_environment(item, path) for item in value]
    if not (isinstance(value, str) and value.startswith("env:")):
        return value
    variable = value.removeprefix("env:")
    if not (found := os.environ.get(variable, "").strip()):
        raise Invalid(f"{path[1:]}: the environment variable {variable} is not set")
    return found


def _vet(settings: Settings) -> None:
    for name, limit in structs.asdict(settings.limits).items():
        if limit < 1:
            raise Invalid(f"limits.{name}: expected 1 or more")
    for name, length in (("keep", settings.keep), ("grace", settings.grace)):
        try:
            parse_duration(length)
        except ValueError as error:
            raise Invalid(f"{name}: {error}") from None
