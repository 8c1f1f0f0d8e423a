"""What workers do. A task depends on its arguments alone and leaves nothing behind, so Dask may run it again."""

import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path

import fsspec
from distributed import get_worker

from . import MergeError, runner
from .inputs import Input, is_url
from .loss import Loss
from .runner import LocalFile

PARALLEL_DOWNLOADS = 8
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 30


@dataclass(frozen=True)
class Step:
    """How to run one level of the tree."""

    command: tuple[str, ...]
    retries: int


@dataclass(frozen=True)
class Part:
    """The intermediate of a run of inputs."""

    first: str
    last: str
    content: bytes

    def save(self, path: Path) -> LocalFile:
        path.write_bytes(self.content)
        return LocalFile(str(path), self.first if self.first == self.last else f"{self.first} ... {self.last}")


@dataclass
class Sum:
    """A node of the tree. It has one part, unless no input could be fetched or checksums conflict."""

    parts: list[Part] = field(default_factory=list)
    loss: Loss = Loss()
    messages: list[str] = field(default_factory=list)
    kind: str | None = None  # once some input was usable

    def __add__(self, other: "Sum") -> "Sum":
        return Sum(
            self.parts + other.parts, self.loss + other.loss, self.messages + other.messages, self.kind or other.kind
        )

    def __sizeof__(self) -> int:
        """Dask places tasks and spills results by this."""
        return sum(len(part.content) for part in self.parts) + sum(map(len, self.messages))


@contextmanager
def _scratch() -> Iterator[Path]:
    """In the worker's own directory, which Dask clears even after a kill."""
    with tempfile.TemporaryDirectory(prefix="profkit-", dir=get_worker().local_directory) as directory:
        yield Path(directory).absolute()


def _refusal(error: Exception) -> str | None:
    """Why the URL is a bad input. After any other error, such as a broken connection, it may well be a good one."""
    if isinstance(error, FileNotFoundError):
        return "no such file"
    if isinstance(error, PermissionError) or getattr(error, "status", None) == HTTPStatus.FORBIDDEN:
        return "permission denied"
    return None


def _download(url: str, retries: int) -> bytes | str:
    """The content, or the reason why the URL is a bad input."""
    try:
        fsspec.get_filesystem_class(re.split("://|::", url)[0])
    except ValueError as error:
        raise MergeError(f"{url}: {error}") from None
    attempt = 0
    while True:
        try:
            system, path = fsspec.core.url_to_fs(url)
            return bytes(system.cat_file(path))
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # each back end has its own
            if refusal := _refusal(error):
                return refusal
            if attempt == retries:
                raise MergeError(f"{url}: cannot read: {str(error) or type(error).__name__}") from None
        time.sleep(min(FIRST_PAUSE_SECONDS * 2**attempt, LONGEST_PAUSE_SECONDS))
        attempt += 1


def _fetch(given: Input, copy: Path, retries: int) -> LocalFile | Sum:
    if not is_url(given.name):
        return LocalFile(given.name, given.name, given.weight)
    content = _download(given.name, retries)
    if isinstance(content, str):
        return Sum(loss=Loss(n_inputs=1, n_left_out=1), messages=[f"warning: {given.name}: cannot read: {content}"])
    copy.write_bytes(content)
    return LocalFile(str(copy), given.name, given.weight)


def _add_up(step: Step, files: Sequence[LocalFile], spans: Sequence[tuple[str, str]], scratch: Path) -> Sum:
    """`spans` has the first and last input in each file."""
    if not files:
        return Sum()
    output = scratch / "sum"
    run = runner.merge([*step.command, f"--output={output}"], files, scratch)
    # Which checksum of a function wins is known only at the root, so samples that disagree must get there apart.
    if run.kind == "sample" and run.loss.n_conflicts and len(files) > 1:
        half = len(files) // 2
        return _add_up(step, files[:half], spans[:half], scratch) + _add_up(step, files[half:], spans[half:], scratch)
    part = Part(spans[0][0], spans[-1][1], output.read_bytes())
    return Sum([part], run.loss, run.messages, run.kind if run.loss.n_left_out < run.loss.n_inputs else None)


def merge_inputs(step: Step, inputs: Sequence[Input]) -> Sum:
    with _scratch() as scratch:
        with ThreadPoolExecutor(PARALLEL_DOWNLOADS) as pool:
            fetched = list(pool.map(lambda i: _fetch(inputs[i], scratch / str(i), step.retries), range(len(inputs))))
        files = [item for item in fetched if isinstance(item, LocalFile)]
        unread = sum((item for item in fetched if isinstance(item, Sum)), Sum())
        return unread + _add_up(step, files, [(file.label, file.label) for file in files], scratch)


def detect_kind(step: Step, inputs: Sequence[Input]) -> str | None:
    return merge_inputs(step, inputs).kind


def merge_sums(step: Step, *children: Sum) -> Sum:
    total = sum(children, Sum())
    with _scratch() as scratch:
        files = [part.save(scratch / str(i)) for i, part in enumerate(total.parts)]
        merged = _add_up(step, files, [(part.first, part.last) for part in total.parts], scratch)
    return Sum(merged.parts, total.loss, total.messages + merged.messages, total.kind)
