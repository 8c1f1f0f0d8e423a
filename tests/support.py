"""What the tests share: where things are, and how to run programs."""

import contextlib
import functools
import http.server
import os
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
FIXTURES = ROOT / "tests" / "fixtures"
BUILD = ROOT / "build"
SANITIZED_BUILD = ROOT / "build-sanitized"
PROFKIT = Path(os.environ.get("PROFKIT_UNDER_TEST", SANITIZED_BUILD / "profkit"))
# Under ./dev coverage, where profkit itself is to count. The programs that the tests build must not see it.
OWN_PROFILE = {"LLVM_PROFILE_FILE": os.environ["LLVM_PROFILE_FILE"]} if "LLVM_PROFILE_FILE" in os.environ else {}
CLANG_RELEASES = [16, 19, 22]

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared, which holds the public test files, is absent")


def run(*command, status=0, stdin=b"", env=None, cwd=None, timeout=300):
    """Runs a command and checks its exit status (None takes any). The result also has `out` and `err`, as text."""
    if re.fullmatch(r"[a-z+.-]+-[12]\d", str(command[0])) and not shutil.which(command[0]) and "CI" not in os.environ:
        pytest.skip(f"this distribution has no {command[0]}")
    result = subprocess.run(
        [str(word) for word in command],
        input=stdin,
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        cwd=cwd,
        capture_output=True,
        timeout=timeout,
        check=False,
    )
    result.out = result.stdout.decode(errors="replace")
    result.err = result.stderr.decode(errors="replace")
    assert status is None or result.returncode == status, f"{command} gave {result.returncode}:\n{result.err[-4000:]}"
    return result


def profkit(*arguments, env=None, **options):
    """Runs profkit under AddressSanitizer and UndefinedBehaviorSanitizer."""
    return run(PROFKIT, *arguments, env=OWN_PROFILE | (env or {}), **options)


def profdata(*arguments, release=22, **options):
    """Runs the oracle."""
    return run(f"llvm-profdata-{release}", *arguments, **options)


def conformance(*arguments):
    """Runs the conformance suite with the project's exceptions."""
    profdata("--version")
    exceptions = ROOT / "tests" / "conformance-exceptions.txt"
    result = run(
        SHARED / "conformance" / "run", "--except", exceptions, "-v", *arguments, PROFKIT, status=None, timeout=1800
    )
    assert result.returncode == 0, result.out[-8000:] + result.err


@contextlib.contextmanager
def debuginfod_server(directory):
    """Serves a directory on the loopback interface, and gives the environment that leads a client to it."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=directory)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield {
                "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                "DEBUGINFOD_CACHE_PATH": Path("cache").resolve(),
                "no_proxy": "127.0.0.1",
            }
        finally:
            server.shutdown()


@contextlib.contextmanager
def mounted(*arguments):
    """Mounts a file system on mnt/ in a private namespace, and gives a path that leads into it."""
    Path("mnt").mkdir()
    if not shutil.which("unshare") or run("unshare", "-m", "mount", *arguments, "mnt", status=None).returncode:
        pytest.skip("this user cannot mount such a file system")
    script = ["sh", "-c", 'mount "$@" mnt && echo ready && read -r _', "sh", *arguments]
    with subprocess.Popen(["unshare", "-m", *script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"ready\n"
        yield Path(f"/proc/{holder.pid}/cwd/mnt")


def overlay():
    """An empty overlayfs, as a container has."""
    for folder in ("lower", "upper", "work"):
        Path(folder).mkdir()
    return mounted("-t", "overlay", "-o", "lowerdir=lower,upperdir=upper,workdir=work", "overlay")
