"""Loaded by each worker of a local cluster."""

import signal


def dask_setup(_worker: object) -> None:
    """Ctrl-C reaches the workers too, but it is the client that closes them. A program that they run still ends."""
    signal.signal(signal.SIGINT, lambda _number, _frame: None)
