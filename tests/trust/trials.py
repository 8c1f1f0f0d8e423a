"""Runs trials.c, which repeats a command with one mishap after another, under the sanitizers."""

import os
from dataclasses import dataclass
from pathlib import Path

from support import SANITIZED_BUILD, run

# A small quarantine keeps the heap in the cache, and still outlasts any one run.
OPTIONS = ":quarantine_size_mb=8:malloc_context_size=8:allocator_release_to_os_interval_ms=-1"


@dataclass
class Trial:
    label: str
    failed_function: str
    status: int
    output_hash: str
    files: dict  # the hash of each file in `out`; empty for an older file that is unchanged
    messages: str


def trials(*arguments):
    """The run without a mishap, and the others. A crash, a leak or a hang fails the test here."""
    environment = {"ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + OPTIONS}
    result = run(SANITIZED_BUILD / "tests/trust/trials", *arguments, env=environment, status=None, timeout=1800)
    assert result.returncode == 0, f"{arguments} gave {result.returncode}:\n{result.out[-300:]}\n{result.err[:5000]}"
    found = []
    for line in result.out.split("\n")[:-1]:
        label, function, status, output, files, messages = line.split("\t")
        found.append(Trial(label, function, int(status), output, dict(f.split("=") for f in files.split()), messages))
    assert found[0].status == 0, found[0]
    return found[0], found[1:]


def edited(path, edits, command):
    """Each edit is a size, and then pairs of an offset and a byte. The command reads the file `input`."""
    Path("plan").write_text("".join(" ".join(map(str, edit)) + "\n" for edit in edits))
    whole, others = trials("edits", path, "plan", *command.split())
    assert len(others) == len(edits)
    return whole, others
