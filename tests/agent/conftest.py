import pytest
from support.agent import busy_service


@pytest.fixture(scope="module")
def service():
    with busy_service() as process:
        yield process.pid
