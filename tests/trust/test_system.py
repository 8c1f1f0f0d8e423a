"""What the system may do to a program, by the manual pages of its calls."""

import fcntl
import os
import subprocess
import time
from pathlib import Path

import pytest
from support import FIXTURES, PROFKIT, profkit, run

PROFILE = FIXTURES / "instr/clang-22/ir.proftext"


def wait_until_polling(pid):
    deadline = time.monotonic() + 60
    while "poll" not in Path(f"/proc/{pid}/wchan").read_text():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_standard_streams_that_the_parent_left_non_blocking():
    text = "".join(f"f{n}\n1\n1\n{n}\n" for n in range(1000)).encode()
    expected = profkit("merge", "--text", "-", stdin=text).stdout
    (stdin, to_stdin), (from_stdout, stdout) = os.pipe(), os.pipe()
    fcntl.fcntl(stdout, fcntl.F_SETPIPE_SZ, 4096)
    for fd in (stdin, stdout):
        os.set_blocking(fd, False)
    with subprocess.Popen([PROFKIT, "merge", "--text", "-"], stdin=stdin, stdout=stdout) as process:
        os.close(stdin)
        os.close(stdout)
        wait_until_polling(process.pid)  # it has found the pipe empty
        os.write(to_stdin, text)
        os.close(to_stdin)
        with open(from_stdout, "rb") as output:
            assert output.read() == expected
    assert process.returncode == 0


def test_warnings_never_land_in_the_output_when_standard_error_is_closed():
    command = f"{PROFKIT} show {PROFILE} --all-functions --function=main -o"
    assert "warning" in run("sh", "-c", f"{command} expected").err
    run("sh", "-c", f"{command} out 2>&-")
    assert Path("out").read_text() == Path("expected").read_text()


@pytest.mark.parametrize("arguments", [["--help"], ["merge", "--help-hidden"], ["merge", "--text", PROFILE]])
def test_a_full_disk_under_standard_output_is_an_error(arguments):
    with open("/dev/full", "wb") as full:
        result = subprocess.run([PROFKIT, *arguments], stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert result.returncode == 1 and "standard output: cannot write" in result.stderr


@pytest.mark.parametrize("directory", ["/dev/fd", "/proc/self/fd"])
def test_an_output_named_by_its_descriptor_reaches_whoever_holds_it(directory):
    with open("out", "w+") as out:
        command = [PROFKIT, "merge", "--text", PROFILE, "-o", f"{directory}/{out.fileno()}"]
        subprocess.run(command, pass_fds=[out.fileno()], check=True)
        assert out.read() == PROFILE.read_text()


def test_a_function_in_a_section_whose_index_needs_more_than_16_bits():
    fillers = "".join(f'.section .filler{n},"a"\n.byte 0\n' for n in range(65600))
    function = '.section .last,"ax"\n.globl _start\n.type _start,@function\n_start: nop\nret\n.size _start,2\n'
    Path("many.s").write_text(fillers + function)
    run(
        "clang-22", "--target=x86_64-linux-gnu", "-g", "-nostdlib", "-static", "-fuse-ld=lld-22", "many.s", "-o", "many"
    )
    assert ".symtab_shndx" in run("llvm-readelf-22", "-SW", "many").out
    assert "<_start>:" in profkit("gen", "--binary=many", "--show-disassembly-only").out
