"""The rules of docs/architecture.md that a machine can check."""

import functools
import graphlib
import re
from pathlib import Path

from support import BUILD, ROOT, run

SRC = ROOT / "src"
PUBLIC_HEADERS = sorted((ROOT / "include" / "profkit").glob("*.h"))

# A folder may include only those on earlier lines.
FLOORS = [
    {"os"},
    {"base"},
    {"object", "names", "layout"},
    {"sample", "memprof"},
    {"instr"},
    {"program"},
    {"transform", "gen", "coverage"},
    {"merge", "match"},
    {"analysis"},
    {"report"},
    {"record"},
    {"cli"},
]
# The operating system's failures are errors like any other.
BELOW_OS = {"base/error.h", "base/num.h"}

# All that other folders may include of the folders that hold a model.
OUTWARD_HEADERS = {
    "object": "object search",
    "sample": "inner blank summary merging/load transforms/tracker "
    "formats/file formats/order formats/releases formats/sections",
    "memprof": "memprof setup",
    "instr": "instr rewrite scan running_sum formats/correlation formats/raw_format",
    "program": "program block_map code decode decode_zydis dwarf flow_graph probes correlate/counter_map",
    "coverage": "coverage discovery paths",
}

C_HEADERS = """
    assert ctype errno float inttypes limits math setjmp stdarg stdatomic stdbool stddef stdint stdio stdlib string time
"""
LIBRARY_HEADERS = """
    arm_neon immintrin dwarf elfutils/libdw elfutils/libdwelf libdeflate libiberty/demangle xxhash yaml zstd
    zstd_errors Zydis/Zydis
"""

PERFS_FLAGS = {"show-mmap-events", "threads"}  # for advice on how to run perf


@functools.cache
def sources():
    """From each file's path below src/ to its text."""
    return {str(path.relative_to(SRC)): path.read_text() for path in sorted(SRC.rglob("*.[ch]"))}


def includes(path):
    return [used for used in re.findall(r'#include "(.+)"', sources()[path]) if used in sources()]


def folder_of(path):
    return path.split("/")[0]


def includes_across_folders():
    return [(path, used) for path in sources() for used in includes(path) if folder_of(used) != folder_of(path)]


def test_includes_point_one_way():
    floor = {folder: number for number, folders in enumerate(FLOORS) for folder in folders}
    upward = [
        (path, used) for path, used in includes_across_folders() if floor[folder_of(used)] >= floor[folder_of(path)]
    ]
    assert [(path, used) for path, used in upward if used not in BELOW_OS] == []


def test_no_includes_form_a_circle():
    """A header and the source file of the same name are one module."""
    uses = {}
    for path in sources():
        module = path[:-2]
        uses.setdefault(module, set()).update({used[:-2] for used in includes(path)} - {module})
    assert uses["base/input"]
    graphlib.TopologicalSorter(uses).prepare()


def test_models_are_private_to_their_folders():
    outward = {f"{folder}/{name}.h" for folder, names in OUTWARD_HEADERS.items() for name in names.split()}
    # What an outward header includes is open to others too.
    uses = includes_across_folders() + [(path, used) for path in outward for used in includes(path)]
    assert [(path, used) for path, used in uses if folder_of(used) in OUTWARD_HEADERS and used not in outward] == []


def test_only_os_and_the_recorder_know_the_operating_system():
    portable = {f"{name}.h" for name in f"{C_HEADERS} {LIBRARY_HEADERS}".split()}
    system_headers = {path: set(re.findall(r"#include <(.+)>", text)) - portable for path, text in sources().items()}
    users = {str(Path(path).parent) for path, headers in system_headers.items() if headers}
    assert {folder_of(user) for user in users} == {"os", "record"} and "os" not in users


def test_the_recorder_is_not_in_the_library():
    symbols = run("nm", "--format=just-symbols", BUILD / "libprofkit.a").out.split()
    assert "pk_instr_merge" in symbols and not {"pk_record", "ptrace"} & set(symbols)


def test_the_librarys_messages_name_no_flag_of_the_command_line():
    flags = {
        name
        for path, text in sources().items()
        if folder_of(path) == "cli"
        for name in re.findall(r'FLAG\(\s*"([\w-]+)"', text)
    }
    assert "failure-mode" in flags
    named = []
    for path, text in sources().items():
        strings = re.findall(r'"((?:[^"\\\n]|\\.)*)"', re.sub(r"(?s)/\*.*?\*/", "", text))
        # The report of `check` ends in whole commands to run, and only the command line can ask for it.
        if folder_of(path) not in ("cli", "record") and path != "report/check.c":
            named += [
                (path, flag)
                for string in strings
                for flag in re.findall(r"(?<![\w,-])--([\w-]+)", string)
                if flag in flags
            ]
    assert [(path, flag) for path, flag in named if flag not in PERFS_FLAGS] == []


def test_option_structs_share_their_start_and_end_without_padding():
    headers = "".join(header.read_text() for header in PUBLIC_HEADERS)
    structs = re.findall(r"(?ms)^struct (pk_\w+_opts) \{(.*?)^\};", re.sub(r"(?s)/\*.*?\*/", "", headers))
    assert len(structs) > 20
    checks = "".join(f'#include "{header}"\n' for header in PUBLIC_HEADERS)
    for name, fields in structs:
        assert fields.split()[0] == "PK_OPTS_HEAD;" and fields.split()[-1] == "PK_OPTS_TAIL;", name
        checks += f'_Static_assert(offsetof(struct {name}, reserved) + 8 == sizeof(struct {name}), "{name}");\n'
    for target in ("x86_64-linux", "i386-linux", "armv7-linux-gnueabi"):
        flags = ["-ffreestanding", "-fsyntax-only", f"--target={target}", f"-I{ROOT}/include"]
        run("clang-22", *flags, "-xc", "-", stdin=checks.encode())


def test_the_library_neither_prints_nor_exits():
    undefined = set(run("nm", "--undefined-only", "--format=just-symbols", BUILD / "libprofkit.a").out.split())
    assert "malloc" in undefined
    assert not undefined & {"printf", "puts", "perror", "stdout", "stderr", "exit", "abort", "__assert_fail"}


def test_the_library_has_no_global_state():
    symbols = run("objdump", "--syms", BUILD / "libprofkit.a").out
    assert re.search(r" O \.rodata", symbols)
    assert not re.findall(r" O (?:\.t?bss|\.t?data(?!\.rel\.ro)).*", symbols)


def test_the_program_starts_with_only_libc():
    assert re.findall(r"NEEDED +(\S+)", run("objdump", "-p", BUILD / "profkit").out) == ["libc.so.6"]


def test_the_shared_library_exports_exactly_the_public_headers():
    headers = "".join(header.read_text() for header in PUBLIC_HEADERS)
    declared = set(re.findall(r"(?m)^PK_API [^;(]*?(\w+)\(", headers))
    symbols = run("nm", "-D", "--defined-only", "--format=just-symbols", BUILD / "libprofkit.so").out.split()
    exported = {symbol for symbol in symbols if not symbol.startswith("PROFKIT_")}
    assert {symbol.split("@@PROFKIT_")[0] for symbol in exported} == declared
    assert not exported & declared, "every export has a version"
