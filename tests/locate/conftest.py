import pytest

from support import findable
from support.symbol_server import serving


def two_builds(build, factory):
    folder = factory.mktemp("findable")
    return build(folder / "wanted", 1), build(folder / "other", 2)


@pytest.fixture(scope="session")
def elf_builds(tmp_path_factory):
    return two_builds(findable.build_elf, tmp_path_factory)


@pytest.fixture(scope="session")
def pe_builds(tmp_path_factory):
    return two_builds(findable.build_pe, tmp_path_factory)


@pytest.fixture(scope="session")
def macho_builds(tmp_path_factory):
    return two_builds(findable.build_macho, tmp_path_factory)


@pytest.fixture
def elf(elf_builds):
    return elf_builds[0]


@pytest.fixture
def pe(pe_builds):
    return pe_builds[0]


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def old_pe(pe_builds, tmp_path_factory):
    """A build that has been linked 26 times, so that its age is spelled with a letter."""
    return findable.with_age(pe_builds[0], 0x1A, tmp_path_factory.mktemp("aged"))


@pytest.fixture(scope="session")
def libraries(tmp_path_factory):
    return two_builds(findable.build_library, tmp_path_factory)


@pytest.fixture
def server():
    with serving() as server:
        yield server


@pytest.fixture
def other_server():
    with serving() as server:
        yield server
