"""A package, so that it is found before the `perf` module that comes with perf."""
