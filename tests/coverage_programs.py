"""Programs for the coverage tests: built from text, made up from a seed, or with a mapping written by hand."""

import hashlib
import json
import random
import struct
from pathlib import Path

from support import profdata, profkit, run

COVERAGE = ["-fprofile-instr-generate", "-fcoverage-mapping", "-w"]
ALL_DETAIL = ["-show-line-counts-or-regions", "-show-expansions", "-show-branches=count", "-show-mcdc"]


def cov(*arguments, **options):
    return profkit("cov", *arguments, **options)


def llvm_cov(*arguments, release=22, **options):
    return run(f"llvm-cov-{release}", *arguments, **options)


def build(name, source, *flags, compiler="clang-22", suffix=".c"):
    Path(name + suffix).write_text(source)
    run(compiler, *COVERAGE, "-Wl,--build-id", *flags, name + suffix, "-o", name)


def execute(name, *arguments, into="raw"):
    run(f"./{name}", *arguments, env={"LLVM_PROFILE_FILE": f"{into}/{name}-%p.profraw"}, status=None)


def merge(folder="raw", release=22):
    profdata("merge", *sorted(Path(folder).iterdir()), "-o", "merged.profdata", release=release)
    return "-instr-profile=merged.profdata"


def line_counts(tracefile):
    """Of lcov text: for each file's name, the count of each line."""
    files = {}
    for line in tracefile.splitlines():
        kind, _, rest = line.partition(":")
        if kind == "SF":
            counts = files[Path(rest).name] = {}
        elif kind == "DA":
            number, count = map(int, rest.split(","))
            counts[number] = count
    return files


def exported(*arguments, **options):
    return json.loads(cov("export", *arguments, **options).out)["data"][0]


MACROS = """#pragma once
#define ODD(x) ((x) & 1)
#define BOTH(a, b) ((a) && (b))
#define EITHER_ODD(a, b) (ODD(a) || ODD(b))
#define SAME(x) x
#define ALIAS(x) SAME(x)
#define STEP(v) do { \\
    if (ODD(v)) v += 3; \\
    else v /= 2; \\
  } while (0)
#define LEAVE_IF(c) if (c) return 1
inline int never_used(int x) { return x ? 1 : 2; }
"""


class RandomProgram:
    """C++ with branches, loops, early exits, macros, templates, lambdas, comments and skipped text."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def gap(self):
        return self.rng.choice([" ", " ", "\n", "\n", "\n", "\n\n", " // note\n", " /* two\nlines */ "])

    def condition(self, depth=2):
        rng = self.rng
        if depth == 0 or rng.random() < 0.3:
            bit = f"a & {1 << rng.randrange(5)}"
            return rng.choice([bit, bit, bit, f"!({bit})", "ODD(b)", "ALIAS(b > 4)", "sizeof(T) > 4", "1", "0"])
        if rng.random() < 0.15:
            return rng.choice(["BOTH(a > 3, b > 2)", "EITHER_ODD(a, b)"])
        left, right = self.condition(depth - 1), self.condition(depth - 1)
        return f"({left} {rng.choice(['&&', '||'])}{self.gap()}{right})"

    def block(self, depth):
        return (
            "{" + "".join(self.gap() + self.statement(depth) for _ in range(self.rng.randrange(4))) + self.gap() + "}"
        )

    def statement(self, depth):
        simple = [
            lambda: "b += a;",
            lambda: "STEP(b);",
            lambda: f"LEAVE_IF({self.condition(1)});",
            lambda: f"b = {self.condition()} ? b + 1 :{self.gap()}a;",
            lambda: f"if ({self.condition()}){self.gap()}return b;",
            lambda: "\n#if 0\nb = 0;\n#endif\n;",
        ]
        nested = [
            lambda: f"if ({self.condition()}) {self.block(depth - 1)}",
            lambda: f"if ({self.condition()}) {self.block(depth - 1)}{self.gap()}else {self.block(depth - 1)}",
            lambda: f"for (int i = 0; i < 3; i++) {{ if (i == b) continue; {self.block(depth - 1)} }}",
            lambda: f"switch (a % 4) {{ case 0:{self.gap()}case 1: {self.block(depth - 1)} break;\ncase 2: b++; }}",
            lambda: f"b += [&]() -> int {{ {self.block(depth - 1)} return 2; }}();",
        ]
        return self.rng.choice(simple + nested * 2 if depth else simple)()

    def text(self):
        functions = [f"template <class T> int f{n}(int a, int b) {{ {self.block(3)} return b; }}\n" for n in range(8)]
        calls = [
            f"for (int a = 0; a < {self.rng.choice([0, 1, 5, 32])}; a++) f{n}<{kind}>(a, a / 3);\n"
            for n in range(len(functions))
            for kind in self.rng.sample(["char", "int", "long"], self.rng.randint(1, 3))
        ]
        return f'#include "macros.h"\n{"".join(functions)}int main() {{\n{"".join(calls)}}}\n'


def uleb(*numbers):
    encoded = bytearray()
    for number in numbers:
        while number >= 0x80:
            encoded.append(number & 0x7F | 0x80)
            number >>= 7
        encoded.append(number)
    return bytes(encoded)


def md5(data):
    return hashlib.md5(data).digest()[:8]


def padded(data):
    return data + bytes(-len(data) % 8)


def handmade_object(functions, paths=("a.c",), version=7):
    """Writes `object.o`. `functions` gives each name's encoded mapping; all have the hash 1."""
    table = b"".join(uleb(len(path)) + path for path in map(str.encode, (str(Path.cwd()), *paths)))
    table = uleb(len(paths) + 1, len(table), 0) + table
    names = b"\1".join(name.encode() for name in functions)
    sections = {
        "__llvm_covmap": padded(struct.pack("<4I", 0, len(table), 0, version - 1) + table),
        "__llvm_covfun": b"".join(
            padded(md5(name.encode()) + struct.pack("<IQ", len(body), 1) + md5(table) + body)
            for name, body in functions.items()
        ),
        "__llvm_prf_names": uleb(len(names), 0) + names,
    }
    for name, data in sections.items():
        Path(name).write_bytes(data)
    Path("object.s").write_text("".join(f'.section {name}\n.balign 8\n.incbin "{name}"\n' for name in sections))
    run("clang-22", "--target=x86_64-linux-gnu", "-c", "object.s", "-o", "object.o")
    return "object.o"


def handmade_profile(counters):
    """For such an object: each name's counters."""
    records = (f"{name}\n1\n{len(counts)}\n" + "".join(f"{n}\n" for n in counts) for name, counts in counters.items())
    Path("profile.txt").write_text("\n".join(records))
    profdata("merge", "profile.txt", "-o", "merged.profdata")
    return "-instr-profile=merged.profdata"
