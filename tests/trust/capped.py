"""Runs the optimised program with little memory and processor time. Sanitizers need too much address space."""

import resource
import subprocess

from support import BUILD

MEMORY_BYTES = 400 << 20
# Each job takes a small part of this, and minutes or more where a limit or a linear algorithm is missing.
CPU_SECONDS = 5


def capped(command, stdin=subprocess.DEVNULL, memory_bytes=MEMORY_BYTES, cpu_seconds=CPU_SECONDS):
    """The exit status, which is negative if the time ran out, and the messages. The output is `result`."""

    def set_caps():
        resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    words = [BUILD / "profkit", *command.split(), "-o", "result"]
    words += ["-j", "1"] * command.startswith("merge")  # each thread reserves address space
    result = subprocess.run(words, stdin=stdin, capture_output=True, preexec_fn=set_caps, timeout=600, check=False)
    return result.returncode, result.stderr.decode(errors="replace")
