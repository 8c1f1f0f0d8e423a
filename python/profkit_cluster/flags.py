"""The command line, spelled as profkit's is, and the level of the tree at which each flag of `merge` acts."""

import math
import os
from dataclasses import dataclass, field
from difflib import get_close_matches
from enum import Enum, auto

from . import MergeError


class Level(Enum):
    JOB = auto()  # read here, and not passed on
    LEAVES = auto()  # acts on each input as it is read
    EVERY = auto()
    ROOT = auto()  # acts on the sum, so once


class Value(Enum):
    NONE = auto()
    OPTIONAL = auto()  # only after =
    TEXT = auto()
    FILE = auto()


def _flags(level: Level, value: Value, names: str) -> dict[str, tuple[Level, Value]]:
    return dict.fromkeys(names.split(), (level, value))


def _refused(names: str, reason: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), reason)


FLAGS = {
    **_flags(Level.JOB, Value.NONE, "instr sample help version"),
    **_flags(Level.JOB, Value.TEXT, "scheduler workers group-size fan-in retries profkit worker-profkit"),
    **_flags(Level.JOB, Value.TEXT, "output input-files weighted-input failure-mode max-loss loss-report"),
    **_flags(Level.LEAVES, Value.OPTIONAL, "debuginfod profile-isfs drop-profile-symbol-list"),
    **_flags(Level.LEAVES, Value.FILE, "debug-info binary-file debug-file-directory"),
    **_flags(Level.LEAVES, Value.TEXT, "correlate max-debug-info-correlation-warnings"),
    **_flags(Level.LEAVES, Value.TEXT, "fs-discriminator-pass profile-symbol-list-cutoff"),
    **_flags(Level.EVERY, Value.TEXT, "num-threads"),
    **_flags(Level.EVERY, Value.TEXT, "temporal-profile-trace-reservoir-size temporal-profile-max-trace-length"),
    **_flags(Level.ROOT, Value.NONE, "binary extbinary text gcc"),
    **_flags(
        Level.ROOT,
        Value.OPTIONAL,
        """intermediate sparse keep-vtable-symbols enable-name-compression write-prev-version use-md5
        compress-all-sections gen-partial-profile split-layout extbinary-write-vtable-type-prof
        sample-merge-cold-context sample-trim-cold-context generate-merged-base-profiles profile-summary-contextless""",
    ),
    **_flags(Level.ROOT, Value.FILE, "remapping-file itanium-remapping-file new-symbols renames prof-sym-list"),
    **_flags(
        Level.ROOT,
        Value.TEXT,
        """function no-function path-prefix subtract scale llvm-version gcov-version output-size-limit
        sample-frame-depth-for-cold-context convert-sample-profile-layout profile-summary-cutoff-cold
        profile-summary-cold-count""",
    ),
}
ALIASES = {
    "o": "output",
    "f": "input-files",
    "r": "remapping-file",
    "j": "num-threads",
    "h": "help",
    "normalise": "normalize",
}
REFUSED = {
    "normalize": "it needs the total of every input before any is added",
    "shard": "the job is divided already; see --group-size",
    **_refused("watch remove-inputs", "watch on each machine with profkit merge --intermediate, and merge the results"),
    **_refused(
        """supplement-instr-with-sample suppl-min-size-threshold zero-counter-threshold
        instr-prof-cold-threshold""",
        "supplementing takes one input; run profkit merge on the result",
    ),
    **_refused(
        """profiled-binary memprof-version memprof-full-schema memprof-random-hotness memprof-random-hotness-seed
        memprof-lifetime-access-density-cold-threshold memprof-ave-lifetime-cold-threshold memprof-use-hot-hints
        memprof-min-ave-lifetime-access-density-hot-threshold""",
        "heap profiles are merged in one step, by profkit merge",
    ),
    **_refused(
        "dump-input-file-list color print-options print-all-options help-hidden help-list help-list-hidden",
        "it is only for profkit itself",
    ),
}


@dataclass
class CommandLine:
    operands: list[str] = field(default_factory=list)
    flags: list[tuple[str, str | None]] = field(default_factory=list)  # in the order given

    def has(self, name: str) -> bool:
        return any(given == name for given, _ in self.flags)

    def values(self, name: str) -> list[str]:
        return [value for given, value in self.flags if given == name and value is not None]

    def text(self, name: str, default: str = "") -> str:
        """The last of a repeated flag wins."""
        return [default, *self.values(name)][-1]

    def number(self, name: str, default: int, least: int) -> int:
        text = self.text(name, str(default))
        if not text.isdecimal() or int(text) < least:
            raise MergeError(f"--{name} takes a whole number of {least} or more, not '{text}'")
        return int(text)

    def percentage(self, name: str, default: float) -> float:
        try:
            percent = float(self.text(name, str(default)))
        except ValueError:
            percent = math.nan
        if not 0 <= percent <= 100:
            raise MergeError(f"--{name} takes a percentage from 0 to 100")
        return percent

    def words(self, *levels: Level) -> list[str]:
        """For profkit, in any working directory."""
        words = []
        for name, value in self.flags:
            level, form = FLAGS[name]
            if form is Value.FILE and value and level is not Level.ROOT:
                value = os.path.join(os.getcwd(), value)
            if level in levels:
                words.append(f"--{name}" if value is None else f"--{name}={value}")
        return words


def _known_name(word: str) -> str:
    name = word.removeprefix("-").removeprefix("-").partition("=")[0]
    name = ALIASES.get(name, name)
    if name in REFUSED:
        raise MergeError(f"--{name} cannot be used on a cluster: {REFUSED[name]}")
    if name not in FLAGS:
        close = get_close_matches(name, FLAGS, n=1)
        raise MergeError(f"unknown flag '{word}'; " + (f"did you mean '--{close[0]}'?" if close else "see --help"))
    return name


def parse(arguments: list[str]) -> CommandLine:
    line = CommandLine()
    words = iter(arguments)
    for word in words:
        if word == "--":
            line.operands += words
        elif word.startswith("@") and os.path.exists(word[1:]):
            raise MergeError(f"{word}: response files are not read; list the inputs in a file and give it with -f")
        elif word == "-" or not word.startswith("-"):
            line.operands.append(word)
        else:
            name = _known_name(word)
            form = FLAGS[name][1]
            value = word.partition("=")[2] if "=" in word else None
            if form is Value.NONE and value is not None:
                raise MergeError(f"--{name} takes no value, not '{value}'")
            if form in (Value.TEXT, Value.FILE) and value is None and (value := next(words, None)) is None:
                raise MergeError(f"{word} needs a value")
            line.flags.append((name, value))
    return line
