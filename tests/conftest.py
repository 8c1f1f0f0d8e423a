import os
import signal

import pytest
from browsing import browser, page  # noqa: F401 (fixtures)

# A sanitizer's report must not pass for profkit's own exit status of 1.
os.environ["ASAN_OPTIONS"] = "exitcode=99:allocator_may_return_null=1"
os.environ["UBSAN_OPTIONS"] = "exitcode=99:print_stacktrace=1"
for name in ("PROFKIT_LLVM_VERSION", "LLVM_PROFILE_FILE", "DEBUGINFOD_URLS"):
    os.environ.pop(name, None)
# A shell starts a background job with these ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGQUIT"):
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)


@pytest.fixture(autouse=True)
def in_empty_directory(tmp_path, monkeypatch):
    """Every test starts in a directory of its own, so it can use plain file names."""
    monkeypatch.chdir(tmp_path)
