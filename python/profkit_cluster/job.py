"""One merge: groups of neighbouring inputs, a fixed tree of merges above them, and its root on the client.

The tree depends on the inputs, the group size and the fan-in, and never on the workers or their timing. The root runs
here so that the output, and the files that flags name, need be nowhere else.
"""

import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from distributed import Client

from . import MergeError, runner, tasks
from .flags import FLAGS, CommandLine, Level, Value
from .inputs import gather, is_url
from .loss import FAILURE_MODES, Loss, write_report
from .runner import LocalFile
from .tasks import Part, Step, Sum

INPUTS_IN_FIRST_LOOK = 4
DAMAGED_COUNT = "more than a program can reach"  # in profkit's warning about one function of an input

T = TypeVar("T")


def _runs_of(items: list[T], size: int) -> list[list[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _print(messages: Sequence[str]) -> None:
    """Every group repeats a warning about a flag."""
    for message in dict.fromkeys(messages):
        print(message, file=sys.stderr)


class Job:
    def __init__(self, line: CommandLine) -> None:
        """Checks all that can be checked before any work is done."""
        self.line = line
        self.group_size = line.number("group-size", 256, least=1)
        self.fan_in = line.number("fan-in", 16, least=2)
        self.retries = line.number("retries", 3, least=0)
        self.max_loss = line.percentage("max-loss", 100)
        self.failure_mode = line.text("failure-mode", "any")
        if self.failure_mode not in FAILURE_MODES:
            raise MergeError(f"--failure-mode takes {'|'.join(FAILURE_MODES)}, not '{self.failure_mode}'")
        self.profkit = line.text("profkit", "profkit")
        self.output = line.text("output", "-")
        self.loss_report = line.text("loss-report")
        self.inputs = gather(line)
        self._check_outputs()
        self._check_flags()

    def _check_outputs(self) -> None:
        for path in filter(None, [self.output, self.loss_report]):
            if is_url(path) or not os.path.isdir(os.path.dirname(path) or "."):
                raise MergeError(f"{path}: cannot write: it is not in a directory of this machine")
        is_input = os.path.isfile(self.loss_report) and any(
            not is_url(given.name) and os.path.samefile(given.name, self.loss_report) for given in self.inputs
        )
        is_special = os.path.exists(self.loss_report) and not os.path.isfile(self.loss_report)
        if is_input or is_special or self.loss_report in ("-", self.output):
            raise MergeError("--loss-report needs a file of its own")

    def _check_flags(self) -> None:
        """With --version, profkit parses the flags and does nothing more."""
        if self.line.has("subtract") and (self.line.has("fs-discriminator-pass") or self.line.has("profile-isfs")):
            raise MergeError("--subtract cannot be used with the flags for discriminators on a cluster; merge twice")
        words = self.line.words(Level.LEAVES, Level.EVERY, Level.ROOT)
        runner.run([self.profkit, "merge", *words, "--version"], {}, quiet=True)
        for name, path in self.line.flags:
            if FLAGS[name] == (Level.ROOT, Value.FILE) and path and path != "-":
                os.stat(path)

    def _step(self, *words: str) -> Step:
        program = self.line.text("worker-profkit", self.profkit)
        if os.sep in program:
            program = os.path.abspath(program)
        # Dask gives a task one core.
        shared = ["--intermediate", "--num-threads=1", *self.line.words(Level.EVERY)]
        return Step((program, "merge", *shared, *words), self.retries)

    def _leaf_step(self, *words: str) -> Step:
        """Loss is judged over the whole job, so no group fails for it."""
        return self._step("--failure-mode=warn", *self.line.words(Level.LEAVES), *words)

    def _kind(self, client: Client) -> str:
        """All groups must agree, or one with only foreign files would take those for good ones."""
        if given := [name for name, _ in self.line.flags if name in ("instr", "sample")]:
            return given[-1]
        start = 0
        while start < len(self.inputs):
            end = start + min(start + INPUTS_IN_FIRST_LOOK, self.group_size)
            look = client.submit(
                tasks.detect_kind, self._leaf_step(), self.inputs[start:end], pure=False, retries=self.retries
            )
            if kind := look.result():
                return str(kind)
            start = end
        return "instr"

    def _add_up(self, client: Client, kind: str) -> Sum:
        options = {"pure": False, "retries": self.retries}
        leaf, inner = self._leaf_step(f"--{kind}"), self._step(f"--{kind}")
        groups = _runs_of([given for given in self.inputs if not given.is_output], self.group_size)
        level = [client.submit(tasks.merge_inputs, leaf, group, **options) for group in groups]
        # Only the top level is held, so that Dask frees each sum once its parent is done.
        while len(level) > self.fan_in:
            level = [client.submit(tasks.merge_sums, inner, *run, **options) for run in _runs_of(level, self.fan_in)]
        sums: list[Sum] = client.gather(level)
        for given in self.inputs:
            if given.is_output:
                sums.append(Sum(loss=Loss(n_inputs=1, input_bytes=os.path.getsize(given.name))))
        return sum(sums, Sum())

    def _accept(self, kind: str, total: Sum) -> None:
        loss = total.loss
        loss.check_failure_mode(self.failure_mode)
        # The groups are merged leniently, which leaves out a damaged function and keeps the rest of its file.
        if self.failure_mode == "any" and any(DAMAGED_COUNT in message for message in total.messages):
            raise MergeError("no profile can be merged: an input is damaged; --failure-mode=all merges the rest")
        if self.loss_report:
            write_report(Path(self.loss_report), kind, loss)
        elif loss.n_left_out and (self.failure_mode != "any" or self.line.has("max-loss")):
            # As in profkit, the default mode passes over empty files in silence.
            _print([f"warning: {loss}"])
        loss.check_limit(self.max_loss)

    def _write(self, kind: str, parts: Sequence[Part]) -> Loss:
        command = [self.profkit, "merge", f"--{kind}", *self.line.words(Level.EVERY, Level.ROOT)]
        with tempfile.TemporaryDirectory(prefix="profkit-") as directory:
            scratch = Path(directory).absolute()
            files = [part.save(scratch / str(i)) for i, part in enumerate(parts or [Part("", "", b"")])]
            # Where the output is also an input, this merge reads it, and so holds its lock from reading to writing.
            earlier = [LocalFile(given.name, given.name, given.weight) for given in self.inputs if given.is_output]
            files = earlier + files if self.inputs[0].is_output else files + earlier
            run = runner.merge([*command, f"--output={self.output}"], files, scratch)
        _print(run.messages)
        return run.loss

    def run(self, client: Client) -> None:
        kind = self._kind(client)
        total = self._add_up(client, kind)
        _print(total.messages)
        self._accept(kind, total)
        n_conflicts = self._write(kind, total.parts).n_conflicts
        if self.loss_report and n_conflicts:
            write_report(Path(self.loss_report), kind, total.loss + Loss(n_conflicts=n_conflicts))
