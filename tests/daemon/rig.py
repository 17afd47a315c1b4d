"""One daemon of desk.qi for the tests of every interface, and what they put through it."""

import uuid
from pathlib import Path

import pytest

from tests.support.daemon import Daemon

DESK = Path(__file__).with_name("desk.qi")
EXAMPLES = Path(__file__).parents[2] / "examples"

AWKWARD_NAMES = ["batch", ".", "..", "...", "a/b", "/", "../x", "%", "%2F", "?", "a?b=c#d", "a+b"]
AWKWARD_NAMES += [" two  words ", "заказ:七😀", "-", "a\\b", "a/result", "{0}", "é" * 127]

# Each is a Sample as JSON text, which must come back with the same digits and characters.
EXACT = [
    '{"n": 9007199254740993, "x": -0.0, "text": "a\\u0000b"}',
    '{"n": 9223372036854775807, "x": "NaN", "text": "\\ud83d\\ude00\\u2028\\u009b"}',
    '{"n": -9223372036854775808, "x": 5e-324, "text": "\\u001b[31m[bold]\\r\\n"}',
]
REFUSED = [
    ('{"n": 9223372036854775808}', "64 bits"),
    ('{"n": -9223372036854775809}', "64 bits"),
    ('{"n": 3.5}', "n: expected Int"),
    ('{"x": 9007199254740993}', "round"),
    ('{"x": 1e400}', "range"),
    ('{"x": NaN}', "not valid JSON"),
    ('{"text": "\\ud800"}', "surrogate"),
]


@pytest.fixture(scope="session")
def desk(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("desk"), DESK) as daemon:
        yield daemon
        assert '"error"' not in daemon.log


@pytest.fixture
def name():
    return f"t-{uuid.uuid4().hex[:12]}"
