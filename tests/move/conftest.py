from contextlib import closing

import pytest

from tests.move.site import Site


@pytest.fixture
def site():
    with closing(Site()) as opened:
        yield opened
