"""Random programs, random edits to them, and their profiles."""

import copy
import json
import random
from dataclasses import dataclass
from pathlib import Path

from support import profkit, run

LINES = ["-g", "-fdebug-info-for-profiling"]
PROBES = ["-g", "-fpseudo-probe-for-profiling"]
N_FUNCTIONS = 8

PRELUDE = """
#include <stdlib.h>
volatile unsigned sink, never;
__attribute__((noinline)) unsigned twice(unsigned x) { return 2 * x + sink; }
__attribute__((noinline)) unsigned halve(unsigned x) { return x / 2 + sink; }
unsigned (*volatile hooks[])(unsigned) = {twice, twice, twice, halve};
"""
MAIN = """int main(int argc, char **argv) {
    unsigned x = argc;
    for (long n = atol(argv[1]); n; n--) {
CALLS
    }
    sink = x;
}
"""


@dataclass
class Statement:
    text: str  # with a body, its head
    body: list | None = None


def random_statement(rng, depth, callees):
    n, kind = rng.randrange(3, 999), rng.randrange(8 if depth < 2 else 4)
    if kind == 0 and callees and depth == 0:
        return Statement(f"x += @{rng.choice(callees)}@(x >> {n % 7});")
    if kind == 1:
        return Statement(f"x ^= hooks[x >> {n % 20} & 3](x);")
    if kind < 4:
        return Statement(f"x = x * {n | 1} + {n * 7}; sink = x & {n};")
    head = f"if ((x >> {n % 16}) % {n % 9 + 2}) {{" if kind < 7 else f"for (unsigned i = x >> {n % 9} & 3; i; i--) {{"
    return Statement(head, [random_statement(rng, depth + 1, callees) for _ in range(rng.randrange(1, 4))])


class Program:
    """Its edits never change what it computes, so a fresh profile has the counts that a match should find."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.names = [f"step{i}" for i in range(N_FUNCTIONS)]
        self.bodies = [
            [random_statement(self.rng, 0, range(i)) for _ in range(self.rng.randrange(4, 8))]
            for i in range(N_FUNCTIONS)
        ]
        for _ in range(N_FUNCTIONS):
            self.add_branch()

    def copy(self):
        return copy.deepcopy(self)

    def blocks(self):
        found = list(self.bodies)
        for block in found:
            found.extend(statement.body for statement in block if statement.body)
        return found

    def insert(self, statement):
        block = self.rng.choice(self.blocks())
        block.insert(self.rng.randrange(len(block) + 1), statement)

    def add_comment(self):
        self.insert(Statement("// " + "\n// ".join("more" for _ in range(self.rng.randrange(1, 4)))))

    def add_branch(self):
        self.insert(Statement(f"if (never == {self.rng.randrange(1, 999)}) sink = rand();"))

    def remove_branch(self):
        block, i = self.rng.choice([(b, i) for b in self.blocks() for i, s in enumerate(b) if "never" in s.text])
        del block[i]

    def rename(self):
        self.names[self.rng.randrange(N_FUNCTIONS)] = f"stage{self.rng.randrange(10**6)}"

    def edit(self, n_edits):
        kinds = [self.add_branch, self.add_comment, self.remove_branch, self.rename, self.add_branch]
        for i in range(n_edits):
            kinds[i % len(kinds)]()
        return self

    def text(self):
        def lines(block, depth):
            for statement in block:
                yield "    " * depth + statement.text
                if statement.body is not None:
                    yield from lines(statement.body, depth + 1)
                    yield "    " * depth + "}"

        parts = [PRELUDE]
        for i, body in enumerate(self.bodies):
            parts += [f"{'static ' * (i % 3 == 0)}unsigned @{i}@(unsigned x) {{", *lines(body, 1), "    return x;\n}"]
        calls = "".join(f"        x += @{i}@(x + n);\n" for i in range(N_FUNCTIONS))
        parts.append(MAIN.replace("CALLS\n", calls))
        text = "\n".join(parts)
        for i, name in enumerate(self.names):
            text = text.replace(f"@{i}@", name)
        return text


def build(folder, text, *flags, compiler="clang-22", source="app.c"):
    """Each version is `app` in a folder of its own."""
    Path(folder).mkdir(exist_ok=True)
    Path(folder, source).write_text(text)
    run(compiler, "-O2", *flags, source, "-Wl,--build-id=none", "-o", "app", cwd=folder)
    return f"{folder}/app"


def count(binary, rounds=2000):
    run(binary, rounds, env={"LLVM_PROFILE_FILE": f"{binary}.profraw"})
    profkit("merge", f"{binary}.profraw", "-o", f"{binary}.profdata")
    return f"{binary}.profdata"


def match(profile, old_binary, binary, *flags, output="matched"):
    old = [f"--old-binary={old_binary}"] if old_binary else []
    return json.loads(
        profkit("match", profile, *old, f"--binary={binary}", "-o", output, "--json", "-n", 0, *flags).stdout
    )


def as_text(profile):
    return profkit("merge", "--text", profile, "-o", "-").out


def records(profile):
    """From each name to its hash, its counters, and the lines that follow them."""
    found = {}
    for record in as_text(profile).split("\n\n"):
        lines = [line for line in record.splitlines() if not line.startswith(("#", ":"))]
        if lines and ":temporal_prof_traces" not in record:
            end = 3 + int(lines[2])
            found[lines[0]] = (lines[1], [int(line) for line in lines[3:end]], lines[end:])
    return found


def counters(profile):
    return {
        (name, hashed, i): n for name, (hashed, counts, _) in records(profile).items() for i, n in enumerate(counts)
    }


def samples(profile):
    """By function and site, wherever the function was inlined or called."""
    found, stack = {}, []
    for line in as_text(profile).splitlines():
        depth, words = len(line) - len(line.lstrip()), line.split()
        if depth == 0:
            stack = [line.rsplit(":", 2)[0].strip("[]").split(" @ ")[-1]]
        elif not words[1].isdigit():
            stack[depth:] = [words[1].rsplit(":", 1)[0]]
        elif not words[0].startswith("!"):
            found[stack[depth - 1], words[0]] = found.get((stack[depth - 1], words[0]), 0) + int(words[1])
    return found


def overlap(a, b):
    total_a, total_b = sum(a.values()), sum(b.values())
    return sum(min(n / total_a, b.get(key, 0) / total_b) for key, n in a.items())
