import pytest

from support import wasm


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    return wasm.build_c(tmp_path_factory.mktemp("wasm") / "guest.wasm")
