import ctypes
import os
import subprocess

import pytest
from ports.porting import IS_ON_LINUX, WINDOWS, WINE, WINE_SERVER, WINE_SETTINGS, Port, unpack

ADDR_NO_RANDOMIZE = 0x40000


@pytest.fixture(scope="session")
def wine():
    """The server stays up, so that a program starts quickly, and so that Wine's services hold no test's pipes."""
    os.environ.update(WINE_SETTINGS)
    # Debian's Wine has no preloader, so a heap at a random address can cover a page that Windows has at a fixed one.
    ctypes.CDLL(None).personality(ADDR_NO_RANDOMIZE)
    os.makedirs(WINE_SETTINGS["WINEPREFIX"], exist_ok=True)
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    if subprocess.run([WINE_SERVER, "--persistent"], check=False, **quiet).returncode:
        yield  # whoever started the one that is running also ends it
        return
    try:
        subprocess.run([WINE, "wineboot"], check=True, timeout=900, **quiet)
        yield
    finally:
        subprocess.run([WINE_SERVER, "--kill"], check=False)  # only this prefix's


@pytest.fixture(scope="session")
def unpacked():
    return {}


@pytest.fixture
def port(request, unpacked, tmp_path_factory):
    """The build that the test's parameter names, unpacked outside the checkout."""
    name = request.param
    if name == WINDOWS and IS_ON_LINUX:
        request.getfixturevalue("wine")
    if name not in unpacked:
        unpacked[name] = Port(name, unpack(name, tmp_path_factory.mktemp(name)))
    return unpacked[name]
