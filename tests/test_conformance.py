"""The conformance suite: command lines run with profkit and with llvm-profdata-22, and compared."""

from support import conformance, needs_shared


@needs_shared
def test_the_whole_suite_passes():
    conformance()
