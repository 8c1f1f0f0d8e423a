"""The test programs in their builds, and how to run profkit and llvm-profgen side by side."""

import re
import shutil
from pathlib import Path

import pytest
from support import profkit, run

from gen import walker

PROGRAMS = Path(__file__).parent / "programs"
RUSTC = shutil.which("rustc") or shutil.which("rustc", path=Path.home() / ".cargo" / "bin")
LINES = ["-g", "-fdebug-info-for-profiling"]
PROBES = ["-g", "-fpseudo-probe-for-profiling"]
RUST_PROBES = ["-g", "-Cno-prepopulate-passes", "-Cpasses=pseudo-probe default<O2>"]
FLOW_SENSITIVE = ["-mllvm", "-enable-fs-discriminator"]
# Nothing here runs these, so they need no C library.
UNLINKED = ["-nostdlibinc", "-Iheaders", "-nostdlib", "-fuse-ld=lld-22", "-Wl,--unresolved-symbols=ignore-all"]
AARCH64 = ["--target=aarch64-linux-gnu", "-mno-outline-atomics", "-shared", "-fPIC", *UNLINKED]
KERNEL = ["-mcmodel=kernel", "-fno-pic", "-static", "-Wl,-e,main,--image-base=0xffffffff81000000", *UNLINKED]
BUILDS = {
    "c": ["clang-22", "calc.c", *LINES],
    "c-dwarf4": ["clang-22", "calc.c", "-gdwarf-4", "-no-pie"],
    "c-split": ["clang-22", "calc.c", *LINES, "-gsplit-dwarf"],
    "c-flow-sensitive": ["clang-22", "calc.c", *LINES, *FLOW_SENSITIVE],
    "c-static": ["clang-22", "calc.c", *LINES, "-static"],
    "c-gcc": ["gcc", "calc.c", "-g"],
    "c-aarch64": ["clang-22", "calc.c", *LINES, *AARCH64],
    "c-kernel": ["clang-22", "calc.c", *LINES, *KERNEL, "-Wl,-z,separate-loadable-segments"],
    "c-no-debug": ["clang-22", "calc.c"],
    "c-block-map": ["clang-22", "calc.c", "-fbasic-block-address-map"],
    "c-probes": ["clang-22", "calc.c", *PROBES],
    "c-probes-no-debug": ["clang-22", "calc.c", "-fpseudo-probe-for-profiling"],
    "c-probes-14": ["clang-14", "calc.c", *PROBES],
    "c-probes-16": ["clang-16", "calc.c", *PROBES, "-fuse-ld=lld-22", "-flto=thin"],
    "c-probes-flow-sensitive": ["clang-22", "calc.c", *PROBES, *FLOW_SENSITIVE],
    "c-probes-aarch64": ["clang-22", "calc.c", *PROBES, *AARCH64],
    "c++": ["clang++-22", "shapes.cpp", *LINES],
    "c++-probes": ["clang++-22", "shapes.cpp", *PROBES],
    "rust": [RUSTC, "words.rs", "-g"],
    "rust-probes": [RUSTC, "collatz.rs", *RUST_PROBES],
    "rust-probes-generic": [RUSTC, "words.rs", *RUST_PROBES],
}
ROOTS = {
    "calc.c": r"^main$|either_hop|first_hop|compare|operate|descend|fibonacci",
    "shapes.cpp": r"^main$|area|make_shape|introsort|GLOBAL|D[02]Ev",
    "words.rs": r"words",
    "collatz.rs": r"^main$|collatz",
}
NO_PREINLINER = "--csspgo-preinliner=0"
ALL_CONTEXTS = [NO_PREINLINER, "--csprof-merge-cold-context=0", "--gen-cs-nested-profile=0"]


class Workshop:
    """Makes each binary and recording once."""

    def __init__(self, directory):
        self.directory = directory
        (directory / "headers").mkdir()
        (directory / "headers" / "stdio.h").write_text("int printf(const char *, ...);\n")
        (directory / "headers" / "stdlib.h").write_text(
            "#include <stddef.h>\nunsigned long strtoul(const char *, char **, int);\n"
            "void qsort(void *, size_t, size_t, int (*)(const void *, const void *));\n"
        )

    def binary(self, build):
        compiler, source, *flags = BUILDS[build]
        if not compiler:
            pytest.skip("rustc is not installed")
        if not (self.directory / build).exists():
            common = ["-O", "-Cforce-frame-pointers"] if source.endswith(".rs") else ["-O2", "-fno-omit-frame-pointer"]
            run(compiler, *common, PROGRAMS / source, *flags, "-o", build, cwd=self.directory)
        return self.directory / build

    def text(self, build, **options):
        return walker.recording(self.binary(build), roots=ROOTS[BUILDS[build][1]], **options)

    def script(self, build, call_stacks=False):
        path = self.directory / f"{build}.{call_stacks}.txt"
        if not path.exists():
            path.write_text(self.text(build, call_stacks=call_stacks, bias=0x555555554000))
        return path

    def inputs(self, build, call_stacks=False):
        return [f"--binary={self.binary(build)}", f"--perfscript={self.script(build, call_stacks)}"]


def gen(*flags, **options):
    """With llvm-profgen's counts."""
    return profkit("gen", "--fit-counts=0", "--format=text", "-o", "-", *flags, **options)


def profgen(*flags):
    run("llvm-profgen-22", "--format=text", "-o", "oracle.txt", *flags)
    return Path("oracle.txt").read_text()


def functions(profile):
    """The text of each function that is no inlinee."""
    return re.findall(r"(?m)^\S.*\n(?: .*\n)*", profile)


def without_phantoms(profile):
    """llvm-profgen gives calls from outside to whichever discarded function has DWARF for address 1."""
    return "".join(text for text in functions(profile) if not text.split("\n")[0].endswith(":0:0"))


def without_was_inlined(profile):
    """Where a context of lines is inlined at one address and called at another, llvm-profgen's hash table picks
    the attribute."""
    return re.sub(r"(?m)^ +!Attributes: 1\n", "", profile)


def assert_same_profile(*flags):
    ours, theirs = gen(*flags).out, profgen(*flags)
    assert len(ours.splitlines()) > 20
    assert ours == theirs


def assert_same_but_for_recursive_heads(ours, theirs):
    """llvm-profgen's pre-inliner loses calls of a function to itself, in a profile of lines."""
    for our_line, their_line in zip(ours.splitlines(), theirs.splitlines(), strict=True):
        if our_line != their_line:
            our_start, our_head = our_line.rsplit(":", 1)
            their_start, their_head = their_line.rsplit(":", 1)
            assert our_start == their_start
            assert not our_start.startswith(" ")
            assert int(our_head) > int(their_head)
