"""Many processes, kills at any moment, and files that are damaged, foreign or out of space."""

import os
import random
import resource
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from runtime.helpers import (
    API,
    ARCHIVE,
    FRONT_END,
    IR,
    KILL,
    build,
    files,
    library,
    many_sites,
    paused,
    play,
    read,
    target,
)
from support import overlay, run

POOL = "out/%m.profraw"
# No name is emptied in a process that an instrumented one has started.
ADD_TO_FILE = {"__LLVM_PROFILE_RT_INIT_ONCE": "1"}


def start(program, script, name):
    return subprocess.Popen([program, *script.split()], env={**os.environ, **ADD_TO_FILE, "LLVM_PROFILE_FILE": name})


@pytest.mark.parametrize(("name", "n_processes"), [(POOL, 1000), ("out/%4m", 300), ("out/plain", 300)])
def test_a_pool_cannot_tear(name, n_processes):
    program, rng = build(), random.Random(1)
    delays = [rng.uniform(0, 0.004) if i % 10 == 0 else None for i in range(n_processes)]

    def live(delay):
        process = start(program, "work 1000 call 0 8 10" if delay is None else "copy 8 1 call 8 200 1000000", name)
        if delay is not None:
            time.sleep(delay)
            process.kill()
        return process.wait()

    with ThreadPoolExecutor(16) as workers:
        finished = list(workers.map(live, delays)).count(0)
    assert finished == n_processes * 9 // 10
    play(program, name=name, env=ADD_TO_FILE)  # a slot may outlast the processes that could have swept it up
    profile = read()
    assert profile.count() == 1000 * finished
    assert all(profile.calls()[target(i)] == 10 * finished for i in range(8))
    assert name != POOL or len(files()) <= 24


def test_disk_use_follows_the_processes_alive_at_once():
    for _ in range(3):
        with ExitStack() as stack:
            for _ in range(5):
                stack.enter_context(paused(build(), "work 1 pause", POOL))
    assert ([path.name.rpartition("_")[2] for path in files()], read().count()) == (
        [f"{i}.profraw" for i in range(5)],
        15,
    )


def test_kills_in_the_middle_of_value_updates():
    rng = random.Random(2)
    play(build(), "call 0 1 100000", POOL)
    for _ in range(100):
        process = start(build(), "spin", POOL)
        time.sleep(rng.uniform(0, 0.005))
        process.kill()
        process.wait()
    profile = read()
    assert len(files()) == 1
    # Each kill may fall between a hit and its counter.
    assert abs(sum(profile.calls().values()) - profile.count("dispatch")) <= 100
    assert abs(sum(profile.sizes().values()) - profile.count("copy_bytes")) <= 100


@pytest.mark.parametrize("name", [POOL, "out/plain"])
@pytest.mark.parametrize("release", [16, 22])
def test_a_kill_at_each_system_call(release, name):
    """Covers creating a file, growing it, adding a profile to one, sweeping and sealing."""
    program = build("scenario.c", IR + API, release, (many_sites(release),))
    script = f"work 1 call 0 100 1 dlopen {library(release=release)} 1 write call 100 100 1 fork work 1 end wait"
    environment = {"LLVM_PROFILE_FILE": name, **ADD_TO_FILE}
    n_kills = 0
    for call in "pwrite64", "ftruncate", "fallocate", "linkat", "unlink", "mremap", "utimensat":
        for nth in range(1, 100):
            directory = Path(f"{call}-{nth}")
            directory.mkdir()
            injection = ["strace", "-o", "/dev/null", "-e", f"inject={call}:signal=KILL:when={nth}"]
            result = run(*injection, program, *script.split(), env=environment, cwd=directory, status=None)
            if result.returncode == 1:
                pytest.skip("this system does not allow tracing")
            if result.returncode == 0:
                shutil.rmtree(directory)
                break
            n_kills += 1
            for i, path in enumerate(files(directory)):
                shutil.copy(path, f"{directory}-{i}")
            assert run(program, "work", 1000, env=environment, cwd=directory).err == ""
    assert n_kills > 15
    # What each kill left is valid, and so is what a later run made of it.
    assert read(*Path().glob("*-*-*"), release=release).count() <= 2 * n_kills
    assert read(*Path().glob("*/out/*"), release=release).count() // 1000 == n_kills


DAMAGES = {
    "cut short": lambda content: content[: len(content) // 2],
    "last byte gone": lambda content: content[:-1],
    "zeroed": lambda content: bytes(len(content)),
    "text": lambda content: b"not a profile\n",
    "header": lambda content: content[:24] + b"\xff" * 8 + content[32:],
    "one record": lambda content: content[:20000] + b"\xff" * 64 + content[20064:],
    "directory of values": lambda content: content[:-16] + b"\xff" * 16,
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_file_is_replaced(damage):
    play(build(), "work 1000 call 0 1 1", POOL)
    (path,) = files()
    content = DAMAGES[damage](path.read_bytes())
    path.write_bytes(content)
    assert "was not a valid profile" in play(build(), "work 1 call 0 1 1", POOL, quiet=False).err
    play(build(), "work 10", POOL)
    assert (files(), read().count()) == ([path], 11)


def test_random_damage_never_harms_the_host():
    rng = random.Random(3)
    play(build(), "call 0 20 1 copy 8 1", POOL)
    (path,) = files()
    good = path.read_bytes()
    used = [at for at in range(0, len(good), 4) if any(good[at : at + 4])]
    for i in range(150):
        content = bytearray(good)
        for at in rng.sample(rng.choice([used[:20], used[-400:]]), 2):
            content[at + rng.randrange(4)] = rng.randrange(256)
        path.write_bytes(content)
        if i % 2:  # as if it had decayed, which leaves the time alone
            seal_at = good.index(b"profkit2") + 32
            seal = int.from_bytes(good[seal_at : seal_at + 8], "little")
            os.utime(path, ns=(seal, seal))
        play(build(), "work 1 call 0 40 1 copy 9 1", POOL, quiet=False)


def test_a_foreign_file_is_left_alone():
    play(build(), "", POOL)
    (path,) = files()
    for runtime in {}, {"runtime": ()}:
        play(build("small.c", **runtime), name=str(path))
        content = path.read_bytes()
        play(build(), "work 1", POOL)
        assert path.read_bytes() == content
    assert read(files()[1]).count() == 2


@pytest.mark.parametrize("build_id", ["none", "0x0123456789abcdef"])
def test_similar_programs_get_different_files(build_id):
    for name in "aa", "bb":
        Path("similar.c").write_text(f"int main(void) {{ return 0; }} void {name}(void) {{}}")
        run("clang-22", *FRONT_END, "similar.c", ARCHIVE, f"-Wl,--build-id={build_id}")
        play("./a.out", name=POOL)
    assert (len(files()), read().count("main")) == (2, 2)


def test_a_file_size_limit_neither_kills_the_host_nor_leaves_a_stump():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    for name in POOL, "out/plain":
        environment = {**os.environ, "LLVM_PROFILE_FILE": name}
        result = subprocess.run(
            [build(), "work", "1"], env=environment, preexec_fn=limit, capture_output=True, check=True
        )
        assert b"File too large" in result.stderr
        assert not any(path.stat().st_size for path in files() if path.name == Path(name).name or name == POOL)
        play(build(), "work 10", name)
    assert read().count() == 20


def on_small_disk(script):
    Path("disk").mkdir()
    if run("unshare", "-rm", "mount", "-t", "tmpfs", "none", "disk", status=None).returncode != 0:
        pytest.skip("this system does not allow a private mount")
    script = f"set -e; mount -t tmpfs -o size=1m none disk\n{script}\ncp -r disk/out ."
    return run("unshare", "-rm", "sh", "-c", script, env={"LLVM_PROFILE_FILE": "disk/out/%m"})


def test_a_full_disk():
    script = f"""
        fill() {{ ! cat /dev/zero >disk/filler 2>/dev/null; }}
        fill; {build()} work 1
        rm disk/filler; {build()} work 10
        fill; {build()} work 100 call 0 100 1 fork work 1000 end wait
        rm disk/filler; {build()} work 10000"""
    result = on_small_disk(script)
    assert result.err.count("No space left on device") == 1
    assert (read().count(), len(read().calls())) == (11110, 100)


def test_a_program_that_execs_on_a_full_disk():
    program = build(flags=FRONT_END)
    script = f"""
        {program} work 1
        ! cat /dev/zero >disk/filler 2>/dev/null
        {program} work 10 run {program} work 100"""
    assert on_small_disk(script).err == ""
    assert read().count() == 111


def test_a_run_beside_a_live_one_on_a_full_disk():
    program = build(flags=FRONT_END)
    script = f"""
        {program} work 1
        ! cat /dev/zero >disk/filler 2>/dev/null
        {program} work 10 fork run {program} work 100 end wait"""
    assert "No space left on device; added the counters to" in on_small_disk(script).err
    assert read().count() == 111


def test_a_kill_of_an_exit_beside_threads_keeps_the_runs_that_it_gathers():
    program = build(flags=FRONT_END)
    play(program, "work 100", "first/%1m")
    [first] = files("first")
    shutil.copy(first, first.with_name(first.name.replace("_0", "_1")))
    script = ["start-threads", 1, 0, 1, 10**9]
    n_kills = 0
    for call in "openat", "close", "munmap":
        for nth in range(1, 100):
            directory = shutil.copytree("first", f"{call}-{nth}")
            injection = ["strace", "-o", "/dev/null", "-e", f"inject={call}:signal=KILL:when={nth}"]
            result = run(*injection, program, *script, env={"LLVM_PROFILE_FILE": f"{directory}/%1m"}, status=None)
            if result.returncode == 1:
                pytest.skip("this system does not allow tracing")
            assert read(*files(directory)).count() == 200
            if result.returncode == 0:
                break
            n_kills += 1
    assert (n_kills > 10, len(files(directory))) == (True, 1)


def test_counts_of_a_killed_run_stay_for_the_next():
    play(build(), f"work 1 call 0 1 1 {KILL}", POOL, -9)
    play(build(), "work 10 call 0 2 1", POOL)
    assert (len(files()), read().count(), read().calls()) == (1, 11, {"target_000": 2, "target_001": 1})


@pytest.mark.parametrize(("name", "n_files"), [("out/%m", 2), ("out/plain", 1)])
def test_a_claim_holds_in_a_container(name, n_files):
    """On overlayfs a mapping does not keep its lock, so a second process would count into, or empty, the file."""
    with overlay() as disk:
        Path("out").symlink_to(disk)
        with paused(build(), "work 10 pause work 100", name):
            play(build(), "work 1", name)
        play(build(), "fork work 1000 end wait", "out/other-%m")
        assert len([path for path in files() if "other" not in path.name]) == n_files
        assert read().count() == 1111


def test_signals_do_not_end_the_wait_for_the_reader_of_a_named_pipe():
    os.mkfifo("pipe")
    environment = {**os.environ, "LLVM_PROFILE_FILE": "pipe"}
    with subprocess.Popen([build("interrupted.c")], env=environment, stdout=subprocess.PIPE) as process:
        assert process.stdout.read(10) == b"." * 10
        Path("copy").write_bytes(run("cat", "pipe", timeout=60).stdout)
        process.communicate(timeout=60)
    assert read("copy").count("main") == 1
