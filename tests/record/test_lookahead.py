"""The branches that the recorder predicts are those that the processor then takes."""

import re
from pathlib import Path

import pytest
from support import SANITIZED_BUILD, run


@pytest.mark.parametrize("compiler", ["gcc -O0", "gcc -O3 -march=native", "clang-22 -O2 -march=native"])
def test_in_lockstep_with_the_processor(compiler):
    run(*compiler.split(), "-Wl,-z,now", Path(__file__).parent / "instructions.c", "-lm", "-o", "program")
    report = run(SANITIZED_BUILD / "tests" / "unit" / "lockstep_probe", "./program").out
    assert int(re.search(r"checked (\d+)", report)[1]) > 1000
    assert "blocked" not in report
