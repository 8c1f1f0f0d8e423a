import pytest
from support import BUILD, run


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """The optimised build, installed and then moved."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")
