"""The manual's recipes for Cargo, Bazel and GitHub Actions, run as they are printed."""

import re
import shutil
from pathlib import Path

from install.installing import PROJECT, environment, recipe, shell, unavailable
from support import run


def need(program):
    return shutil.which(program) or unavailable(f"needs {program}")


def test_cargo(prefix):
    need("cargo")
    if not re.search(r"LLVM version: (19|2[0-3])", run("rustc", "-vV").out):
        unavailable("needs a rustc from 1.82 on")
    Path("src").mkdir()
    Path("Cargo.toml").write_text('[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n')
    Path("src/main.rs").write_text("""
        #[no_mangle] #[inline(never)] fn work() { std::hint::black_box(1); }
        fn main() { for _ in 0..std::hint::black_box(1000) { work() } }
    """)
    (script,) = recipe("install.md", "PGO with Cargo")
    script += 'RUSTFLAGS="-Cprofile-use=$PWD/app.profdata" cargo rustc --release -- --emit=llvm-ir'
    result = shell(script, env={**environment(prefix), "CARGO_NET_OFFLINE": "true", "LLVM_PROFILE_VERBOSE": 1})
    assert "profkit runtime" in result.err
    assert "warning" not in result.err
    (code,) = Path("target/release/deps").glob("*.ll")
    assert '"function_entry_count", i64 1000}' in code.read_text()


def write_offline_workspace():
    """Bazel would download two sets of rules, which in this release only pass their arguments to those built in."""
    rules = {
        "cc": "cc_binary cc_library cc_proto_library cc_toolchain cc_toolchain_suite",
        "java": "java_binary java_import java_runtime java_toolchain",
    }
    settings = [
        f"startup --batch --output_user_root={Path.cwd()}/out",
        "build --experimental_repository_disable_download",
    ]
    for language, names in rules.items():
        folder = Path("rules", language)
        folder.mkdir(parents=True)
        (folder / "BUILD").touch()
        (folder / "defs.bzl").write_text("".join(f"def {n}(**a):\n    native.{n}(**a)\n" for n in names.split()))
        settings.append(f"build --override_repository=rules_{language}={Path.cwd()}/rules")
    Path("rules/WORKSPACE").touch()
    workspace = shutil.copytree(PROJECT, Path("workspace"))
    (workspace / "WORKSPACE").touch()
    (workspace / ".bazelrc").write_text("\n".join(settings))
    (workspace / "BUILD").write_text('cc_binary(name = "app", srcs = glob(["*.c", "*.h"]))')
    return workspace


def test_bazel(prefix):
    need("bazel-4")  # Debian's, which can work offline
    workspace = write_offline_workspace()
    (script,) = recipe("install.md", "PGO with Bazel")
    script = f'bazel() {{ bazel-4 "$@"; }}\n{script}'
    result = shell(script, cwd=workspace, env={**environment(prefix), "LLVM_PROFILE_VERBOSE": 1})
    assert "profkit runtime" in result.err
    (work,) = (workspace / "bazel-bin").rglob("work.o")
    assert ".text.hot.work" in run("objdump", "-h", work).out


def test_github_actions():
    (workflow,) = recipe("install.md", "GitHub Actions", "yaml")
    run(need("actionlint"), "-", stdin=workflow.encode())
    run("actionlint", "-", stdin=workflow.replace("runs-on", "run-on").encode(), status=1)
