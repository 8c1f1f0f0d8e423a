"""The rules of docs/architecture.md that a machine can check."""

import re

from support import BUILD, ROOT, run

LAYERS = [
    {"base"},
    {"instr", "sample", "binary", "mangling"},
    {"correlate", "memprof", "gen", "watch"},
    {"analysis"},
    {"report"},
    {"cli"},
]


def layer(folder):
    return next(depth for depth, folders in enumerate(LAYERS) if folder in folders)


def test_includes_point_one_way():
    for source in (ROOT / "src").rglob("*.[ch]"):
        own = source.relative_to(ROOT / "src").parts[0]
        for used in set(re.findall(r'#include "(\w+)/', source.read_text())) - {own, "profkit"}:
            assert layer(used) < layer(own), f"{source} includes {used}/"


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
    headers = "".join(header.read_text() for header in (ROOT / "include" / "profkit").glob("*.h"))
    declared = set(re.findall(r"(?m)^PK_API [^;(]*?(\w+)\(", headers))
    symbols = run("nm", "-D", "--defined-only", "--format=just-symbols", BUILD / "libprofkit.so").out.split()
    exported = {symbol for symbol in symbols if not symbol.startswith("PROFKIT_")}
    assert {symbol.split("@@PROFKIT_")[0] for symbol in exported} == declared
    assert not exported & declared, "every export has a version"
