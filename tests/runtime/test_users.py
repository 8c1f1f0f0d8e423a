"""Programs that start as root and go on as another user."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from runtime.helpers import bare_host, build, files, many_sites, play, read, read_alone

pytestmark = pytest.mark.skipif(os.getuid() != 0, reason="needs root")

NOBODY = 65534


@pytest.fixture
def place():
    """A directory of root's that the other user can reach, unlike the test's own."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)
        yield Path(directory)


@pytest.fixture
def set_umask():
    usual = os.umask(0o022)
    yield os.umask
    os.umask(usual)


def test_a_pool_gets_all_call_targets(place):
    place.chmod(0o777)
    play(build(link=(many_sites(),)), f"setuid {NOBODY} call 0 100 1", f"{place}/%m")
    assert len(read(*files(place)).calls()) == 100


@pytest.mark.parametrize("name", ["%m", "p"])
def test_the_new_user_can_read_all_files_under_a_strict_umask(place, set_umask, name):
    program = build()
    os.chown(place, NOBODY, -1)
    set_umask(0o077)
    play(program, f"work 1 setuid {NOBODY} work 10", f"{place}/{name}")
    assert ([path.stat().st_uid for path in files(place)], read(*files(place)).count()) == ([NOBODY], 11)


def test_a_plain_name_is_made_while_that_is_allowed(place, set_umask):
    program = build()
    set_umask(0)
    play(program, f"work 1 setuid {NOBODY} work 10", f"{place}/p")
    assert read_alone(place / "p").count() == 11


def test_children_have_counters_of_their_own_if_they_can_write_the_name(place):
    (place / "p").touch()
    (place / "p").chmod(0o666)
    play(build(), f"setuid {NOBODY} {'fork work 5000000 call 0 1 1 end ' * 4} wait", f"{place}/p")
    assert (read_alone(place / "p").count(), read_alone(place / "p").calls()) == (20_000_000, {"target_000": 4})


@pytest.mark.parametrize("name", ["p", "%m"])
def test_a_program_that_moves_to_where_it_can_write(place, name):
    (place / "open").mkdir()
    (place / "open").chmod(0o777)
    shutil.copy(build(), place)
    play(bare_host(), f"chdir {place} setuid {NOBODY} run ./program chdir open work 10", name)
    assert read(*files(place / "open")).count() == 10


def test_the_empty_file_of_roots_crash_does_not_stop_the_directorys_owner(place):
    os.chown(place, NOBODY, -1)
    program = shutil.copy(build(), place)
    play(program, "_exit", f"{place}/p")
    script = f"setuid {NOBODY} run {program} work 10"
    play(bare_host(), script, f"{place}/p", env={"__LLVM_PROFILE_RT_INIT_ONCE": "1"})
    assert read_alone(place / "p").count() == 10
