"""The command line rewords the library's messages by their phrases, so each phrase must still be in one."""

import re

from support import ROOT


def joined_strings(path):
    """The source, with neighbouring string literals made one, as the compiler makes them."""
    return re.sub(r'"\s*\n\s*"', "", path.read_text())


def test_every_phrase_is_in_a_message():
    phrases = re.findall(r'\{"((?:[^"\\]|\\.)+)",', joined_strings(ROOT / "src/cli/advice.c"))
    sources = [path for path in (ROOT / "src").rglob("*.[ch]") if path.name != "advice.c"]
    text = "".join(map(joined_strings, sources))
    assert phrases and not [phrase for phrase in phrases if phrase not in text]
