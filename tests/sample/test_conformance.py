"""The public conformance cases for sample profiles."""

import pytest
from support import conformance, needs_shared


@needs_shared
@pytest.mark.parametrize("group", ["sample-merge", "sample-show"])
def test_group(group):
    conformance("--group", group)


@needs_shared
def test_errors():
    conformance("--group", "errors", "--match= --sample ")
