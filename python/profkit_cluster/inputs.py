"""Turns operands, weights, lists and directories into one list of inputs, in the order of `profkit merge`."""

import codecs
import os
import re
import stat
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem

from . import MergeError, listing
from .flags import CommandLine

TEMPORARY_PREFIX = ".profkit-tmp-"
WATCH_STATE = "profkit-watch-state"


@dataclass(frozen=True)
class Input:
    name: str  # a URL, or an absolute path
    weight: int = 1
    is_output: bool = False


def is_url(name: str) -> bool:
    return re.match(r"(\w+::)*[a-zA-Z][\w+.-]*://", name) is not None


def _state_error(place: str) -> MergeError:
    """Its sum would pass for one bad input, and files that are in the sum already could count again."""
    return MergeError(
        f"{place} holds the counts of files that --remove-inputs deleted; to get them, run "
        "'profkit merge --watch DIR --intermediate -o FILE -- true' on the directory that it is in"
    )


def _files_below(directory: str, output: os.stat_result | None, depth: int = 0) -> Iterator[str]:
    listing.check_depth(directory, depth)
    if Path(directory).name == WATCH_STATE:
        raise _state_error(directory)
    for name in sorted(os.listdir(directory), key=os.fsencode):
        path = os.path.join(directory, name)
        try:
            status = os.stat(path)
        except FileNotFoundError:
            continue
        if name.startswith(TEMPORARY_PREFIX) or (output and os.path.samestat(status, output)):
            continue
        if stat.S_ISDIR(status.st_mode):
            yield from _files_below(path, output, depth + 1)
        elif stat.S_ISREG(status.st_mode):
            yield path


def _urls_below(url: str, output: os.stat_result | None) -> list[str]:
    if "::" in url:
        raise MergeError(f"{url}: a chained URL cannot be listed; name each file")
    try:
        system, root = fsspec.core.url_to_fs(url)
        if isinstance(system, LocalFileSystem):  # whose own listing follows no links, and has pipes for files
            urls = [f"file://{path}" for path in _files_below(root, output)]
        else:
            urls = listing.urls_below(url, system, root)
    except MergeError:
        raise
    except Exception as error:  # each back end has its own
        cause = f"{error}: not found" if isinstance(error, FileNotFoundError) and not error.errno else error
        raise MergeError(f"{url}: cannot list: {cause}") from error
    # A store may list nothing for a place that does not exist, and that must not pass in silence.
    if not urls:
        raise MergeError(f"{url}: no files can be listed there")
    for found in urls:
        above, state, _ = found.partition(f"/{WATCH_STATE}/")
        if state:
            raise _state_error(f"{above}/{WATCH_STATE}")
        if "::" in found:
            raise MergeError(f"{found}: fsspec would cut the name at '::' and read another file; rename it")
    return [found for found in urls if not Path(found).name.startswith(TEMPORARY_PREFIX)]


def _expand(given: Input, output: os.stat_result | None) -> list[Input]:
    name = given.name
    if is_url(name) and name.endswith("/"):
        return [Input(url, given.weight) for url in _urls_below(name, output)]
    if is_url(name):
        path = name.removeprefix("file://")
        is_output = output is not None and os.path.exists(path) and os.path.samestat(os.stat(path), output)
        return [Input(path, given.weight, is_output=True) if is_output else given]
    status = None if name == "-" else os.stat(name)
    path = os.path.join(os.getcwd(), name)
    if status and stat.S_ISDIR(status.st_mode):
        return [Input(found, given.weight) for found in _files_below(path, output)]
    if not status or not stat.S_ISREG(status.st_mode):
        raise MergeError(f"{name}: workers cannot read a pipe or a device; save it to a file")
    return [Input(path, given.weight, output is not None and os.path.samestat(status, output))]


def _status_of(output: str) -> os.stat_result | None:
    if output == "-":
        return os.fstat(sys.stdout.fileno())
    return os.stat(output) if os.path.exists(output) else None


def _expand_all(given: list[Input], output: str) -> list[Input]:
    """Directories leave out the output, whose runs would count again. It is recognised by its inode, so all is found
    again if another merge has replaced it meanwhile."""
    while True:
        before = _status_of(output)
        inputs = [found for entry in given for found in _expand(entry, before)]
        after = _status_of(output)
        if output == "-" or not after or not stat.S_ISREG(after.st_mode):
            return inputs
        if before and (before.st_ino, before.st_ctime_ns) == (after.st_ino, after.st_ctime_ns):
            return inputs


def _weighted(entry: str, place: str) -> Input:
    weight, comma, name = entry.partition(",")
    if not comma or not re.fullmatch(r"\s*[0-9]{1,20}\s*", weight) or not 0 < int(weight) < 2**64:
        raise MergeError(f"{place}: '{entry}' is not WEIGHT,FILE with a weight of 1 or more")
    return Input(name, int(weight))


def _listed(path: str) -> Iterator[Input]:
    content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    if b"\0" in content:
        raise MergeError(f"{path}: the list is UTF-16 or not text; save it as UTF-8")
    for number, line in enumerate(content.splitlines(), start=1):
        entry = os.fsdecode(line.removeprefix(codecs.BOM_UTF8).strip())
        if re.match(r"[0-9+\-. \t]*,", entry):
            given = _weighted(entry, f"{path}: line {number}")
            yield Input(given.name.lstrip(" \t"), given.weight)
        elif entry and not entry.startswith("#"):
            yield Input(entry)


def _without_implied(inputs: list[Input]) -> list[Input]:
    """The worker that gets app.profraw also takes the app.profkit-N_N.profraw beside it, so no other may."""
    names = {os.path.normpath(given.name) for given in inputs if not is_url(given.name) and not given.is_output}

    def is_implied(name: str) -> bool:
        final, n_marks = re.subn(r"\.profkit-[0-9]+_[0-9]+(?=(\.[^./]*)?$)", "", name)
        return n_marks > 0 and os.path.normpath(final) in names

    return [given for given in inputs if not is_implied(given.name)]


def gather(line: CommandLine) -> list[Input]:
    given = [Input(name) for name in line.operands]
    given += [_weighted(entry, "--weighted-input") for entry in line.values("weighted-input")]
    for path in filter(None, line.values("input-files")):
        given += _listed(path)
    inputs = _expand_all(given, line.text("output", "-"))
    if not inputs:
        raise MergeError("no input files; name profiles, a directory that holds some, or a list with -f")
    return _without_implied(inputs)
