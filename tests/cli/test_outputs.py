"""Replacing an output keeps what llvm-profdata, which writes into the old file, would keep."""

import fcntl
import os
import re
import shutil
import struct
from pathlib import Path

import pytest
from support import PROFKIT, mounted, profkit, run

NOBODY = 65534
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user, or mount")
OLD_CONTENTS = pytest.mark.parametrize("old", [b"", b"short", b"long" * 5000], ids=["empty", "shorter", "longer"])


@pytest.fixture
def merged(in_empty_directory):
    Path("in").write_text(":ir\n" + "".join(f"f{n}\n1\n1\n{n}\n" for n in range(200)))
    return profkit("merge", "in").stdout


def traced(*options, status=0):
    """Merges into `out` under strace, and gives the calls that it saw. LeakSanitizer cannot run there."""
    environment = {"ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":detect_leaks=0"}
    run("strace", "-o", "calls", *options, PROFKIT, "merge", "in", "-o", "out", env=environment, status=status)
    return re.findall(r"(?m)^\w+(?=\()", Path("calls").read_text())


@OLD_CONTENTS
def test_hard_links_see_the_new_content(merged, old):
    Path("out").write_bytes(old)
    os.link("out", "link")
    profkit("merge", "in", "-o", "out")
    assert Path("link").read_bytes() == merged and Path("link").samefile("out")
    assert sorted(os.listdir()) == ["in", "link", "out"]


@needs_root
def test_the_owner_and_mode_stay_and_a_reader_keeps_the_old_content(merged):
    Path("out").write_text("old")
    os.chown("out", NOBODY, NOBODY)
    os.chmod("out", 0o640)
    with open("out") as reader:
        profkit("merge", "in", "-o", "out")
        assert reader.read() == "old"
    status = os.stat("out")
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (NOBODY, NOBODY, 0o640)
    assert Path("out").read_bytes() == merged


@needs_root
@pytest.mark.parametrize("folder_mode", [0o1777, 0o777, 0o755], ids=["sticky", "shared", "read-only"])
def test_another_users_file_that_may_be_written(merged, folder_mode):
    shutil.copy(PROFKIT, "profkit")
    Path("out").write_text("old")
    for path, mode in [(".", folder_mode), ("in", 0o644), ("out", 0o666), ("profkit", 0o755)]:
        os.chmod(path, mode)
    as_nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    run(*as_nobody, "./profkit", "merge", "in", "-o", "out")
    assert (os.stat("out").st_uid, Path("out").read_bytes()) == (0, merged)
    assert sorted(os.listdir()) == ["in", "out", "profkit"]


@needs_root
def test_a_file_that_is_a_mount_point(merged):
    for name in ["outside", "out"]:
        Path(name).write_text("old")
    if run("unshare", "-m", "mount", "--bind", "outside", "out", status=None).returncode:
        pytest.skip("this user cannot mount")
    run("unshare", "-m", "sh", "-c", f"mount --bind outside out && {PROFKIT} merge in -o out")
    assert Path("outside").read_bytes() == merged
    assert sorted(os.listdir()) == ["in", "out", "outside"]


def test_a_disk_that_fills_during_the_copy_leaves_the_old_content(merged):
    with mounted("-t", "tmpfs", "-o", f"size={len(merged) + 4096}", "tmpfs") as disk:
        (disk / "out").write_text("old")
        os.link(disk / "out", disk / "link")
        assert "No space left" in profkit("merge", "in", "-o", disk / "out", status=1).err
        assert (disk / "link").read_text() == "old" and sorted(os.listdir(disk)) == ["link", "out"]


@OLD_CONTENTS
def test_an_error_after_the_copy_brings_the_old_content_back(merged, old):
    Path("out").write_bytes(old)
    os.link("out", "link")
    traced("-e", "inject=ftruncate:error=EIO:when=1", status=1)
    assert Path("out").read_bytes() == old


def test_only_an_output_that_is_locked_for_an_update_is_synced(merged):
    Path("out").write_text("old")
    assert traced("-e", "trace=fsync,rename") == ["rename"]
    with open("out", "r+") as held:
        fcntl.lockf(held, fcntl.LOCK_EX, 1, 1 << 62)
        assert traced("-e", "trace=fsync,rename") == ["fsync", "rename", "fsync"]


def test_a_killed_copy_never_passes_for_a_profile(merged):
    Path("out").write_text(Path("in").read_text().replace("f", "g") * 10)
    os.link("out", "link")
    traced("-e", "inject=ftruncate:signal=KILL", status=-9)
    assert "half written" in profkit("show", "out", status=1).err
    assert "half written" in profkit("merge", "out", "-o", "out", status=1).err


ACCESS_LIST, DEFAULT_LIST = "system.posix_acl_access", "system.posix_acl_default"


@pytest.mark.parametrize(("holder", "attribute"), [("out", ACCESS_LIST), (".", DEFAULT_LIST)])
def test_a_rename_neither_loses_nor_adds_an_access_list(merged, holder, attribute):
    def access_lists():
        return [os.getxattr("out", name) for name in os.listxattr("out") if name == ACCESS_LIST]

    Path("out").write_text("old")
    owner, user, group, mask, others = 1, 2, 4, 16, 32
    entries = b"".join(struct.pack("<HHI", tag, 6, NOBODY) for tag in (owner, user, group, mask, others))
    try:
        os.setxattr(holder, attribute, struct.pack("<I", 2) + entries)
    except OSError:
        pytest.skip("this file system has no access control lists")
    before = access_lists()
    assert traced("-e", "trace=rename,ftruncate") == ["rename"]
    assert access_lists() == before and Path("out").read_bytes() == merged
