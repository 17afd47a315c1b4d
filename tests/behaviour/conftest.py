import logging
from contextlib import contextmanager

import pytest

from tests.support.flows import Site


@contextmanager
def opened(location, caplog):
    site = Site(location)
    try:
        yield site
    finally:
        site.close()
    assert not [each for each in caplog.get_records("call") if each.levelno >= logging.ERROR]


@pytest.fixture
def site(store_location, caplog):
    """On SQLite, and again on Postgres."""
    with opened(store_location, caplog) as site:
        yield site


@pytest.fixture
def memory(caplog):
    """For what the store has no part in."""
    with opened(":memory:", caplog) as site:
        yield site
