"""The project's tests of formats and of conformance with LLVM's tools, with another build for the program."""

import sys
from pathlib import Path

import pytest
from ports.porting import ARM, WINDOWS, X86, each, needs_linux
from support import ROOT, run

pytestmark = needs_linux

FORMATS = [
    "instr/test_versions.py",
    "instr/test_merging.py",
    "sample/test_versions.py",
    "sample/test_properties.py",
    "memprof/test_heap_yaml.py",
]
CONFORMANCE = ["conformance/test_own_cases.py", "coverage/test_oracle.py"]
# These measure or run the machine's own build.
LEFT_OUT = ["memory_follows", "example_program"]
# Wine does not pass on the name of a link. llvm-cov's suite expects Linux's paths, and its order of a folder's files.
LEFT_OUT_UNDER_WINE = ["link", "the_conformance_suite"]


def check_suite(port, file):
    wrapper = Path("profkit").resolve()
    launch = {WINDOWS: f'exec "{port.emulator[0]}"' if port.emulator else "", X86: 'exec -a "$0"'}
    start = launch.get(port.name) or f'exec {port.emulator[0]} -0 "$0"'
    wrapper.write_text(f'#!/bin/bash\n: >"{wrapper}.ran"\n{start} "{port.program}" "$@"\n')
    wrapper.chmod(0o755)
    left_out = LEFT_OUT + LEFT_OUT_UNDER_WINE * (port.name == WINDOWS)
    arguments = ["-q", "-p", "no:cacheprovider", "--basetemp=inner", "-k", f"not ({' or '.join(left_out)})"]
    env = {"PROFKIT_UNDER_TEST": wrapper}
    result = run(sys.executable, "-m", "pytest", *arguments, ROOT / "tests" / file, env=env, status=None, timeout=1800)
    assert result.returncode == 0, result.out[-8000:]
    assert Path("profkit.ran").exists()


@each(WINDOWS, X86, ARM)
@pytest.mark.parametrize("file", FORMATS)
def test_formats(port, file):
    check_suite(port, file)


@each(WINDOWS, X86)
@pytest.mark.parametrize("file", CONFORMANCE)
def test_conformance(port, file):
    check_suite(port, file)
