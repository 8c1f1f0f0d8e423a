"""The single-file builds, as `./dev package` leaves them, and how to run each on this machine.

On Linux the others run under Wine and qemu. On Windows and macOS, only that system's own build is tested.
"""

import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from support import BUILD, FIXTURES, ROOT, run

PACKAGES = BUILD / "packages"
PROGRAMS = Path(__file__).parent / "programs"
WINDOWS, MACOS, X86, ARM = "windows-x86_64", "macos-arm64", "linux-x86_64-static", "linux-aarch64-static"
ALL = [WINDOWS, MACOS, X86, ARM]
RUNNABLE = {"win32": [WINDOWS], "darwin": [MACOS]}.get(sys.platform, [WINDOWS, X86, ARM])
IS_ON_LINUX = sys.platform == "linux"

WINE = "/usr/lib/wine/wine64"
WINE_SERVER = "/usr/lib/wine/wineserver64"
WINE_SETTINGS = {
    "WINEPREFIX": str(ROOT / "build-ports" / "wine"),
    "WINEDEBUG": "-all",
    # Otherwise Wine offers to download Mono and Gecko, and adds to the desktop's menus.
    "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
    "LC_ALL": "C.UTF-8",
}

needs_linux = pytest.mark.skipif(not IS_ON_LINUX, reason="it needs the tools of the machine that builds the packages")


def each(*names):
    """The tests of one build stay in one process, which for Windows owns the Wine server."""
    cases = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in names if name in RUNNABLE]
    return pytest.mark.parametrize("port", cases, indirect=True)


def archive_of(name):
    (archive,) = PACKAGES.glob(f"profkit-*-{name}.{'zip' if name == WINDOWS else 'tar.gz'}")
    return archive


def unpack(name, folder):
    shutil.unpack_archive(archive_of(name), folder)
    (top,) = Path(folder).glob(f"profkit-*-{name}")
    return top.resolve()


@dataclass
class Port:
    name: str
    prefix: Path
    emulator: list = field(default_factory=list)

    def __post_init__(self):
        self.suffix = ".exe" if self.name == WINDOWS else ""
        self.program = self.prefix / "bin" / f"profkit{self.suffix}"
        if IS_ON_LINUX and self.name == WINDOWS:
            self.emulator = [WINE]
        elif IS_ON_LINUX and platform.machine() not in self.name:
            self.emulator = ["qemu-" + self.name.split("-")[1]]

    def __call__(self, *arguments, **options):
        return self.run(self.program, *arguments, **options)

    def run(self, program, *arguments, **options):
        return run(*self.emulator, Path(program).absolute(), *arguments, **options)

    def start(self, program, *arguments, **options):
        command = [*self.emulator, Path(program).absolute(), *map(str, arguments)]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)

    def in_empty_root(self, *arguments, **options):
        """With the current folder for the whole file system, so without any library, /proc, /dev or /tmp."""
        if not Path("profkit").exists():
            shutil.copy(self.program, "profkit")
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        return run("unshare", *as_root, "--root=.", "/profkit", *arguments, **options)


def copy_fixture(name, to):
    Path(to).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(FIXTURES / name, to)
    return to


def copy_raw(to):
    return copy_fixture("instr/clang-22/fe.profraw", to)


def n_runs(profkit, profile):
    """How many times the profile holds the run of `copy_raw`."""
    shown = profkit("show", "--function=main", profile).out
    return int(shown.split("Function count: ")[1].split()[0])
