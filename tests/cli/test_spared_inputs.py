"""An output never replaces a program or a recording that the command reads."""

from pathlib import Path

import pytest
from support import profkit


@pytest.mark.parametrize(
    "command",
    [
        "gen -o link --binary=input --perfdata=other",
        "gen -o link --binary=other --perfdata=other --perfdata=input",
        "gen -o link --binary=other --perfscript=input",
        "gen -o link --binary=other --unsymbolized-profile=input",
        "gen -o link --binary=other --perfdata=other --debug-binary=input",
        "gen -o link --binary=other --perfdata=other --dwp=input",
        "gen -o link --binary=other --perfdata=other --data-access-perftrace=input",
        "record -o link ./input",
        "record -o link input",
        "merge -o link other --debug-info=input",
        "merge -o link other --binary-file=input",
        "merge -o link other --profiled-binary=input",
    ],
)
def test_an_output_that_is_an_input_is_refused(command):
    Path("input").write_text("#!/bin/sh\n")
    Path("input").chmod(0o755)
    Path("link").symlink_to("input")
    Path("other").write_text("main\n1\n1\n1\n")
    result = profkit(*command.split(), env={"PATH": f"/bin:{Path.cwd()}"}, status=1)
    assert "input: the output would replace the input" in result.err
    assert Path("input").read_text() == "#!/bin/sh\n"


def test_standard_output_is_not_taken_for_a_file_named_by_a_dash():
    Path("-").write_text("main:10:1\n 1: 10\n")
    assert "main" in profkit("top", "./-").out
