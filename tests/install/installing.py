"""What the tests of installing share: the manual's recipes, a project to use them on, and the main job."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import ROOT, run

PROJECT = Path(__file__).parent / "project"


def unavailable(reason):
    (pytest.fail if "CI" in os.environ else pytest.skip)(reason)


def recipe(page, heading, language="sh"):
    """The code blocks in one section of the manual."""
    section = (ROOT / "docs" / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", section)


def shell(script, **options):
    return run("bash", "-eo", "pipefail", "-c", script, timeout=1200, **options)


def environment(prefix, release=22):
    """That of a user who has profkit's bin on PATH, and whose `clang` is that release."""
    clang = run(f"clang-{release}", "-print-prog-name=clang").out.strip()
    return {"PATH": f"{prefix}/bin:{Path(clang).parent}:{os.environ['PATH']}"}


def write_project(*lines):
    shutil.copytree(PROJECT, ".", dirs_exist_ok=True)
    with Path("CMakeLists.txt").open("a") as file:
        file.write("\n".join(lines))


def commit_the_working_tree(repository):
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).out.split("\0"):
        if (ROOT / name).is_file() and not name.startswith("tests/"):
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name)
    for command in ("init -b main", "add .", "-c user.name=test -c user.email= commit --no-gpg-sign -m tree"):
        run("git", *command.split(), cwd=repository)


def commands(program):
    return re.findall(r"(?m)^  ([\w-]+) ", run(program, "--help").out)


def listed_flags(program, command, request="--help"):
    text = run(program, command, request).out.split("\n\n", 3)[3]
    return {flag for pair in re.findall(r"(?m)^  (?:(-[\w-]+), )?(-[\w-]+)", text) for flag in pair if flag}


def check_main_job(prefix):
    """A merge, PGO and a coverage report, with only what is under the prefix and a compiler."""
    env = environment(prefix)
    assert Path(shell("profkit flags --archive", env=env).out.strip()).is_relative_to(prefix)
    sources = f"{PROJECT}/app.c {PROJECT}/work.c {PROJECT}/generated.c"
    shell(f"clang -O1 -fprofile-generate -mllvm -disable-preinline {sources} $(profkit flags) -o app", env=env)
    run("./app", "die", env={"LLVM_PROFILE_FILE": "app.profraw"}, status=-9)
    run(prefix / "libexec/profkit/llvm-profdata", "merge", "app.profraw", "-o", "app.profdata")
    use = f"-O1 -fprofile-use=app.profdata -mllvm -disable-preinline -Werror -S -emit-llvm {PROJECT}/work.c"
    assert '"function_entry_count", i64 1000}' in shell(f"clang {use} -o -", env=env).out
    assert "--perfdata" in run(prefix / "libexec/profkit/llvm-profgen", "--help").out

    shell(f"clang {sources} $(profkit flags --coverage) -o covered", env=env)
    assert "FNDA:1000,work\n" in shell("profkit cov run --format=lcov -- ./covered train", env=env).out
    Path("pgo").mkdir()
    shell(f"profkit pgo --build='clang -O2 {sources} -o app' --train='./app train'", env=env, cwd="pgo")
    (profile,) = Path("pgo").glob("*.profdata")
    assert "1000" in run(prefix / "bin/profkit", "show", "--function=work", "--counts", profile).out
