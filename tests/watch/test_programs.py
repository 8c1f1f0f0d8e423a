"""Real programs, with LLVM's runtime and with profkit's, that run while the watcher does."""

import contextlib
import fcntl
import os
import random
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from runtime.helpers import FRONT_END, Profile, build, library, paused, play
from support import mounted, overlay, profdata, run
from watch.helpers import (
    FAST,
    REMOVE,
    STATE,
    either_mode,
    left,
    ordinary,
    put,
    raw,
    result,
    wait_for_a_round,
    wait_until,
    watch,
    watching,
)

RELOCATED = (*FRONT_END, "-mllvm", "-runtime-counter-relocation", "-fprofile-update=atomic")


@pytest.fixture(autouse=True)
def llvm_may_change_errno(monkeypatch):
    monkeypatch.setenv("IS_LLVM", "1")


def program_for(runtime, pattern):
    if runtime == "profkit":
        return build()
    # Under %m, LLVM's runtime loses the call targets of a program whose address changes.
    return build(flags=RELOCATED, runtime=()) if "%c" in pattern else build(runtime=(), link=("-no-pie",))


def let_run(watcher, seconds):
    """Chooses a moment for the next signal. Any moment must do, so the test does not depend on this one."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        watcher.process.wait(seconds)


def merged():
    return Profile(profdata("merge", "--text", "out").out)


@pytest.mark.parametrize(
    ("runtime", "pattern", "mode"),
    [
        *(("llvm", pattern, [REMOVE]) for pattern in ["%p", "%m", "%2m", "%p%c", "%m%c"]),
        *(("profkit", pattern, [REMOVE]) for pattern in ["%p", "%m", "%1m"]),
        ("llvm", "%m", []),
        ("profkit", "%m", []),
    ],
)
def test_programs_run_while_watchers_are_killed(runtime, pattern, mode):
    program, over = program_for(runtime, pattern), threading.Event()

    def run_programs(seed):
        rng, total = random.Random(seed), 0
        while not over.wait(rng.choice([0, 0, 0.01, 0.3])):
            n = rng.randrange(1, 1000)
            with paused(program, f"call 3 1 {n} pause work {n}", name=f"in/{pattern}.profraw"):
                over.wait(rng.choice([0, 0, 0, 0.6]))
            total += n
        return total

    rng = random.Random(pattern)
    with ThreadPoolExecutor(3) as pool:
        totals = pool.map(run_programs, range(3))
        try:
            wait_until(lambda: any(Path().glob("in/*.profraw")))
            for _ in range(5):
                # A watcher that is told to stop takes files at once, and so races hardest with the programs.
                with watching(*mode, program=FAST) as watcher:
                    let_run(watcher, rng.uniform(0, 0.25))
                    watcher.process.terminate()
                    let_run(watcher, rng.uniform(0, 0.15))
        finally:
            over.set()
        total = sum(totals)
    watch(*mode)
    assert merged().count() == total
    assert "%c" in pattern or merged().calls() == {"target_003": total}
    if mode:
        assert left() == [f"{STATE.name}/sum"]
    else:
        assert result() == ordinary(inputs="in")


@either_mode
@pytest.mark.parametrize(("runtime", "pattern"), [("llvm", "%p%c"), ("llvm", "%m%c"), ("profkit", "%m")])
def test_a_live_file_is_reported_and_not_taken(runtime, pattern, mode):
    program = program_for(runtime, pattern)
    play(program, "work 5", name="in/ended.profraw")
    with paused(program, "work 10 pause work 100", name=f"in/live-{pattern}.profraw"):
        (live,) = Path("in").glob("live-*")
        done = watch(*mode, "--max-loss=50")
        assert f"{live}: left out, as a running process is still writing it" in done.err
        assert "left out 1 of 2 inputs" in done.err
        assert live.exists() and merged().count() == 5
        watch(*mode, "--max-loss=49", status=1)
    watch(*mode)
    assert merged().count() == 115


@pytest.mark.parametrize(("runtime", "pattern"), [("llvm", "%p%c"), ("profkit", "%p")])
def test_a_live_file_in_a_container(runtime, pattern):
    """On overlayfs, a mapping keeps neither a lease away nor a lock in place."""
    program = program_for(runtime, pattern)
    with overlay() as disk:
        Path("in").symlink_to(disk)
        play(program, "work 5", name="in/ended.profraw")
        script = f"work 10 close-all raise {signal.SIGSTOP.value} work 100"
        live = subprocess.Popen([program, *script.split()], env={**os.environ, "LLVM_PROFILE_FILE": f"in/{pattern}"})
        os.waitpid(live.pid, os.WUNTRACED)
        try:
            assert "still writing it" in watch(REMOVE).err
            assert merged().count() == 5 and not Path("in/ended.profraw").exists()
        finally:
            live.send_signal(signal.SIGCONT)
        assert live.wait() == 0
        watch(REMOVE)
        assert merged().count() == 115 and left() == [f"{STATE.name}/sum"]


@either_mode
def test_the_empty_file_of_a_running_program_is_not_counted_as_a_loss(mode):
    with watching(*mode, "--max-loss=0") as watcher:
        with paused(build(runtime=()), "work 10 pause work 100", name="in/%p.profraw"):
            wait_for_a_round(watcher)
        watcher.stop()
    assert merged().count() == 110


@either_mode
def test_a_library_and_its_program_append_at_different_times(mode):
    script = f"work 3 dlopen {library(runtime=())} 7 dlclose pause work 4"
    Path("all").mkdir()  # or LLVM's runtime would leave another errno, on which the program branches
    play(build(runtime=()), script, name="all/p.profraw")
    with watching(*mode) as watcher:
        with paused(build(runtime=()), script, name="in/p.profraw"):
            wait_for_a_round(watcher)
            assert Path("in/p.profraw").exists() != bool(mode)
        watcher.stop()
    assert result() == ordinary() and merged().count() == 7


@pytest.mark.parametrize("ending", ["", "raise 9"])
@pytest.mark.parametrize("on_tmpfs", [False, True])
def test_a_pool_file_that_stays_is_counted_into_again(ending, on_tmpfs):
    """On tmpfs, counting through a mapping need not change the file's times."""
    with mounted("-t", "tmpfs", "tmpfs") if on_tmpfs else contextlib.nullcontext() as disk:
        if disk:
            Path("in").symlink_to(disk)
        play(build(), "work 5", name="in/%m.profraw")
        with watching("--failure-mode=all") as watcher:
            wait_for_a_round(watcher, keeps_marker=True)
            play(build(), f"work 10 {ending}", name="in/%m.profraw", status=-9 if ending else 0)
            watcher.stop()
        assert sum("marker" not in name for name in left()) == 1 and merged().count() == 15


def test_a_writer_that_opened_the_file_just_before_it_was_taken():
    put("a.profraw", raw(1))
    Path("all/late").write_bytes(raw(4))
    (STATE / "taken").mkdir(parents=True)
    with open("in/a.profraw", "ab") as late:
        Path("in/a.profraw").rename(STATE / "taken" / "0000000000-a.profraw")
        put("b.profraw", raw(2))
        assert "0000000000-a.profraw: left out" in watch(REMOVE).err
        late.write(raw(4))
    watch(REMOVE)
    assert result() == ordinary() and left() == [f"{STATE.name}/sum"]


@pytest.mark.parametrize(
    ("runtime", "pattern", "ending"), [("profkit", "%m", ""), ("profkit", "%m", "raise 9"), ("llvm", "%m%c", "")]
)
def test_a_program_that_began_to_count_just_before_its_file_was_taken(runtime, pattern, ending):
    program, name = program_for(runtime, pattern), f"in/{pattern}.profraw"
    play(program, "work 1 call 3 1 1", name=name)
    (pool,) = Path("in").iterdir()
    (STATE / "taken").mkdir(parents=True)
    with paused(program, f"work 10 call 3 1 10 pause work 100 call 3 1 100 {ending}", name=name):
        pool.rename(STATE / "taken" / "0000000000-pool.profraw")
        play(program, "work 1000 call 3 1 1000", name=name)
        assert "pool.profraw: left out" in watch(REMOVE).err and merged().count() == 1000
    watch(REMOVE)
    assert merged().count() == 1111 and left() == [f"{STATE.name}/sum"]
    assert runtime == "llvm" or merged().calls() == {"target_003": 1111}


def test_a_program_that_waits_for_the_lock_of_a_pool():
    program, name = build(runtime=()), "in/%m.profraw"
    play(program, "work 5", name=name)
    (pool,) = Path("in").iterdir()
    with pool.open("ab") as holder:
        fcntl.lockf(holder, fcntl.LOCK_EX)
        waiting = subprocess.Popen([program, "work", "10"], env={**os.environ, "LLVM_PROFILE_FILE": name})
        wait_until(lambda: f" {waiting.pid} " in Path("/proc/locks").read_text())
        waiting.send_signal(signal.SIGSTOP)
        os.waitpid(waiting.pid, os.WUNTRACED)
    try:
        # Now the file has no lock, but the program has it open.
        assert "all are still being written" in watch(REMOVE, status=1).err and pool.exists()
    finally:
        waiting.send_signal(signal.SIGCONT)
    assert waiting.wait() == 0
    watch(REMOVE)
    assert merged().count() == 15


def test_profkits_runtime_waits_out_a_lease():
    play(build(), "work 5", name="in/%1m.profraw")
    (pool,) = Path("in").iterdir()
    with pool.open("rb") as holder:
        fcntl.fcntl(holder, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(holder, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        with ThreadPoolExecutor(1) as thread:
            ended = thread.submit(play, build(), "work 10 raise 9", name="in/%1m.profraw", status=-9)
            wait_until(lambda: fcntl.fcntl(holder, fcntl.F_GETLEASE) == fcntl.F_UNLCK)
            fcntl.fcntl(holder, fcntl.F_SETLEASE, fcntl.F_UNLCK)
            ended.result()
    watch()
    assert merged().count() == 15


@pytest.mark.skipif(os.getuid() != 0, reason="only root can make another user's files")
def test_where_no_lease_is_to_be_had_files_stay_and_locks_decide():
    without_leases = ["setpriv", "--bounding-set=-lease"]
    if run(*without_leases, "true", status=None).returncode:
        pytest.skip("capabilities cannot be dropped here")
    play(build(), "work 5", name="in/ended.profraw")
    with paused(build(), "work 10 pause", name="in/live.profraw"):
        (live,) = Path("in").glob("live.profkit-*")
        for path in Path("in").iterdir():
            os.chown(path, 12345, 12345)
        done = watch(REMOVE, prefix=without_leases)
    assert "ended.profraw: cannot tell whether it is in use" in done.err and f"{live.name}: left out" in done.err
    assert merged().count() == 5 and left() == ["ended.profraw", "live.profraw"]


@either_mode
def test_runs_under_a_plain_name_count_once_whether_they_end_or_are_killed(mode):
    play(build(), "work 1 raise 9", name="in/killed.profraw", status=-9)
    with paused(build(), "work 20 pause work 300", name="in/app.profraw"):
        assert "left out, as a running process is still writing it" in watch(*mode).err
        assert merged().count() == 1
    watch(*mode)
    assert merged().count() == 321
