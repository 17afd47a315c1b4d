"""Databases for every test. A test may be `async def`: it runs on a loop of its own."""

import asyncio
import inspect
import os
from contextlib import contextmanager

import pytest

from tests.support.postgres import NotInstalled, PgBouncer, Postgres


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    names = inspect.signature(pyfuncitem.obj).parameters
    asyncio.run(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
    return True


@contextmanager
def needed():
    try:
        yield
    except NotInstalled as missing:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(missing))


@pytest.fixture(scope="session")
def postgres():
    """Shared by all tests of a process: one that stops it must start it again."""
    with needed(), Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def pgbouncer(postgres):
    with needed(), PgBouncer(postgres) as server:
        yield server


@pytest.fixture
def postgres_database(postgres):
    name = postgres.create_database()
    yield name
    postgres.drop_database(name)


@pytest.fixture
def postgres_url(postgres, postgres_database):
    """An empty database."""
    return postgres.url(postgres_database)


@pytest.fixture
def pgbouncer_url(pgbouncer, postgres_database):
    """The same database as `postgres_url`, through PgBouncer."""
    return pgbouncer.url(postgres_database)


@pytest.fixture(params=["sqlite", "postgres"])
def store_location(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "flows.db")
    return request.getfixturevalue("postgres_url")
