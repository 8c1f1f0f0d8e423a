"""Workloads of sample profiles: a made-up program with real names, as ten hosts would have sampled it."""

import functools
import itertools
import random
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from workloads.common import Makers, chance_for, common_directory, merge_of, profdata, real_symbols
from workloads.instrumented import programs

N_FUNCTIONS = 16_000
N_CONTEXTS = 22_000
N_HOSTS = 10
MAX_INLINING = 12
MAX_FRAMES = 16
# The logarithm of the usual number of lines.
FUNCTION_SIZE = 1.8
INLINEE_SIZE = 0.3


class Line(NamedTuple):
    location: str
    share: float  # of the function's entry count
    targets: list[str]


class Function(NamedTuple):
    name: str
    lines: list[Line]
    inlinees: list[tuple[str, "Function"]]


def zipf_picker(chance: random.Random, names: Sequence[str]) -> Callable[[], str]:
    weights = list(itertools.accumulate(1 / (rank + 10) for rank in range(len(names))))
    return lambda: chance.choices(names, cum_weights=weights)[0]


class Program:
    """One program's lines, calls and inlining, which all its profiles share."""

    def __init__(self, has_probes: bool) -> None:
        self.has_probes = has_probes
        self.bodies: dict[str, list[Line]] = {}
        self.chance = chance_for(f"program{has_probes}")
        self.functions = self.chance.sample(real_symbols(), N_FUNCTIONS)
        templates = sorted({name for name in programs("cov")[0][0].function_names() if ":" not in name})
        small = self.chance.sample(real_symbols(), 20_000) + self.chance.sample(templates, 5_000)
        self.chance.shuffle(small)
        self.pick_callee = zipf_picker(self.chance, self.functions)
        self.pick_inlinee = zipf_picker(self.chance, small)

    def make_lines(self, size: float) -> list[Line]:
        chance = self.chance
        lines: list[Line] = []
        line = discriminator = 0
        for _ in range(min(400, 1 + int(chance.lognormvariate(size, 0.9)))):
            if self.has_probes:
                line += 1
            elif lines and chance.random() < 0.2:
                discriminator += chance.randint(1, 3)
            else:
                line, discriminator = line + chance.randint(1, 4), 0
            n_targets = 0
            if chance.random() <= 0.12:
                n_targets = 1 if chance.random() < 0.85 else chance.randint(2, 5)
            location = f"{line}.{discriminator}" if discriminator else str(line)
            share = chance.choice((1, 1, 1, 0.5, 0.1, 0, 6))
            lines.append(Line(location, share, list(dict.fromkeys(self.pick_callee() for _ in range(n_targets)))))
        return lines

    def body(self, name: str, size: float = FUNCTION_SIZE) -> list[Line]:
        if name not in self.bodies:
            self.bodies[name] = self.make_lines(size)
        return self.bodies[name]

    def with_inlinees(self, name: str, depth: int = 0) -> Function:
        lines = self.body(name, INLINEE_SIZE if depth else FUNCTION_SIZE)
        odds = 0.17 if depth == 0 else 0.27 if depth < MAX_INLINING else 0
        inlinees = [
            (line.location, self.with_inlinees(self.pick_inlinee(), depth + 1))
            for line in lines
            if self.chance.random() < odds
        ]
        return Function(name, lines, inlinees)


def lines_text(lines: Sequence[Line], heat: float, chance: random.Random, indent: str = " ") -> tuple[str, int]:
    """Like the two below, it returns the text and the samples in it."""
    text, total = "", 0
    for line in lines:
        count = int(heat * line.share * (0.7 + 0.6 * chance.random()))
        targets = "".join(f" {name}:{count >> rank}" for rank, name in enumerate(line.targets) if count >> rank)
        text += f"{indent}{line.location}: {count}{targets}\n"
        total += count
    return text, total


def function_text(function: Function, heat: float, chance: random.Random, indent: str = " ") -> tuple[str, int]:
    text, total = lines_text(function.lines, heat, chance, indent)
    for location, inlinee in function.inlinees:
        if chance.random() < 0.9:
            body, samples = function_text(inlinee, heat * (0.4 + 0.6 * chance.random()), chance, indent + " ")
            text += f"{indent}{location}: {inlinee.name}:{samples}\n{body}"
            total += samples
    return text, total


def context_text(leaf: Function, heat: float, chance: random.Random) -> tuple[str, int]:
    text, total = lines_text(leaf.lines, heat, chance)
    text += f" !CFGChecksum: {1 << 48 | zlib.crc32(leaf.name.encode())}\n"
    if len(leaf.name) % 3 == 0:
        text += " !Attributes: 1\n"
    return text, total


def write_hosts(
    kind: str,
    entries: Sequence[tuple[str, Function]],
    text_of: Callable[[Function, float, random.Random], tuple[str, int]],
) -> list[Path]:
    """Each host has the hot entries, which come first, and its own part of the cold ones."""
    files = [common_directory() / f"{kind}{host}.txt" for host in range(N_HOSTS)]
    for file in files:
        chance = chance_for(file.stem)
        with file.open("w") as out:
            for rank, (title, function) in enumerate(entries, 1):
                if chance.random() < 0.55 + len(entries) / 20 / rank:
                    heat = (2 + 3e7 / rank**1.45) * (0.5 + chance.random())
                    body, total = text_of(function, heat, chance)
                    out.write(f"{title}:{total}:{int(heat)}\n{body}")
    return files


@functools.cache
def line_profiles() -> list[Path]:
    program = Program(has_probes=False)
    return write_hosts("flat", [(name, program.with_inlinees(name)) for name in program.functions], function_text)


@functools.cache
def context_profiles() -> list[Path]:
    """Grows a tree of calling contexts from a few roots."""
    program = Program(has_probes=True)
    chance = program.chance
    roots, others = program.functions[:20], program.functions[20:]
    contexts = [(root, root, 1) for root in roots]
    callees: dict[tuple[str, str], str] = {}
    seen = set()
    while len(contexts) < N_CONTEXTS:
        context, leaf, depth = contexts[int(len(contexts) * chance.random() ** 1.2)]
        location = chance.choice(program.body(leaf)).location
        callee = callees.setdefault((leaf, location), program.pick_callee())
        child = f"{context}:{location} @ {callee}"
        if depth < MAX_FRAMES and child not in seen:
            seen.add(child)
            contexts.append((child, callee, depth + 1))
        elif chance.random() < 0.02 and (root := chance.choice(others)) not in seen:
            seen.add(root)
            contexts.append((root, root, 1))
    entries = [(f"[{context}]", Function(leaf, program.body(leaf), [])) for context, leaf, _ in contexts]
    return write_hosts("cs", entries, context_text)


def extbinary_merge(directory: Path, texts: Sequence[Path], *flags: str) -> str:
    files = [directory / f"{text.stem}.afdo" for text in texts]
    for text, file in zip(texts, files, strict=True):
        profdata("merge", "-sample", "-extbinary", *flags, text, "-o", file)
    return merge_of(directory, files, " ".join(["-sample", "-extbinary", *flags]))


def lookup(directory: Path) -> str:
    profdata("merge", "-sample", "-extbinary", *line_profiles(), "-o", directory / "big.afdo")
    titles = [line.split(":")[0] for line in line_profiles()[0].read_text().splitlines() if line[0] != " "]
    return f"show -sample --function={titles[len(titles) // 2]} big.afdo"


WORKLOADS: Makers = {
    "sample-text": lambda directory: merge_of(directory, line_profiles(), "-sample -text"),
    "sample-ext": lambda directory: extbinary_merge(directory, line_profiles()),
    "sample-zlib": lambda directory: extbinary_merge(directory, line_profiles(), "-compress-all-sections"),
    "sample-md5": lambda directory: extbinary_merge(directory, line_profiles(), "-use-md5"),
    "sample-cs-text": lambda directory: merge_of(directory, context_profiles(), "-sample -extbinary"),
    "sample-cs-ext": lambda directory: extbinary_merge(directory, context_profiles()),
    "sample-lookup": lookup,
}
