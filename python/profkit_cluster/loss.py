"""The account of the inputs left out, as `profkit merge --loss-report` gives it, and the verdict on a whole job."""

import json
import tempfile
from dataclasses import asdict, astuple, dataclass, fields
from pathlib import Path

from . import MergeError
from .inputs import TEMPORARY_PREFIX

FAILURE_MODES = ("any", "all", "warn")


@dataclass(frozen=True)
class Loss:
    n_inputs: int = 0
    n_left_out: int = 0
    n_empty: int = 0
    input_bytes: int = 0
    left_out_bytes: int = 0
    n_conflicts: int = 0

    def __add__(self, other: "Loss") -> "Loss":
        return Loss(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    @property
    def percent(self) -> float:
        return 100 * self.n_left_out / self.n_inputs

    def __str__(self) -> str:
        return (
            f"left out {self.n_left_out:,} of {self.n_inputs:,} inputs ({self.percent:.3g}%, {self.n_empty:,} empty) "
            f"and {self.left_out_bytes:,} of {self.input_bytes:,} bytes"
        )

    def check_failure_mode(self, mode: str) -> None:
        n_unusable = self.n_left_out - self.n_empty
        if n_unusable == self.n_inputs and mode != "warn":
            raise MergeError("no profile can be merged")
        if n_unusable and mode == "any":
            raise MergeError(
                f"no profile can be merged: {n_unusable:,} of {self.n_inputs:,} inputs cannot be used; "
                "--failure-mode=all merges the rest"
            )

    def check_limit(self, max_percent: float) -> None:
        if self.percent > max_percent:
            raise MergeError(
                f"{self.percent:.3g}% of the inputs were left out, which is more than --max-loss={max_percent:g}; "
                "nothing was written"
            )


def read_report(path: Path) -> tuple[str, Loss]:
    """The kind of profile, and the loss."""
    report = json.loads(path.read_bytes())
    return report["kind"], Loss(*(report[field.name] for field in fields(Loss)))


def write_report(path: Path, kind: str, loss: Loss) -> None:
    """Whole or not at all."""
    with tempfile.TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=path.resolve().parent) as directory:
        draft = Path(directory, "report")
        draft.write_text(json.dumps({"kind": kind, **asdict(loss)}, indent=2) + "\n")
        draft.replace(path.resolve())
