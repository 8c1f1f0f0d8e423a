"""Programs that shut themselves in after they have started."""

import tempfile
from pathlib import Path

import pytest
from runtime.helpers import API, IR, KILL, UNAVAILABLE, build, files, many_sites, play, read

CHILDREN = f"fork work 7 reset work 3000000 call 0 1 1 {KILL} end " * 4


def in_sandbox(program, script, **options):
    result = play(program, script, status=None, **options)
    if result.returncode == UNAVAILABLE:
        pytest.skip("this system does not allow the sandbox")
    assert result.returncode == 0


@pytest.mark.parametrize(
    "sandbox", ["chroot jail", "landlock jail", "refuse-files", "forbid-files", "forbid-writable-files"]
)
def test_a_sandbox_entered_after_start_up(sandbox):
    Path("jail").mkdir()
    script = f"work 1 {sandbox} work 10 call 0 3 5 write fork work 100 end wait dump work 7 reset work 1000"
    in_sandbox(build(flags=IR + API), script)
    assert (read().count(), sum(read().calls().values()), files("jail")) == (1111, 15, [])


@pytest.mark.parametrize("env", [{}, {"AS_LIBSECCOMP": 1}], ids=["prctl", "seccomp"])
@pytest.mark.parametrize("sandbox", ["no-new-privs", "forbid-sockets", "refuse-rare-calls", "landlock out"])
def test_children_in_a_sandbox_that_allows_files_have_their_own_counters(sandbox, env):
    """Only such a child can drop its own counts, or keep a call's target."""
    in_sandbox(build(flags=IR + API), f"work 1 {sandbox} {CHILDREN} wait", env=env)
    assert (files(), read().count(), read().calls()) == ([Path("out/p.profraw")], 12_000_001, {"target_000": 4})


@pytest.mark.parametrize("name", ["out/p", "out/%m"])
def test_children_in_a_new_root_that_has_the_profiles_directory(name):
    (Path("jail") / Path("out").resolve().relative_to("/")).mkdir(parents=True)
    in_sandbox(build(flags=IR + API), f"work 1 chroot jail {CHILDREN} wait", name=name)
    assert (files("jail"), read().count(), read().calls()) == ([], 12_000_001, {"target_000": 4})


def test_a_filter_that_libseccomp_would_install():
    in_sandbox(build(), "work 1 forbid-all-but-fork fork work 10 end wait", env={"AS_LIBSECCOMP": 1})
    assert read("out/p.profraw").count() == 11


def test_a_sandbox_that_allows_no_system_call():
    in_sandbox(build(), "work 1 forbid-all work 10 call 0 3 5", env={"PROFKIT_RT_SANDBOX": 1})
    assert (read().count(), sum(read().calls().values())) == (11, 15)


@pytest.mark.parametrize("sandbox", ["landlock out", "refuse-rare-calls"])
def test_the_file_grows_for_call_targets_in_a_sandbox_that_allows_it(sandbox):
    in_sandbox(build(link=(many_sites(),)), f"{sandbox} call 0 20 1 fork call 20 20 1 end wait")
    assert list(read().calls().values()) == [1] * 40


@pytest.mark.parametrize("command", ["setuid", "seteuid"])
@pytest.mark.parametrize("is_writable", [True, False])
def test_a_program_that_becomes_another_user(command, is_writable):
    with tempfile.TemporaryDirectory() as directory:  # that user cannot reach the test's own
        Path(directory).chmod(0o777 if is_writable else 0o755)
        in_sandbox(build(), f"work 1 {command} 65534 work 10", name=f"{directory}/p")
        assert read(*files(directory)).count() == 11
        assert not is_writable or read(f"{directory}/p").count() == 11
