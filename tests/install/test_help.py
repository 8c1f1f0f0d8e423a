"""The manual pages under the real man, and the completions in the real shells."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest
from install.installing import commands, listed_flags
from support import PROFKIT, profkit, run

PROMPT = "ready>"
# What is typed before the tab key, and the word that it then becomes.
COMPLETIONS = {
    "mer": "merge",
    "help mer": "merge",
    "--vers": "--version",
    "merge --spar": "--sparse",
    "merge --failure-mode=w": "--failure-mode=warn",
    "merge --failure-mode w": "warn",
    "merge --output=tra": "--output=train.profraw",
    "merge -o tra": "train.profraw",
    "merge --sparse tra": "train.profraw",
    "merge --num-threads tra": "tra",
    "merge --debug-file-directory t": "tree/",
    "show --failure-mo": "--failure-mo",
    "export --format=fo": "--format=folded",
    "record -- ./app tra": "train.profraw",
    "cov rep": "report",
    "cov show --show-exp": "--show-expansions",
    "cov export --format=lc": "--format=lcov",
    "cov report tra": "train.profraw",
}


def man(prefix, page):
    result = run("man", "--warnings=w", "-M", prefix / "share/man", page, env={"MANWIDTH": 300, "LC_ALL": "C.UTF-8"})
    assert result.err == "", page
    return result.out


def test_each_command_has_a_page_with_all_its_flags_and_examples(prefix):
    program = prefix / "bin/profkit"
    overview = man(prefix, "profkit")
    assert len(commands(program)) > 10
    for command in commands(program):
        assert f"profkit-{command}(1)" in overview
        page = man(prefix, f"profkit-{command}")
        assert listed_flags(program, command, "--help-hidden") <= set(re.findall(r"(?<!\S)-[\w-]+", page))
        for example in run(program, "help", command).out.split("\n\n")[2].splitlines()[1:]:
            assert example in page


def test_whatis_can_read_every_page(prefix):
    pages = list((prefix / "share/man/man1").iterdir())
    assert len(re.findall(r'(?m): "profkit[\w-]* - \w', run("lexgrog", *pages).out)) == len(pages)


def test_the_sanitized_program_prints_what_is_installed(prefix):
    for arguments, file in {
        "--format=man": "man/man1/profkit.1",
        "--format=man merge": "man/man1/profkit-merge.1",
        "--format=bash": "bash-completion/completions/profkit",
        "--format=zsh": "zsh/site-functions/_profkit",
        "--format=fish": "fish/vendor_completions.d/profkit.fish",
    }.items():
        assert profkit("help", *arguments.split()).out == (prefix / "share" / file).read_text()


def test_help_refuses_what_it_cannot_print():
    assert profkit("help").out == profkit("--help").out
    assert "did you mean 'merge'" in profkit("help", "--format=man", "marge", status=1).err
    assert "leave out 'merge'" in profkit("help", "--format=zsh", "merge", status=1).err
    assert "one command" in profkit("help", "merge", "show", status=1).err


def type_lines(shell, lines):
    """Types each line at a prompt on a terminal, and returns what was printed after each."""
    ours, theirs = pty.openpty()
    env = {"PATH": os.environ["PATH"], "HOME": os.getcwd(), "TERM": "dumb", "PS1": PROMPT}
    process = subprocess.Popen(["setsid", "-c", *shell], stdin=theirs, stdout=theirs, stderr=theirs, env=env)

    def read_until(pattern):
        text = ""
        while not re.search(pattern, text, re.S):
            assert select.select([ours], [], [], 120)[0], text
            text += os.read(ours, 65536).decode()
        return text

    try:
        read_until(PROMPT)
        answers = []
        for line in lines:
            os.write(ours, f"{line}\n".encode())
            answers.append(read_until(f"GOT<.*{PROMPT}"))
        return answers
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


@pytest.fixture
def cases():
    Path("train.profraw").touch()
    Path("tree").mkdir()
    return {**COMPLETIONS, **{f"{command} --help-hidd": "--help-hidden" for command in commands(PROFKIT)}}


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_the_tab_key(prefix, shell, cases):
    command, load = {
        "bash": (["bash", "--norc"], f". {prefix}/share/bash-completion/completions/profkit"),
        "zsh": (["zsh", "-f"], f"fpath=({prefix}/share/zsh/site-functions $fpath); autoload compinit; compinit -u -D"),
    }[shell]
    if shell == "zsh":
        cases["record -g -- lexgro"] = "lexgrog"
    setup = f"""{load}; profkit() {{ printf 'GOT\\074%s>\\n' "${{@: -1}}"; }}; profkit loaded"""
    answers = type_lines(command, [setup, *(f"profkit {typed}\t" for typed in cases)])[1:]
    words = [re.search("GOT<(.*?)>", answer)[1] for answer in answers]
    # zsh takes the slash after a directory away again.
    assert [word.rstrip("/") for word in words] == [word.rstrip("/") for word in cases.values()]


def fish_offers(prefix, *lines):
    script = "".join(f"complete -C 'profkit {line}'; echo END\n" for line in lines)
    env = {"XDG_DATA_DIRS": prefix / "share", "HOME": Path.cwd(), "PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    result = run("fish", "-c", script, env=env)
    assert result.err == ""
    return [re.findall(r"(?m)^[^\t\n]+", offers) for offers in result.out.split("END\n")[:-1]]


def test_fish(prefix, cases):
    for (typed, word), offers in zip(cases.items(), fish_offers(prefix, *cases), strict=True):
        last = typed.split()[-1]
        assert [offer for offer in offers if offer.startswith(last)] == [word] * (word != last), typed


def test_every_listed_flag_is_offered(prefix):
    program = prefix / "bin/profkit"
    in_fish = fish_offers(prefix, *(f"{command} -" for command in commands(program)))
    for command, offers in zip(commands(program), in_fish, strict=True):
        ask = f"COMP_WORDS=(profkit {command} -); COMP_CWORD=2; _profkit; echo ${{COMPREPLY[*]}}"
        in_bash = run("bash", "-c", f". {prefix}/share/bash-completion/completions/profkit; {ask}").out.split()
        for offered in (in_bash, offers):
            assert {offer.rstrip("=") for offer in offered} == listed_flags(program, command)
