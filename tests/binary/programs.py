"""Builds the sample programs and runs the readers on them."""

from pathlib import Path

from support import SANITIZED_BUILD, run

HERE = Path(__file__).parent
PROBE = SANITIZED_BUILD / "tests" / "unit" / "binary_probe"


def probe(*arguments, **options):
    return run(PROBE, *arguments, **options)


def rows(*arguments, **options):
    return [line.split("\t") for line in probe(*arguments, **options).out.splitlines()]


def build_program(compiler, *flags, output="app"):
    """A C unit and a C++ unit."""
    run(compiler, "-O2", "-g", *flags, "-c", HERE / "checksum.c", HERE / "shapes.cpp")
    run(compiler, "-O2", "-g", *flags, "checksum.o", "shapes.o", "-lstdc++", "-Wl,--build-id", "-o", output)
    return Path(output)


def build_library(*flags, target="x86_64-linux-gnu", output="lib.so"):
    """The C unit alone, for any target."""
    options = ["-O2", "-g", "-fPIC", "-shared", "-nostdlib", "-fuse-ld=lld", "-Wl,--build-id"]
    run("clang-22", f"--target={target}", *options, *flags, HERE / "checksum.c", "-o", output)
    return Path(output)
