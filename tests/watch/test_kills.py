"""Each file counts exactly once, wherever the watcher is killed and whenever the disk is full."""

import errno
import random
import re
import shutil
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import mounted, run
from watch.helpers import (
    FAST,
    REMOVE,
    STATE,
    left,
    ordinary,
    put,
    raw,
    result,
    wait_until,
    watch,
    watching,
)

QUIET_SECONDS = 0.11  # a watcher takes a file once it has gone unchanged for 100 ms
TOLERANT = "--failure-mode=all"
NEED_ROOM = "/^(mkdir|mkdirat|rename|renameat|renameat2|linkat|write|fsync|fallocate)$"
CHANGE_THE_DISK = NEED_ROOM.replace("|write", "|openat|unlink|unlinkat|write")


def traced(root, calls, *injection, flags=(REMOVE, TOLERANT)):
    prefix = ["strace", "-y", "-o", "trace", f"-etrace={calls}", *(f"-einject={rule}" for rule in injection)]
    return watch(*flags, "-j=1", program=FAST, prefix=prefix, cwd=root, status=None)


def moments(root, calls):
    """Each such system call of a run that may change the disk, as its name and its number among those."""
    assert traced(root, calls).returncode == 0
    counts, found = Counter(), []
    for name, rest in re.findall(r"(?m)^(\w+)\((.*)", (root / "trace").read_text()):
        counts[name] += 1
        if "O_RDONLY" not in rest:
            found.append((name, counts[name]))
    return found


def copy(start, name):
    """Once its files are old enough to be taken at first sight, every run in a copy makes the same changes."""
    root = shutil.copytree(start, Path(name))
    newest = max(path.stat().st_ctime for path in root.rglob("*"))
    wait_until(lambda: time.time() > newest + QUIET_SECONDS)
    return root


def check_restart(root, n_bad):
    """A run to the end leaves the ordinary result, the sum and the bad files."""
    done = watch(REMOVE, TOLERANT, program=FAST, cwd=root)
    assert result(root) == ordinary(TOLERANT, cwd=root), root
    assert len(left(root)) == n_bad + 1, left(root)
    n_inputs = len(list((root / "all").iterdir()))
    assert n_bad == 0 or f"left out {n_bad} of {n_inputs} inputs" in done.err


def in_parallel(function, items):
    with ThreadPoolExecutor(8) as pool:  # the runs mostly wait
        return list(pool.map(function, items))


@pytest.fixture(params=["first run", "later run"])
def start(request):
    """A directory that is ready for a run."""
    root = Path("start")
    root.mkdir()
    if request.param == "later run":
        put("a.profraw", raw(10), root)
        put("b.profraw", raw(11), root)
        watch(REMOVE, program=FAST, cwd=root)
    for seed, name in enumerate(["a.profraw", "b.profraw", "below/a.profraw", "below/no-suffix"]):
        put(name, raw(seed), root)
    put("cut.profraw", raw(5)[:200], root)
    (root / "out").write_bytes(b"older")
    return root


def test_a_kill_before_each_change_to_the_disk(start):
    def kill_at(moment):
        root = copy(start, "{}-{}".format(*moment))
        killed = traced(root, CHANGE_THE_DISK, "{}:signal=KILL:when={}".format(*moment))
        # How often the directory is opened for listing depends on how soon the command exits.
        assert killed.returncode == -signal.SIGKILL or moment[0] == "openat", moment
        check_restart(root, n_bad=1)

    found = moments(copy(start, "count"), CHANGE_THE_DISK)
    assert len(found) > 25
    in_parallel(kill_at, found)


@pytest.mark.parametrize("stays_full", ["", "+"], ids=["once", "from then on"])
def test_no_room_at_each_change_to_the_disk(start, stays_full):
    def fail_at(moment):
        root = copy(start, "{}-{}".format(*moment))
        full = traced(root, NEED_ROOM, f"{moment[0]}:error=ENOSPC:when={moment[1]}{stays_full}")
        assert "INJECTED" in (root / "trace").read_text()
        if full.returncode == 0:
            assert result(root) == ordinary(TOLERANT, cwd=root), moment
        else:
            assert full.returncode == 1 and result(root) == b"older"
            assert moment[0] == "write" or "No space left on device" in full.err
        check_restart(root, n_bad=1)

    in_parallel(fail_at, moments(copy(start, "count"), NEED_ROOM))


def test_hundreds_of_seeded_kills_while_files_arrive():
    calls = {"rename": 4, "renameat2": 1, "unlink": 5, "fsync": 4, "write": 2, "fallocate": 3, "openat": 40}

    def story(seed):
        rng, root = random.Random(seed), Path(str(seed))
        root.mkdir()
        put("first.profraw", raw(seed), root)
        n_kills = n_bad = 0
        while n_kills < 8:
            for name in {f"{rng.choice(['', 'below/'])}{rng.randrange(6)}.profraw" for _ in range(rng.randrange(4))}:
                if not (root / "in" / name).exists():
                    is_bad = rng.random() < 0.1
                    put(name, raw(rng.randrange(10**6))[: 100 if is_bad else None], root)
                    n_bad += is_bad
            call = rng.choice(list(calls))
            flags = [TOLERANT] + [REMOVE] * (rng.random() < 0.9)
            ended = traced(root, call, f"{call}:signal=KILL:when={rng.randint(1, calls[call])}", flags=flags)
            if ended.returncode == -signal.SIGKILL:
                n_kills += 1
            else:
                assert ended.returncode == 0 and result(root) == ordinary(TOLERANT, cwd=root), (seed, ended.err)
        check_restart(root, n_bad)

    in_parallel(story, range(40))


def test_a_file_is_deleted_only_once_the_sum_would_survive_a_power_cut():
    put("a.profraw", raw(1))
    watch(REMOVE)
    put("b.profraw", raw(2))
    traced(Path(), CHANGE_THE_DISK)
    steps = [r"rename\w*\(.*b\.profraw", r"fsync\(.*/taken>", r"write\(.*/spare>", r"fsync\(.*/spare>"]
    steps += [r"renameat2\(.*spare.*sum", r"fsync\(.*state>", r"unlink\w*\(.*b\.profraw"]
    lines = Path("trace").read_text().splitlines()
    lines = lines[next(i for i, line in enumerate(lines) if re.match(steps[0], line)) :]
    assert [step for line in lines for step in steps if re.match(step, line)] == steps


def fill(path):
    with pytest.raises(OSError) as error, open(path, "wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    assert error.value.errno == errno.ENOSPC


def test_a_disk_that_is_full_from_the_start():
    with mounted("-t", "tmpfs", "-o", "size=1m", "tmpfs") as disk:
        Path("in").symlink_to(disk / "in")
        (disk / "in").mkdir()
        for seed in range(5):
            put(f"{seed}.profraw", raw(seed))
        fill(disk / "ballast")

        no_room = watch(REMOVE, "-o", disk / "out", status=1)
        assert "out: cannot write: No space left on device" in no_room.err and not (disk / "out").exists()
        elsewhere = watch(REMOVE)
        assert "No space left on device; nothing is lost" in elsewhere.err and result() == ordinary()

        with watching(REMOVE) as watcher:
            watcher.wait_for_message("No space left on device")
            (disk / "ballast").unlink()
            wait_until(lambda: not any((STATE / "taken").iterdir()))
            watcher.stop()
        assert result() == ordinary()


def test_a_disk_that_fills_up_later_is_freed():
    with mounted("-t", "tmpfs", "-o", "size=1m", "tmpfs") as disk:
        Path("in").symlink_to(disk / "in")
        (disk / "in").mkdir()
        put("0.profraw", raw(0))
        with watching(REMOVE) as watcher:
            wait_until(lambda: left() == [f"{STATE.name}/spare", f"{STATE.name}/sum"])
            (disk / "later").write_bytes(raw(1, n_functions=1000))
            shutil.copy(disk / "later", "all")
            fill(disk / "ballast")
            (disk / "later").rename(disk / "in" / "1.profraw")
            wait_until(lambda: not Path("in/1.profraw").exists() and not any((STATE / "taken").iterdir()))
            assert watcher.stop() == ""
        assert result() == ordinary()


def test_a_file_that_changes_during_its_merge_is_merged_again():
    """As when the kernel holds a writer up between finding the file's name and opening it."""
    put("a.profraw", raw(1))
    put("bad.profraw", b"\0 the warning about this file comes between the merge and the last check")
    Path("all/late").write_bytes(raw(4))
    Path("hold.c").write_text("""
        #include <stdlib.h>
        #include <string.h>
        #include <fcntl.h>
        int renameat(int, const char *, int, const char *);
        int rename(const char *from, const char *to) {
            unsetenv("LD_PRELOAD");
            if (strstr(to, "/bad/") && system("cat all/late >> $(echo in/*/taken/*-a.profraw)")) abort();
            return renameat(AT_FDCWD, from, AT_FDCWD, to);
        }""")
    run("gcc", "-shared", "-fPIC", "hold.c", "-o", "hold.so")
    done = watch(REMOVE, TOLERANT, "-j=1", program=FAST, env={"LD_PRELOAD": Path("hold.so").resolve()})
    assert "a.profraw: it changed while it was merged" in done.err
    assert result() == ordinary(TOLERANT)
    watch(REMOVE, TOLERANT)
    assert result() == ordinary(TOLERANT) and not any((STATE / "taken").iterdir())
