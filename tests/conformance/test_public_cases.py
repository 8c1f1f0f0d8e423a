"""The conformance suite of ../shared, which adds other projects' public test files to the cases here."""

from support import conformance, needs_shared


@needs_shared
def test_the_whole_suite_passes():
    conformance()
