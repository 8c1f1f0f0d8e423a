"""Profiles for the tests of top, diff, graph, export and report: written by hand, random, or from real programs."""

import json
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest
from support import BUILD, profkit, run

PROGRAMS = Path(__file__).parent / "programs"
RUSTC = shutil.which("rustc") or shutil.which("rustc", path=Path.home() / ".cargo" / "bin")
needs_rust = pytest.mark.skipif(not RUSTC, reason="rustc is not installed")

# Each would end or escape the string that holds it, in one format or another.
AWKWARD_NAMES = [
    "</script><script>document.title='run'</script>",
    "<!--<script>",
    "<img/src=x/onerror=document.title='run'>",
    'quote"d\\',
    "=1+1",
    "a,b&amp;c",
    "caf\u00e9\u2028",
    "bell\a\x1b[2J",
]

NESTED = """\
main:1000:1
 1: 10
 2: 90 _ZN3geo4areaEv:60 lex:30
 3: parse:600
  1: 100
  2.1: lex:400
   1: 200
 4: 20 parse:20
parse:300:20
 1: 20
 2.1: 50 lex:50
lex:450:80
 1: 80
 2: 5 parse:5
_ZN3geo4areaEv:250:60
 1: 60
"""

CONTEXTS = """\
[main]:100:1
 1: 1
 2: 30 parse:30
 3: 9 log:9
[main:2 @ parse]:300:40
 1: 40
 5: 7 log:7
 !Attributes: 1
[main:2 @ parse:4 @ lex]:500:200
 1: 200
[main:3 @ log:1 @ lex]:60:6
 1: 6
[log]:40:16
 1: 16
"""


def save(name, text):
    Path(name).write_text(text)
    return name


def instr_text(functions, header=":ir"):
    """From a dict of names to counters, or to a hash and counters."""
    lines = [header]
    for name, record in functions.items():
        function_hash, counters = record if isinstance(record, tuple) else (1, record)
        lines += [name, function_hash, len(counters), *counters]
    return "".join(f"{line}\n" for line in lines)


def as_json(*arguments, **options):
    return json.loads(profkit(*arguments, "--json", **options).stdout)


def column(rows, key, value):
    return {row[key]: row[value] for row in rows}


def random_samples(seed):
    """A nested profile as text, and the weight of each of its stacks."""
    rng = random.Random(seed)
    names = [f"f{i}" for i in range(40)]
    stacks = Counter()

    def body(stack):
        total = own = rng.choice([0, rng.randrange(1, 100), rng.randrange(10**9)])
        stacks[stack] += own
        lines = [f"1: {own // 2} {rng.choice(names)}:{own // 3}"]
        for site in range(2, rng.randrange(2, 7 - len(stack))):
            callee = rng.choice(names)
            inner_total, inner_lines = body((*stack, callee))
            total += inner_total
            lines += [f"{site}: {callee}:{inner_total}", *inner_lines]
        return total, [f" {line}" for line in lines]

    text = ""
    for name in rng.sample(names, 30):
        total, lines = body((name,))
        text += "\n".join([f"{name}:{total}:1", *lines, ""])
    return text, +stacks


def build_ledger(language, *flags, edited=False):
    """Builds ./ledger here. The edit gives its hottest function another branch."""
    edits = {
        "cpp": 'if (state == 42) std::puts("lucky");',
        "rs": 'if state == 42 { println!("lucky"); }',
    }
    source = (PROGRAMS / f"ledger.{language}").read_text()
    save(f"ledger.{language}", source.replace("// EDIT", edits[language]) if edited else source)
    compiler = [RUSTC, "-O"] if language == "rs" else ["clang++-22", "-O2"]
    return run(*compiler, *flags, f"ledger.{language}", "-o", "ledger")


def train_ledger(language, output, n_orders=10000, edited=False):
    build_ledger(language, "-Cprofile-generate" if language == "rs" else "-fprofile-generate", edited=edited)
    run("./ledger", n_orders, env={"LLVM_PROFILE_FILE": "run.profraw"})
    profkit("merge", "run.profraw", "-o", output)
    return output


def sample_ledger(output, *flags):
    build_ledger("cpp", "-g", "-fdebug-info-for-profiling", *flags)
    run(BUILD / "profkit", "record", "-o", "ledger.data", "--", "./ledger", 3000000)
    run(BUILD / "profkit", "gen", "--binary=ledger", "--perfdata=ledger.data", "-o", output)
    return output
