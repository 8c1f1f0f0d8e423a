"""What the archives hold, what their programs depend on, and the workflow that releases them."""

import re
import shutil
from pathlib import Path

import pytest
from install.installing import check_main_job, commit_the_working_tree
from ports.porting import ALL, ARM, MACOS, PACKAGES, PROGRAMS, WINDOWS, X86, archive_of, each, needs_linux, unpack
from support import FIXTURES, ROOT, run

pytestmark = needs_linux

NOTICES = {
    WINDOWS: {"tre", "mingw-w64"},
    MACOS: {"zig"},
    X86: {"zig", "musl", "mimalloc"},
    ARM: {"zig", "musl", "mimalloc"},
}


def test_checksums():
    checked = run("sha256sum", "--check", "SHA256SUMS", cwd=PACKAGES).out
    assert ".deb: OK" in checked
    assert all(f"{archive_of(name).name}: OK" in checked for name in ALL)


@pytest.mark.parametrize("name", ALL)
def test_content(name):
    prefix = unpack(name, ".")
    suffix = ".exe" * (name == WINDOWS)
    for tool in ("llvm-profdata", "llvm-profgen", "llvm-cov"):
        link = prefix / f"libexec/profkit/{tool}{suffix}"
        assert link.read_bytes() == (prefix / f"bin/profkit{suffix}").read_bytes()
    assert (prefix / "lib/libprofkit_rt.a").exists() == name.startswith("linux")
    assert (prefix / "share/doc/profkit/LICENSE").exists()
    notices = prefix / "share/doc/profkit/third-party"
    for package in NOTICES[name] | {"libdeflate", "libyaml", "libiberty", "libxxhash"}:
        assert "Copyright" in (notices / f"{package}.txt").read_text()
        assert f"{package}.txt" in (notices / "README").read_text()
    assert run("grep", "-rlF", f"{ROOT}/", prefix, status=1).out == ""


@pytest.mark.parametrize("name", [X86, ARM])
def test_the_programs_for_linux_are_static(name):
    headers = run("llvm-readelf-22", "--program-headers", unpack(name, ".") / "bin/profkit").out
    assert "LOAD" in headers and "INTERP" not in headers and "DYNAMIC" not in headers


def test_the_program_for_windows_needs_only_the_systems_libraries():
    imports = run("llvm-readobj-22", "--coff-imports", unpack(WINDOWS, ".") / "bin/profkit.exe").out
    assert set(re.findall(r"Name: (\w+)\.dll", imports.lower().replace("name", "Name"))) == {
        "advapi32",
        "kernel32",
        "msvcrt",
        "ntdll",
    }


def test_the_program_for_macos_is_signed_and_needs_only_the_systems_library():
    program = unpack(MACOS, ".") / "bin/profkit"
    commands = run("llvm-objdump-22", "--macho", "--private-headers", program).out
    assert "ARM64" in commands and "LC_CODE_SIGNATURE" in commands and "minos 14.0" in commands
    assert re.findall(r"name (\S+\.dylib)", commands) == ["/usr/lib/libSystem.B.dylib"]
    assert "dynamically looked up" not in run("llvm-nm-22", "-m", "--undefined-only", program).out


@each(X86)
def test_the_main_jobs_with_the_static_archive(port):
    check_main_job(port.prefix)


def test_the_main_jobs_after_installing_from_a_git_url():
    commit_the_working_tree(Path("repository"))
    run("git", "clone", Path("repository").resolve().as_uri(), "clone")
    # Not optimised, as compiling is nearly all of this test.
    run("cmake", "-S", "clone", "-B", "clone/build", "-GNinja", "-DCMAKE_BUILD_TYPE=None")
    run("cmake", "--build", "clone/build", timeout=1800)
    run("cmake", "--install", "clone/build", "--prefix", "prefix")
    shutil.rmtree("clone")
    shutil.rmtree("repository")
    check_main_job(Path("prefix").resolve())


@each(WINDOWS, X86, ARM)
def test_a_program_of_the_users_links_with_the_library(port):
    zig = [shutil.which("zig") or Path.home() / ".cache/profkit/zig/bin/zig", "cc", "-O2", "-target"]
    compiler = {
        WINDOWS: ["x86_64-w64-mingw32-gcc-posix", "-static"],
        X86: [*zig, "x86_64-linux-musl"],
        ARM: [*zig, "aarch64-linux-musl"],
    }[port.name]
    paths = {"PKG_CONFIG_LIBDIR": port.prefix / "lib/pkgconfig"}
    flags = run("pkg-config", "--static", "--cflags", "--libs", "profkit", env=paths).out.split()
    run(*compiler, ROOT / "examples/hottest.c", *flags, "-o", "hottest.exe")
    assert "classify" in port.run("hottest.exe", FIXTURES / "sample/flat-22.extbinary").out


@pytest.mark.parametrize("processor", ["x86_64", "aarch64"])
def test_the_stand_ins_for_the_c_library(processor):
    compiler = "gcc" if processor == "x86_64" else "aarch64-linux-gnu-gcc"
    sources = [PROGRAMS / "libc_check.c", ROOT / "src/os/standalone/sort.c"]
    run(compiler, "-O2", "-static", "-D_GNU_SOURCE", f"-I{ROOT}/src", *sources, "-o", "check")
    run(*["qemu-aarch64"] * (processor == "aarch64"), "./check")


def test_the_release_workflow():
    workflow = (ROOT / ".github/workflows/release.yml").read_text()
    run("actionlint", "-", stdin=workflow.encode())
    run("actionlint", "-", stdin=workflow.replace("needs: package", "needs: absent").encode(), status=1)
