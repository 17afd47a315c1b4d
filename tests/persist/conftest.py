import pytest

from tests.support.postgres import sql


@pytest.fixture(scope="session")
def reused_database(postgres):
    return postgres.create_database()


@pytest.fixture
def empty_url(postgres, reused_database):
    """Quicker than a new database for each test."""
    url = postgres.url(reused_database)
    sql(url, "DROP SCHEMA IF EXISTS qoqivm_store, public CASCADE; CREATE SCHEMA public")
    return url


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "flows.db")
    return request.getfixturevalue("empty_url")


@pytest.fixture(params=["memory", "postgres"])
def shared_location(request):
    return "shared memory" if request.param == "memory" else request.getfixturevalue("empty_url")
