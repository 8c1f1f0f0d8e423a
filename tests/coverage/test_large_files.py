"""A large source file is written in pieces, and instantiations that are alike are copied. Neither may show."""

import re
from pathlib import Path

import pytest
from support import profkit, run

ARGUMENTS = ["large", "-instr-profile=large.profraw"]


def build(source, *flags):
    Path("large.cpp").write_text(source)
    run("clang++-22", "-fprofile-instr-generate", "-fcoverage-mapping", "large.cpp", *flags, "-o", "large")
    run("./large", env={"LLVM_PROFILE_FILE": "large.profraw"})


@pytest.mark.parametrize("form", ["text", "lcov"])
def test_an_export_in_pieces_is_llvms(form):
    small = "".join(f"int f{n}(int x) {{ return x + {n}; }}\n" for n in range(1100))
    uses = "".join(f"STEP({n});\n" for n in range(100))
    build(f"#define STEP(n) if (x > n) x--\n{small}int main(int x, char **) {{ {uses} return f0(x); }}\n")
    run("llvm-profdata-22", "merge", "large.profraw", "-o", "large.profdata")
    expected = run("llvm-cov-22", "export", f"-format={form}", "large", "-instr-profile=large.profdata").out
    for n_threads in (1, 3):
        is_same = profkit("cov", "export", f"-format={form}", *ARGUMENTS, "-j", n_threads).out == expected
        assert is_same, n_threads


def test_each_instantiation_shows_its_own_name_and_counts():
    """They have more text than is remembered at once."""
    calls = "".join(f"for (int i = 0; i <= {n % 3}; i++) f<{n}>();\n" for n in range(30))
    body = ";\n" * 400
    build(f"template <int N> void f() {{{body}}}\nint main() {{ {calls} }}\n")
    page = profkit("cov", "show", "-format=html", *ARGUMENTS).out
    frames = re.findall(r"<pre>_Z1fILi(\d+)EEvv</pre>(.*?)</table>", page, re.DOTALL)
    counts = {int(n): re.findall(r"'covered-line'><pre>(\d+)", frame) for n, frame in frames}
    assert counts == {n: [str(n % 3 + 1)] * 401 for n in range(30)}


def test_two_paths_of_one_page_give_the_same_page_on_any_threads():
    Path("sub").mkdir()
    Path("both.h").write_text("static int NAME() { return 0; }\n")
    here = Path.cwd()
    includes = (
        f'#define NAME f\n#include "{here}/both.h"\n#undef NAME\n#define NAME g\n#include "{here}/sub/../both.h"\n'
    )
    build(f"{includes}int main() {{ return f(); }}\n")
    pages = []
    for n_threads in (1, 4):
        profkit("cov", "show", "-format=html", *ARGUMENTS, "-o", "html", "-j", n_threads)
        pages.append({path: path.read_bytes() for path in Path("html").rglob("*.html")})
    assert pages[0] == pages[1]
