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


def build_for(target, source, *flags, output="app"):
    """Compiles a source that needs no C library to OUTPUT.o, and links it as macOS, Windows or wasm would."""
    run("clang-22", f"--target={target}", *flags, "-c", source, "-o", f"{output}.o")
    if "apple" in target:
        platform = ["-arch", target.split("-")[0], "-platform_version", "macos", "12.0", "12.0"]
        run("ld64.lld-22", *platform, "-dylib", "-undefined", "dynamic_lookup", f"{output}.o", "-o", output)
    elif "windows" in target:
        run("clang-22", f"--target={target}", "-c", HERE / "windows_runtime.c")
        options = ["/dll", "/noentry", "/nodefaultlib", "/opt:noref", "/debug:dwarf", "/build-id"]
        run("lld-link-22", *options, f"{output}.o", "windows_runtime.o", f"/out:{output}.dll")
        Path(f"{output}.dll").rename(output)
    else:
        options = ["--no-entry", "--export-all", "--allow-undefined", "--no-gc-sections", "--build-id=0x1234abcd"]
        run("wasm-ld-22", *options, *["-mwasm64"] * ("wasm64" in target), f"{output}.o", "-o", output)
    return Path(output)
