import pytest
from hypothesis import settings

from fewpoints.scans.workers import Workers

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def workers():
    with Workers(None) as opened:
        yield opened
