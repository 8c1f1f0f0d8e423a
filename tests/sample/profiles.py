"""Sample profiles as plain Python values: an independent model to make inputs and to predict results."""

import random
import re
import struct
import zlib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from support import FIXTURES, profkit

SAMPLES = FIXTURES / "sample"
CEILING = 2**64 - 1
NAMES_SECTION, OFFSETS_SECTION, METADATA_SECTION, FUNCTIONS_SECTION = 2, 4, 5, 32


@dataclass
class Function:
    total: int = 0
    head: int = 0
    checksum: int | None = None
    lines: Counter = field(default_factory=Counter)  # by site, which is (line, discriminator)
    targets: Counter = field(default_factory=Counter)  # by (site, name)
    inlinees: dict = field(default_factory=dict)  # by (site, name)

    def add(self, other, weight):
        self.total = min(self.total + weight * other.total, CEILING)
        self.head = min(self.head + weight * other.head, CEILING)
        self.checksum = other.checksum
        for mine, theirs in ((self.lines, other.lines), (self.targets, other.targets)):
            for key, count in theirs.items():
                mine[key] = min(mine[key] + weight * count, CEILING)
        for key, inlinee in other.inlinees.items():
            self.inlinees.setdefault(key, Function()).add(inlinee, weight)


def merged(*weighted_profiles):
    """A profile maps frames, which are (name, site) pairs, to a Function."""
    result = {}
    for weight, profile in weighted_profiles:
        for frames, function in profile.items():
            result.setdefault(frames, Function()).add(function, weight)
    return result


def random_profile(seed, n_functions=30, contexts=False, probes=False, max_bits=40):
    """Profiles of different seeds have many names and sites in common."""
    rng = random.Random(seed)

    def name():
        number = rng.randrange(n_functions)
        return f"_Z{number}{'f' * (number % 50)}v"

    def site():
        return rng.randrange(9), rng.choice([0, 0, 0, 1, 200])

    def count():
        return rng.getrandbits(rng.randint(1, max_bits))

    def function(own_name, depth):
        made = Function(count(), 0, len(own_name) if probes else None)
        for _ in range(rng.randrange(8)):
            at = site()
            made.lines[at] = count()
            for _ in range(rng.choice([0, 0, 1, 4])):
                made.targets[at, name()] = count()
        for _ in range(0 if contexts else rng.randrange(max(4 - depth, 1))):
            callee = name()
            made.inlinees[site(), callee] = function(callee, depth + 1)
        return made

    profile = {}
    for _ in range(n_functions):
        callers = rng.choice(list(profile)[-20:]) if contexts and profile and rng.random() < 0.7 else ()
        frames = (*callers[:-1], *((caller, site()) for caller, _ in callers[-1:]), (name(), (0, 0)))[-12:]
        profile[frames] = function(frames[-1][0], 0)
        profile[frames].head = count()
    return profile


def site_text(site):
    return f"{site[0]}.{site[1]}" if site[1] else str(site[0])


def body_lines(function, indent):
    for site, count in sorted(function.lines.items()):
        calls = sorted((-n, name) for (at, name), n in function.targets.items() if at == site)
        yield f"{indent}{site_text(site)}: {count}" + "".join(f" {name}:{-n}" for n, name in calls)
    for (site, name), inlinee in sorted(function.inlinees.items()):
        yield f"{indent}{site_text(site)}: {name}:{inlinee.total}"
        yield from body_lines(inlinee, indent + " ")
    if function.checksum is not None:
        yield f"{indent}!CFGChecksum: {function.checksum}"


def as_text(profile, contexts=False):
    """In the order that the tools write."""
    lines = []
    for frames, function in sorted(profile.items(), key=lambda item: (-item[1].total, item[0])):
        title = " @ ".join([f"{name}:{site_text(site)}" for name, site in frames[:-1]] + [frames[-1][0]])
        lines.append(f"{f'[{title}]' if contexts else title}:{function.total}:{function.head}")
        lines += body_lines(function, " ")
    return "".join(line + "\n" for line in lines)


def save(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def text_of(*arguments):
    return profkit("merge", "--text", *arguments).out


def convert(source, name, *flags, tool=profkit, **options):
    tool("merge", "--sample", *flags, source, "-o", name, **options)
    return Path(name).read_bytes()


def section(extbinary, wanted_type):
    """The offset and size of a section, and the offset of its row in the table."""
    (n_sections,) = struct.unpack_from("<Q", extbinary, 10)
    for row in range(18, 18 + 32 * n_sections, 32):
        kind, _, offset, size = struct.unpack_from("<4Q", extbinary, row)
        if kind == wanted_type:
            return offset, size, row
    raise LookupError(wanted_type)


def with_section(extbinary, kind, flags, content):
    """The file with one more section, after the others."""
    (n_sections,) = struct.unpack_from("<Q", extbinary, 10)
    table_end = 18 + 32 * n_sections
    rows = [*struct.iter_unpack("<4Q", extbinary[18:table_end]), (kind, flags, len(extbinary), len(content))]
    table = b"".join(struct.pack("<4Q", kind, flags, offset + 32, size) for kind, flags, offset, size in rows)
    return extbinary[:10] + struct.pack("<Q", len(rows)) + table + extbinary[table_end:] + content


def inflated_sections(extbinary):
    """The type, flags and content of each section of a compressed file."""
    (n_sections,) = struct.unpack_from("<Q", extbinary, 10)
    sections = []
    for kind, flags, offset, size in struct.iter_unpack("<4Q", extbinary[18 : 18 + 32 * n_sections]):
        stream = re.sub(rb"\A([\x80-\xff]*[\0-\x7f]){2}", b"", extbinary[offset : offset + size])  # two sizes
        sections.append((kind, flags, zlib.decompress(stream) if size else b""))
    return sections
