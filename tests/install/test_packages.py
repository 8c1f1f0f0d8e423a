"""The .deb and the tarball, each unpacked in a temporary folder."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from install.installing import check_main_job, unavailable
from support import BUILD, ROOT, run


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    if not shutil.which("dpkg-shlibdeps"):
        unavailable("packages are made on Debian or Ubuntu")
    folder = tmp_path_factory.mktemp("packages")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    return {suffix: next(folder.glob(f"profkit*.{suffix}")) for suffix in ("deb", "tar.gz")}


def unpack(packages, suffix):
    if suffix == "deb":
        run("dpkg-deb", "-x", packages[suffix], "root")
        return Path("root/usr").resolve()
    run("tar", "-xf", packages[suffix])
    (top,) = Path().iterdir()
    return top.rename("elsewhere").resolve()


each_package = pytest.mark.parametrize("suffix", ["deb", "tar.gz"])


@each_package
def test_the_main_job(packages, suffix):
    prefix = unpack(packages, suffix)
    check_main_job(prefix)
    assert "--failure-mode" in run("man", "-M", prefix / "share/man", "profkit-merge").out


@each_package
def test_no_file_names_the_checkout(packages, suffix):
    found = run("grep", "-rlF", f"{ROOT}/", unpack(packages, suffix), status=None)
    assert (found.returncode, found.out) == (1, "")


def linked_archive_members():
    """Links the program again, to see what the linker takes from other projects' archives."""
    command = shlex.split(run("ninja", "-C", BUILD, "-t", "commands", "-s", "profkit").out.split("&&")[1])
    command[command.index("-o") + 1] = Path("relinked").resolve()
    trace = run(*command, "-Wl,-t,-t", cwd=BUILD).out
    members = set(re.findall(r"/lib(\w+)\.a\)(\S+)", trace))
    return {(archive, member) for archive, member in members if archive not in ("gcc", "c_nonshared")}


@each_package
def test_all_that_is_linked_in_has_its_notice(packages, suffix):
    notices = unpack(packages, suffix) / "share/doc/profkit/third-party"
    members = linked_archive_members()
    for archive in {archive for archive, _ in members}:
        name = f"lib{archive}.txt"
        assert "Copyright" in (notices / name).read_text()
        assert name in (notices / "README").read_text()
    # The rest of libiberty may not be linked into any program.
    assert {member for archive, member in members if archive == "iberty"} == {"cp-demangle.o", "rust-demangle.o"}
    assert suffix == "deb" or (notices / "GPL-2").exists()


def test_the_deb_names_the_package_of_every_library_that_is_linked_or_loaded(packages):
    prefix = unpack(packages, "deb")
    (library,) = prefix.rglob("libprofkit.so")
    sonames = set(re.findall(r"NEEDED +(\S+)", run("objdump", "-p", library).out))
    sonames |= set(re.findall(r"(?m)^lib\w+\.so\.\d+$", run("strings", prefix / "bin/profkit").out))
    assert {"libdeflate.so.0", "libdw.so.1", "libdebuginfod.so.1"} < sonames
    sonames.add(Path(run("gcc", "-print-file-name=libZydis.so").out.strip()).readlink().name)

    named = set(re.findall(r"[\w.+-]+", run("dpkg-deb", "-f", packages["deb"], "Depends", "Recommends").out))
    for soname in sonames:
        owners = set(re.findall(r"(?m)^([\w.+-]+?)(?:t64)?:", run("dpkg-query", "-S", f"*/{soname}").out))
        assert owners & {name.removesuffix("t64") for name in named}, soname


def test_dpkg_installs_and_removes_the_deb(packages):
    root = Path("root").resolve()
    (root / "var/lib/dpkg").mkdir(parents=True)
    # The package's scripts only run ldconfig, which has no business with this machine's cache.
    Path("stubs").mkdir()
    for name in ("ldconfig", "start-stop-daemon"):
        Path("stubs", name).symlink_to(shutil.which("true"))
    env = {"PATH": f"{Path('stubs').resolve()}:/usr/bin:/bin"}
    dpkg = ["dpkg", f"--root={root}", "--log=dpkg.log", "--force-not-root,script-chrootless,depends"]
    run(*dpkg, "--install", packages["deb"], env=env)
    assert run(root / "usr/bin/profkit", "flags", "--archive").out.startswith(f"{root}/usr/lib")
    for file in ("zsh/vendor-completions/_profkit", "doc/profkit/copyright", "man/man1/profkit.1.gz"):
        assert (root / "usr/share" / file).is_file()
    run(*dpkg, "--purge", "profkit", env=env)
    assert not (root / "usr").exists()
