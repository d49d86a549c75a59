import pytest

from support.run import BUILD, run


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Moved after installing, as an unpacked archive is."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="session")
def libraries(prefix):
    return next(prefix.rglob("libunspool.a")).parent
