"""Runs `profkit merge` on a Dask cluster. The command `profkit-cluster` is the only stable interface."""


class MergeError(Exception):
    """Ends the job. Its text is for the user."""
