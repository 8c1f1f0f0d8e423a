"""Windows as its users have it, under Wine or on the real thing."""

import contextlib
import json
import os
import re
import shutil
from pathlib import Path
from urllib.parse import unquote

import pytest
from ports.porting import IS_ON_LINUX, PROGRAMS, WINDOWS, copy_fixture, copy_raw, each, n_runs, needs_linux
from support import BUILD, FIXTURES, profdata, run

pytestmark = each(WINDOWS)

GCC = "x86_64-w64-mingw32-gcc" + ("-posix" if IS_ON_LINUX else "")
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
LLVM_RUNTIME = CACHE / "profkit/windows-runtime/lib/clang/22/lib/windows/clang_rt.profile-x86_64.lib"
FOLDER = "my größe 覆盖"


def native(path):
    """Wine shows the whole file system as drive Z."""
    return ("Z:" if IS_ON_LINUX else "") + str(Path(path).absolute()).replace("/", "\\")


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    program = tmp_path_factory.mktemp("peer") / "the peer.exe"
    run(GCC, "-municode", "-static", PROGRAMS / "windows_peer.c", "-o", program)
    return program


# ---- Paths and arguments ----


def test_paths_with_backslashes_drives_spaces_and_any_letters(port):
    copy_raw(f"{FOLDER}/é.profraw")
    spellings = [rf"{FOLDER}\é.profraw", rf".\{FOLDER}/é.profraw", native(f"{FOLDER}/é.profraw"), FOLDER + "\\"]
    spellings += [rf"\\?\{spellings[2]}", spellings[2][:2] + spellings[0], spellings[0].replace("my", "MY")]
    port("merge", *spellings, "-o", native(f"{FOLDER}/ö ut.profdata"))
    assert n_runs(port, f"{FOLDER}/ö ut.profdata") == len(spellings)
    assert sorted(os.listdir(FOLDER)) == ["é.profraw", "ö ut.profdata"]
    assert rf"{FOLDER}\absent: cannot open: No such file" in port("show", rf"{FOLDER}\absent", status=1).err
    assert "Is a directory" in port("merge", spellings[0], "-o", FOLDER, status=1).err


def test_a_path_of_more_than_260_characters(port):
    deep = "\\".join(["folder" * 10] * 5)
    inputs = [copy_fixture(f"coverage/clang-18/subject.{suffix}", suffix) for suffix in ("o", "profraw")]
    copy_fixture("coverage/subject.c", "subject.c")
    port("cov", "show", inputs[0], "-instr-profile", inputs[1], "-path-equivalence=/tmp,.", "-o", deep)
    port("merge", copy_raw("in"), "-o", rf"{deep}\out")
    assert n_runs(port, rf"{deep}\out") == 1


def test_an_output_in_another_spelling_is_still_no_input(port):
    copy_raw("raw/a.profraw")
    for output in (r"raw\all.profdata", native("RAW/ALL.PROFDATA")):
        port("merge", "raw", "-o", output)
    assert n_runs(port, "raw/all.profdata") == 1


def test_the_null_device(port):
    port("merge", copy_raw("in"), "-o", "NUL")
    assert os.listdir() == ["in"]


def test_wildcards(port):
    for name in ("b.profraw", "a.profraw", "c.txt", f"{FOLDER}/1/x.profraw", f"{FOLDER}/2/x.profraw", f"{FOLDER}/3"):
        copy_raw(name)

    def inputs(*words):
        return re.findall(r"(?m)^1,(.*)", port("merge", "--dump-input-file-list", "-o", "out", *words).out)

    assert inputs("*.profraw") == inputs("?.PROFRAW") == ["a.profraw", "b.profraw"]
    assert inputs(rf"{FOLDER}\*\x.prof*") == [rf"{FOLDER}\1\x.profraw", rf"{FOLDER}\2\x.profraw"]
    assert inputs(native("c.*")) == [native("c.txt")]
    assert inputs("*.*")[:3] == ["a.profraw", "b.profraw", "c.txt"]
    assert "*.pro: cannot open" in port("merge", "*.pro", "-o", "out", status=1).err  # only short names fit
    assert "*.none: cannot open: No such file" in port("merge", "*.none", "-o", "out", status=1).err


def test_a_flags_pattern_is_not_taken_for_a_wildcard(port):
    copy_raw(".hidden")
    assert "main" in port("merge", "--text", "--function", ".*", ".hidden").out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_response_files(port, encoding):
    copy_raw(f"{FOLDER}/a.profraw")
    copy_raw("raw/it's 😀.profraw")
    copy_raw("new/b.profraw")
    lines = [rf'"{FOLDER}\a.profraw"', r"""raw\it's" "😀.profraw""", rf'"{FOLDER}\\"', r"new\*.profraw  -o out"]
    Path("words.rsp").write_bytes("\r\n".join(lines).encode(encoding))
    port("merge", "@words.rsp")
    assert n_runs(port, "out") == 4


@pytest.mark.parametrize(
    ("written", "meant"),
    [(r"a\\b", r"a\\b"), (r"a\"b", 'a"b'), (r"a\\\"b", r"a\"b"), (r'a\\"b c"', r"a\b c"), ('"a""b c"', 'a"b c')],
)
def test_quotes_in_a_response_file(port, written, meant):
    Path("words.rsp").write_text(written)
    assert f" {meant}: cannot open" in port("show", "@words.rsp", status=1).err


def test_a_list_of_inputs_with_crlf(port):
    copy_raw(f"{FOLDER}/a.profraw")
    Path("list").write_bytes(f"{native(FOLDER)}\\a.profraw\r\n2,{FOLDER}\\a.profraw\r\n".encode())
    port("merge", "-f", "list", "-o", "out")
    assert n_runs(port, "out") == 3


def test_a_copy_takes_its_release_from_its_name_in_any_case(port):
    shutil.copy(port.program, "LLVM-ProfData-16.EXE")
    port.run("LLVM-ProfData-16.EXE", "merge", FIXTURES / "instr/clang-16/fe.profraw", "-o", "out")
    assert Path("out").read_bytes()[:16] == (FIXTURES / "instr/clang-16/fe.profdata").read_bytes()[:16]
    assert Path("out").read_bytes()[:16] != (FIXTURES / "instr/clang-22/fe.profdata").read_bytes()[:16]


def test_no_byte_of_a_stream_is_translated(port):
    Path("in").write_bytes(b"main:2573:26\n 1: 2573\n 26: 13\n 13: 10\n")
    port("merge", "--sample", "--binary", "in", "-o", "out")
    binary = Path("out").read_bytes()
    assert {10, 13, 26} <= set(binary)
    assert port("merge", "--sample", "--binary", "-", "-o", "-", stdin=binary).stdout == binary
    assert b"\r" not in port("--help").stdout + port("show", "absent", status=1).stderr


# ---- Other programs ----


@contextlib.contextmanager
def held(port, peer, path, sharing):
    with port.start(peer, "hold", path, sharing) as holder:
        assert holder.stdout.readline() == b"ready\n"
        yield holder


def test_a_reader_that_allows_deleting_keeps_the_old_content(port, peer):
    Path("out").write_bytes(b"old")
    with held(port, peer, "out", "rd") as holder:
        port("merge", copy_raw("in"), "-o", "out")
        assert n_runs(port, "out") == 1
        assert holder.communicate()[0] == b"old"
    assert sorted(os.listdir()) == ["in", "out"]


@pytest.mark.parametrize("adds_to_it", [False, True])
def test_a_file_that_the_c_library_has_open_is_overwritten(port, peer, adds_to_it):
    port("merge", copy_raw("in"), "-o", "out")
    with held(port, peer, "out", "rw"):
        port("merge", "in", "out" if adds_to_it else "in", "-o", "out")
    assert n_runs(port, "out") == 2
    assert sorted(os.listdir()) == ["in", "out"]


def test_a_holder_that_allows_no_change_gets_an_error_and_keeps_its_file(port, peer):
    Path("out").write_bytes(b"old")
    with held(port, peer, "out", "r"):
        assert "out: cannot write: Another program" in port("merge", copy_raw("in"), "-o", "out", status=1).err
    assert Path("out").read_bytes() == b"old"
    assert sorted(os.listdir()) == ["in", "out"]


def test_an_input_that_is_in_use_is_not_skipped_as_a_bad_one(port, peer):
    copy_raw("raw/a.profraw")
    with held(port, peer, copy_raw("raw/b.profraw"), "-"):
        assert "Another program" in port("merge", "--failure-mode=all", "raw", "-o", "out", status=1).err
    assert not Path("out").exists()


def test_hard_links_stay_one_file(port):
    Path("out").write_bytes(b"old")
    os.link("out", "other")
    port("merge", copy_raw("in"), "-o", "out")
    assert n_runs(port, "other") == 1


def test_a_command_gets_its_words_and_gives_its_status(port, peer):
    words = ["", "a b", 'say "é"', "back\\", "end \\", '\\\\"', "*", "覆盖"]
    copy_raw("raw/a.profraw")
    watch = ["merge", "--watch=raw", "-o", "out", "--"]
    result = port(*watch, native(peer), "echo", 3, *words, env={"PEER_SETTING": "kept"}, status=3)
    assert result.out.split("\n")[:-1] == [*words, "kept"]
    assert n_runs(port, "out") == 1
    assert "absent: cannot run" in port("cov", "run", "--", "absent", status=127).err


def test_a_word_that_cmd_would_change_is_refused(port):
    assert "a batch file cannot be given" in port("cov", "run", "--", "tests.BAT", "%PATH%", status=126).err


def test_a_demangler_of_the_users(port, peer):
    subject = FIXTURES / "coverage/clang-18/subject"
    inputs = [subject.with_suffix(".o"), "-instr-profile", subject.with_suffix(".profdata")]
    copy_fixture("coverage/subject.c", "subject.c")
    flags = ["-path-equivalence=/tmp,.", "-name=choose", "-Xdemangler", native(peer)]
    assert "SUBJECT.C:CHOOSE" in port("cov", "show", *flags, *inputs).out


# ---- A real Windows program, with LLVM's runtime ----


def build_program():
    """Its paths are those that clang on Windows records: a folder with a drive, and files below that."""
    Path(FOLDER, "src", "lib").mkdir(parents=True)
    shutil.copy(PROGRAMS / "counted.c", f"{FOLDER}/src/counted.c")
    Path(FOLDER, "src/lib/more.c").write_bytes(b"int more(void) {\r\n    return 1;\r\n}\r\n")
    flags = ["--target=x86_64-w64-windows-gnu", "-fprofile-instr-generate", "-fcoverage-mapping", "-c"]
    for source in ("src\\counted.c", "src\\lib\\more.c"):
        name = source.rpartition("\\")[2]
        Path(source).symlink_to(Path(FOLDER, *source.split("\\")))
        run("clang-22", *flags, f"-fcoverage-compilation-dir={native(FOLDER)}", source, "-o", f"{name}.o")
        Path(source).unlink()
    run(GCC, "-c", PROGRAMS / "windows_shims.c", "-o", "shims.o")
    libraries = Path(run(GCC, "-print-libgcc-file-name").out.strip()).parent
    link = ["--target=x86_64-w64-windows-gnu", "-fuse-ld=lld", f"-L{libraries}", "-Wl,-Xlink=-nodefaultlib"]
    run("clang-22", *link, "counted.c.o", "more.c.o", "shims.o", LLVM_RUNTIME, "-o", f"{FOLDER}/app.exe")
    os.chdir(FOLDER)


def without_paths(lcov):
    return re.sub(r"(?m)^SF:.*[\\/]", "SF:", lcov)


@needs_linux
def test_a_real_profile_gives_the_same_on_both_systems(port):
    build_program()
    for calls in (3, 4):
        port.run("app.exe", calls, env={"LLVM_PROFILE_FILE": f"raw\\{calls}.profraw"})
    port("merge", "--llvm-version=22", r"raw\*.profraw", "-o", "windows.profdata")
    run(BUILD / "profkit", "merge", "--llvm-version=22", "raw", "-o", "linux.profdata")
    profdata("merge", "raw", "-o", "llvm.profdata")
    assert len({Path(f"{maker}.profdata").read_bytes() for maker in ("windows", "linux", "llvm")}) == 1

    inputs = ["app.exe", "-instr-profile=windows.profdata"]
    lcov = port("cov", "export", "-format=lcov", *inputs).out
    assert "FNDA:7,step\n" in lcov
    assert re.findall("SF:(.*)", lcov) == [native("src/counted.c"), native("src/lib/more.c")]
    for tool in ([BUILD / "profkit", "cov"], ["llvm-cov-22"]):
        assert without_paths(run(*tool, "export", "-format=lcov", *inputs).out) == without_paths(lcov)
    on_linux = run(BUILD / "profkit", "cov", "show", f"-path-equivalence={native('.')},.", *inputs).out
    numbered_lines = re.compile(r"(?m)^ +\d+\|.*")
    assert numbered_lines.findall(port("cov", "show", *inputs).out) == numbered_lines.findall(on_linux) != []


@needs_linux
def test_reports_of_windows_paths(port):
    build_program()
    table = port("cov", "run", "--output-profile=app.profdata", "--", "./app.exe", 5).out
    assert r"lib\more.c" in table
    inputs = ["app.exe", "-instr-profile=app.profdata"]

    def files(*arguments):
        (data,) = json.loads(port("cov", "export", "-summary-only", *inputs, *arguments).out)["data"]
        return [file["filename"].rpartition("\\")[2] for file in data["files"]]

    assert files(r"src\lib") == files("src/lib/more.c") == files(native("src/../src/lib/*.c")) == ["more.c"]
    assert files("-ignore-filename-regex", r"\\lib\\") == ["counted.c"]
    assert re.search(r"(?m)^lib\\more\.c ", port("cov", "report", *inputs).out)

    Path("change.diff").write_text(
        "--- a/src/lib/more.c\n+++ b/src/lib/more.c\n@@ -2 +2 @@\n-    return 0;\n+    return 1;\n"
    )
    assert re.findall(r"(?m)^DA:.*", port("cov", "export", "-format=lcov", "--diff=change.diff", *inputs).out) == [
        "DA:2,0"
    ]

    port("cov", "show", "-format=html", "-show-directory-coverage", r"-output-dir=out\html", *inputs)
    pages = list(Path("out/html").rglob("*.html"))
    assert {"counted.c.html", "more.c.html"} < {page.name for page in pages}
    for page in pages:
        for link in re.findall(r"(?:href|src)='(?!#|data:)([^'#]+)", page.read_text()):
            assert (page.parent / unquote(link)).exists(), (page, link)
