"""Runs profkit on files that were put in a scratch directory, and gives its messages the names that the user knows."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import MergeError
from .loss import Loss, read_report


@dataclass(frozen=True)
class LocalFile:
    path: str
    label: str
    weight: int = 1


@dataclass(frozen=True)
class Run:
    kind: str
    loss: Loss
    messages: list[str]


def _escaped(word: str) -> bytes:
    return re.sub(rb"""[\s"'\\]""", rb"\\\g<0>", os.fsencode(word))


def merge(command: Sequence[str], files: Sequence[LocalFile], scratch: Path) -> Run:
    # In this form a name may hold any character, and there may be any number of them.
    words = scratch / "inputs"
    words.write_bytes(b"".join(_escaped(f"--weighted-input={file.weight},{file.path}") + b"\n" for file in files))
    report = scratch / "loss.json"
    errors = run([*command, f"--loss-report={report}", f"@{words}"], {file.path: file.label for file in files})
    return Run(*read_report(report), errors)


def run(command: Sequence[str], labels: dict[str, str], quiet: bool = False) -> list[str]:
    """The lines of a run that went well. Any failure is an error, and never loss."""
    try:
        result = subprocess.run(
            command, stdout=subprocess.DEVNULL if quiet else None, stderr=subprocess.PIPE, check=False
        )
    except OSError as error:
        raise MergeError(f"cannot run {command[0]}: {error.strerror}; see --profkit and --worker-profkit") from None
    text = os.fsdecode(result.stderr)
    if renamed := [re.escape(path) for path, label in labels.items() if path != label]:
        text = re.sub(f"(?:{'|'.join(renamed)})(?![0-9])", lambda match: labels[match[0]], text)
    lines = text.splitlines()
    if result.returncode < 0:
        raise Signalled(-result.returncode)
    if result.returncode != 0:
        # The last line is the cause, and those before it tell which input led to it.
        cause = lines.pop().removeprefix("error: ") if lines else f"{command[0]} ended with status {result.returncode}"
        raise MergeError("\n".join([cause, *lines]))
    return lines


class Signalled(MergeError):
    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number

    def __str__(self) -> str:
        return f"profkit was ended by signal {self.number}"
