"""Measures profkit beside its peers, and checks that their results agree."""

import argparse
import importlib
import sys
from pathlib import Path

from harness import Suite, print_table


def main() -> None:
    modules = sorted(Path(__file__).parent.glob("*_bench.py"))
    suites: list[Suite] = [importlib.import_module(module.stem).SUITE for module in modules]
    known = [name for suite in suites for name in suite.workloads]
    parser = argparse.ArgumentParser(
        prog="./dev bench", description=__doc__, epilog="Inputs go to build-bench/, or to $PROFKIT_BENCH_DIR."
    )
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="all by default: " + ", ".join(known))
    chosen = parser.parse_args().workloads or known
    if unknown := set(chosen) - set(known):
        parser.error("unknown workload: " + ", ".join(sorted(unknown)))

    for suite in suites:
        rows = {}
        for name in suite.workloads:
            if name in chosen:
                print(f"measuring {name}", file=sys.stderr)
                rows[name] = suite.measure(name)
        if rows:
            print_table(suite.title, rows)


if __name__ == "__main__":
    main()
