"""Runs the C unit tests under the sanitizers."""

import pytest
from support import ROOT, SANITIZED_BUILD, run


@pytest.mark.parametrize("name", sorted(source.stem for source in (ROOT / "tests" / "unit").glob("test_*.c")))
def test_unit(name):
    result = run(SANITIZED_BUILD / "tests" / "unit" / name, status=None)
    assert result.returncode == 0, result.out + result.err
