"""Making profiles, and running watchers of the directory `in`."""

import contextlib
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
from raw_profiles import IR, Function, raw_profile
from support import BUILD, PROFKIT, run

FAST = BUILD / "profkit"  # for tests with hundreds of runs
STATE = Path("in/profkit-watch-state")
REMOVE = "--remove-inputs"

either_mode = pytest.mark.parametrize("mode", [[REMOVE], []], ids=["removing", "keeping"])


def raw(seed, n_functions=4):
    """A run of one of three programs that share functions. Its counts are like no other run's."""
    rng = random.Random(seed)

    def count():
        return rng.randrange(1, 10**9)

    functions = [
        Function(f"f{i + seed % 3}", 7, [count(), count()], calls=[[(rng.randrange(n_functions), count())]])
        for i in range(n_functions)
    ]
    return raw_profile(functions, flags=IR, build_id=bytes([seed % 3] * 8))


def put(name, data, root=Path()):
    """Delivers a file to in/, and a copy to all/, which no watcher touches."""
    copies = root / "all"
    copies.mkdir(exist_ok=True)
    (copies / f"{len(list(copies.iterdir())):05}").write_bytes(data)
    path = root / "in" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def watch(*flags, command=("true",), program=PROFKIT, prefix=(), **options):
    return run(*prefix, program, "merge", "--watch", "in", "-o", "out", *flags, "--", *command, **options)


def ordinary(*flags, inputs="all", **options):
    return run(FAST, "merge", inputs, "-o", "-", *flags, **options).stdout


def result(root=Path()):
    return (root / "out").read_bytes()


def left(root=Path()):
    """The files below in/."""
    return sorted(str(path.relative_to(root / "in")) for path in (root / "in").rglob("*") if path.is_file())


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Watcher:
    def __init__(self, process, log):
        self.process, self.log = process, log

    def wait_for_message(self, text):
        wait_until(lambda: text in self.log.read_text() or self.process.poll() is not None)
        assert text in self.log.read_text()

    def stop(self, number=signal.SIGTERM, status=0):
        self.process.send_signal(number)
        assert self.process.wait(120) == status, self.log.read_text()
        return self.log.read_text()


@contextlib.contextmanager
def watching(*flags, program=PROFKIT, prefix=()):
    """A watcher in the background, once it holds its directory."""
    log = Path("log")
    command = [*prefix, program, "merge", "--watch", "in", "-o", "out", *flags]
    with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as process:

        def is_ready():
            locks = [line.split() for line in Path("/proc/locks").read_text().splitlines()]
            return any(words[1] == "FLOCK" and words[4] == str(process.pid) for words in locks)

        try:
            wait_until(lambda: is_ready() or process.poll() is not None)
            yield Watcher(process, log)
        finally:
            process.kill()


def reads_early():
    return run("stat", "--file-system", "--format=%T", "in/").out.strip() in ("ext2/ext3", "xfs", "btrfs")


def wait_for_a_round(watcher, keeps_marker=False):
    """Returns once the watcher has dealt with all that is in the directory, which it shows on a bad file."""
    if REMOVE not in watcher.process.args and not reads_early():
        return  # it reads nothing before the end
    name = f"marker-{time.monotonic_ns()}.profraw"
    Path("in", name).write_bytes(b"\0 not a profile")
    watcher.wait_for_message(name)
    if not keeps_marker:
        for marker in Path("in").rglob(f"*{name}"):
            marker.unlink()
