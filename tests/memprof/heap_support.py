"""What the tests of heap profiles share."""

import re
from pathlib import Path

from support import profdata, profkit, run

SOURCE = Path(__file__).with_name("heap.cpp")
COMPILE_FLAGS = ["-O1", "-g", "-fdebug-info-for-profiling", "-fno-optimize-sibling-calls"]
PROFILE_FLAGS = ["-fmemory-profile", "-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer", "-Wl,--build-id"]
# What old releases of llvm-profdata need.
PLAIN_LAYOUT = ["-no-pie", "-Wl,-z,noseparate-code"]


def build(name, *flags, release=22):
    run(f"clang++-{release}", *COMPILE_FLAGS, *PROFILE_FLAGS, *(flags or PLAIN_LAYOUT), SOURCE, "-o", name)
    return Path(name).resolve()


def record(program, size):
    path = Path(f"{program}-{size}.memprofraw")
    path.write_bytes(run(program, size, env={"MEMPROF_OPTIONS": "log_path=stdout"}).stdout)
    return path


def merged_bytes(*arguments, release=22):
    """What profkit and llvm-profdata write; the files are `ours` and `theirs`."""
    profkit("merge", *arguments, f"--llvm-version={release}", "-o", "ours")
    profdata("merge", *arguments, "-o", "theirs", release=release)
    return Path("ours").read_bytes(), Path("theirs").read_bytes()


def shown(*arguments):
    return profkit("show", "--memory", *arguments).out


def functions(yaml):
    """Each function's text, by GUID."""
    records = yaml.removesuffix("...\n").partition("DataAccessProfiles:")[0].split("  - GUID:")[1:]
    return {record.split()[0]: record for record in records}


def calls(yaml):
    return {
        (guid, frames)
        for guid, record in functions(yaml).items()
        for frames in re.findall(r"- Frames:\n((?: +- \{.*\n)+)", record)
    }


def allocations(yaml):
    return sorted(
        (guid, allocation)
        for guid, record in functions(yaml).items()
        for allocation in record.partition("    CallSites:")[0].split("      - Callstack:")[1:]
    )


def memprof_version(path):
    data = Path(path).read_bytes()
    offset = int.from_bytes(data[40:48], "little")
    first = int.from_bytes(data[offset : offset + 8], "little")
    return first if first < 24 else 0
