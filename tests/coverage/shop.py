"""A small C project with a shared library and two test programs, for the tests of what llvm-cov lacks."""

from pathlib import Path

from support import profkit, run

COVERAGE = ["-fprofile-instr-generate", "-fcoverage-mapping"]

PRICE = """\
int price(int count) {
    if (count < 0) {
        count = 0;

        return -1;
    }
    if (count > 10 && count < 100)
        return 9 * count;
    return 10 * count;
}

int refund(int count) {
    return -price(count);
}
"""
FEW = "int price(int);\nint main(void) {\n    return price(2) != 20;\n}\n"
MANY = (
    "int price(int);\nint main(int argc, char **argv) {\n    if (argc > 1) return 7;\n    return price(20) != 180;\n}\n"
)
CHECK = "#!/bin/sh\necho testing\nbuild/few && build/many\n"


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return path


def build(price=PRICE, flags=(), folder="build"):
    """Leaves FOLDER/few, FOLDER/many, FOLDER/libprice.so and ./check, which runs both programs."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    library = Path(folder, "libprice.so").resolve()
    run("clang-22", *COVERAGE, *flags, "-shared", "-fPIC", write("src/price.c", price), "-o", library)
    for name, text in (("few", FEW), ("many", MANY)):
        run("clang-22", *COVERAGE, *flags, write(f"tests/{name}.c", text), library, "-o", f"{folder}/{name}")
    Path(write("check", CHECK)).chmod(0o755)


def run_tests():
    """Leaves a folder of raw profiles for each test in profiles/."""
    for name in ("few", "many"):
        run(f"build/{name}", env={"LLVM_PROFILE_FILE": f"profiles/{name}/%p-%m.profraw"})


def cov(command, *arguments, **options):
    """Reports on the library alone."""
    return profkit("cov", command, "build/libprice.so", "-instr-profile=profiles", *arguments, **options)


def line_counts(lcov):
    """From each file's name to its lines' counts."""
    files = {}
    for line in lcov.splitlines():
        if line.startswith("SF:"):
            counts = files[Path(line[3:]).name] = {}
        elif line.startswith("DA:"):
            number, count = map(int, line[3:].split(","))
            counts[number] = count
    return files
