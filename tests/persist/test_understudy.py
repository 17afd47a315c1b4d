"""A lease while the event loop does not run. No test here awaits once its store is open."""

import time

import pytest

from qoqivm.persist import understudy
from tests.persist.rig import opened
from tests.support.postgres import sql

LEASE_MS = 1_000


def expires_ms(url):
    return sql(url, "SELECT max(expires_ms) FROM qoqivm_store.daemons")[0][0]


def compute():
    sum(range(100_000))


def block():
    time.sleep(0.05)


def hold_the_loop(work, until):
    give_up_s = time.monotonic() + 30
    while not until():
        assert time.monotonic() < give_up_s
        work()


@pytest.mark.parametrize("route", ["postgres_url", "pgbouncer_url"])
async def test_a_daemon_that_computes_keeps_its_lease(request, route):
    url = request.getfixturevalue(route)
    async with opened(url, real_time=True, lease_ms=LEASE_MS) as store:
        goal_ms = expires_ms(url) + 2 * LEASE_MS
        hold_the_loop(compute, until=lambda: expires_ms(url) > goal_ms and store.has_lease())


@pytest.mark.parametrize("error", [OSError("too many open files"), RuntimeError("no new thread")])
async def test_a_renewal_that_cannot_be_made_is_tried_again(empty_url, monkeypatch, error):
    async with opened(empty_url, real_time=True, lease_ms=LEASE_MS) as store:
        errors, step_in = [error], understudy.Understudy._step_in

        def failing_once(self):
            if errors:
                raise errors.pop()
            return step_in(self)

        monkeypatch.setattr(understudy.Understudy, "_step_in", failing_once)
        goal_ms = expires_ms(empty_url) + LEASE_MS
        hold_the_loop(compute, until=lambda: expires_ms(empty_url) > goal_ms and store.has_lease())


async def test_one_that_is_blocked_loses_it(empty_url):
    async with opened(empty_url, real_time=True, lease_ms=LEASE_MS) as store:
        hold_the_loop(block, until=lambda: not store.has_lease())


async def test_one_that_computes_for_ever_loses_it(empty_url, monkeypatch):
    monkeypatch.setattr(understudy, "ENDLESS_S", 0.5)
    async with opened(empty_url, real_time=True, lease_ms=LEASE_MS) as store:
        hold_the_loop(compute, until=lambda: not store.has_lease())


async def test_a_lease_that_was_revoked_is_not_brought_back(empty_url):
    async with opened(empty_url, real_time=True, lease_ms=LEASE_MS) as store:
        sql(empty_url, "UPDATE qoqivm_store.daemons SET expires_ms = 0")
        hold_the_loop(compute, until=lambda: not store.has_lease())
        assert expires_ms(empty_url) == 0
