"""The command: reads its flags, finds or starts a cluster, and runs the job."""

import logging
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext
from importlib import metadata
from types import FrameType
from typing import NoReturn

import dask
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, Nanny, Scheduler, SpecCluster

from . import MergeError, flags
from .job import Job
from .runner import Signalled

HELP = """\
Merge profiles with profkit, on a Dask cluster.

Usage: profkit-cluster merge [FLAGS] FILE|DIRECTORY|URL... -o OUTPUT

It takes the flags of `profkit merge`, and these:
  --scheduler=ADDRESS    The cluster's scheduler; without one, a cluster is started on this machine
  --workers=N            The size of that local cluster (default: one for each processor)
  --group-size=N         The inputs that one task merges (default 256)
  --fan-in=N             The results that one task merges (default 16)
  --retries=N            How often a failed task or download is tried again (default 3)
  --profkit=PATH         The program (default: profkit on the PATH)
  --worker-profkit=PATH  The program on the workers, if it is elsewhere there

A URL that ends in / stands for every file below it.

Examples:
  profkit-cluster merge profiles/ -o app.profdata
  profkit-cluster merge --scheduler=tcp://head:8786 --failure-mode=all --max-loss=1 s3://fleet/today/ -o app.afdo
"""
LOOPBACK = "127.0.0.1"


class Stopped(BaseException):
    """Unwinds the stack on a signal, so that the cluster is closed and scratch files go."""


@contextmanager
def _local_cluster(n_workers: int) -> Iterator[SpecCluster]:
    # Dask asks the route to a public host to find an address that it is not given. And LocalCluster would leave each
    # worker's HTTP server open on every interface, unless it had a dashboard.
    private = {"host": LOOPBACK, "dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    with tempfile.TemporaryDirectory(prefix="profkit-") as home, dask.config.set({"temporary-directory": home}):
        worker = dict(private, nthreads=1, memory_limit=0, silence_logs=logging.CRITICAL)
        with SpecCluster(
            scheduler={"cls": Scheduler, "options": dict(private, port=0)},
            workers={number: {"cls": Nanny, "options": worker} for number in range(n_workers)},
            silence_logs=logging.CRITICAL,
        ) as cluster:
            yield cluster


def _survive_ctrl_c() -> None:
    """It reaches local workers too, but it is the client that closes them. A program that they run still ends."""
    signal.signal(signal.SIGINT, lambda _number, _frame: None)


@contextmanager
def _connect(scheduler: str, n_workers: int) -> Iterator[Client]:
    with nullcontext(scheduler) if scheduler else _local_cluster(n_workers) as target, Client(target) as client:
        if not scheduler:
            client.run(_survive_ctrl_c)
        yield client


def _run(arguments: list[str]) -> None:
    line = flags.parse(arguments)
    if line.has("help"):
        print(HELP, end="")
    elif line.has("version"):
        print("profkit-cluster", metadata.version("profkit-cluster"))
    elif arguments[:1] != ["merge"]:
        raise MergeError("the command is 'profkit-cluster merge'; see --help")
    elif line.has("scheduler") and (line.has("workers") or not line.text("scheduler")):
        raise MergeError("--scheduler takes an address, and --workers is only for a cluster on this machine")
    else:
        del line.operands[0]
        n_workers = line.number("workers", CPU_COUNT, least=1)
        job = Job(line)
        with _connect(line.text("scheduler"), n_workers) as client:
            job.run(client)


def _stop(number: int, _frame: FrameType | None) -> NoReturn:
    raise Stopped(number)


def _end_by(number: int) -> None:
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)


def main() -> None:
    # On a busy machine, a client that closes leaves a harmless timeout, which asyncio would print.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    try:
        _run(sys.argv[1:])
    except Stopped as stop:
        _end_by(stop.args[0])
    except KilledWorker:
        sys.exit("error: workers died again and again during one task; if memory ran out, lower --group-size")
    except CancelledError:
        sys.exit("error: the scheduler went away or cancelled the job; nothing was written")
    except ImportError as error:
        sys.exit(f"error: a package is missing here or on a worker: {error}")
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except MergeError as error:
        if isinstance(error, Signalled) and error.number == signal.SIGPIPE:
            _end_by(signal.SIGPIPE)
        sys.exit(f"error: {error}")
