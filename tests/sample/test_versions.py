"""Files of every release and format are read, and each release can read what is written for it."""

import re
from pathlib import Path

import pytest
from sample.profiles import SAMPLES, as_text, convert, random_profile, save, text_of
from support import SHARED, needs_shared, profdata, profkit

RELEASES = [13, 14, 15, 16, 19, 22]


def functions(text):
    """Old releases order equal totals otherwise, and write attributes that are zero."""
    return sorted(re.split(r"(?m)^(?=\S)", text.replace(" !Attributes: 0\n", "")))


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*-*")), ids=lambda path: path.name)
def test_fixture_has_its_source(path):
    source = SAMPLES / (path.name.split("-")[0] + ".txt")
    if "md5" in path.name or "compbinary" in path.name:
        convert(source, "md5.afdo", "--use-md5", tool=profdata)
        source = "md5.afdo"
    assert functions(text_of(path)) == functions(profdata("merge", "--sample", "--text", source).out)


@needs_shared
def test_every_shared_version_reads_as_expected():
    folder = SHARED / "versions" / "sample"
    pairs = [(dump.with_suffix(""), dump) for dump in folder.glob("*-*.expected")]
    pairs += [(path, folder / "gcov.expected") for path in folder.glob("*.afdo")]
    assert len(pairs) >= 14
    for path, dump in pairs:
        assert functions(text_of(path)) == functions(dump.read_text()), path


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        ({}, []),
        ({}, ["--extbinary", "--compress-all-sections"]),
        ({"contexts": True}, []),
        ({"contexts": True, "probes": True}, []),
        ({"probes": True}, []),
        ({"probes": True}, ["--text"]),
        ({"probes": True}, ["--split-layout"]),
    ],
)
def test_release_reads_what_is_written_for_it(release, kind, flags):
    text = as_text(random_profile(release, **kind), "contexts" in kind)
    convert(save("in.txt", text), "out", f"--llvm-version={release}", *flags)
    seen = profdata("merge", "--sample", "--text", "out", release=release).out
    for result in (seen, text_of("out")):
        if release == 13:  # has no checksums for inlinees
            result, text = (re.sub(r"(?m)^  +!CFG.*\n", "", each) for each in (result, text))
        assert functions(result) == functions(text)


@pytest.mark.parametrize("release", RELEASES)
def test_probes_of_each_release_are_read(release):
    source = save("in.txt", "f:9:1\n 1: 4\n 2: g:5\n  1: 5\n !CFGChecksum: 77\n")
    convert(source, "out", "--extbinary", tool=profdata, release=release)
    assert text_of("out") == text_of(source)


@pytest.mark.parametrize(("release", "first_byte"), [(9, 0xFF), (16, 0xFF), (17, 0x84)])
def test_the_default_format_follows_the_release(release, first_byte):
    assert convert(SAMPLES / "flat.txt", "out", f"--llvm-version={release}")[0] == first_byte


@pytest.mark.parametrize(("name", "flags"), [("flat-10.extbinary", []), ("flat-11-md5.extbinary", ["--use-md5"])])
def test_sections_are_those_of_releases_without_an_oracle(name, flags):
    convert(SAMPLES / "flat.txt", "out", "--extbinary", f"--llvm-version={name[5:7]}", *flags)
    ours, theirs = (profdata("show", "--sample", "--show-sec-info-only", path).out for path in ("out", SAMPLES / name))
    assert ours == theirs


@pytest.mark.parametrize(
    ("release", "source", "flags", "lost"),
    [
        (9, "flat.txt", ["--extbinary"], "extbinary"),
        (10, "flat.txt", ["--use-md5"], "MD5"),
        (12, "context.txt", [], "contexts"),
        (13, "context.txt", ["--use-md5"], "MD5"),
        (19, "flat.txt", ["--text", "--split-layout"], "split layout"),
        (21, "vtables.txt", ["--text"], "vtable"),
        (21, "vtables.txt", ["--extbinary-write-vtable-type-prof"], "vtable"),
    ],
)
def test_what_a_release_cannot_read_is_refused(release, source, flags, lost):
    result = profkit("merge", f"--llvm-version={release}", *flags, SAMPLES / source, "-o", "out", status=1)
    assert f"LLVM {release} cannot read" in result.err and lost in result.err
    assert not Path("out").exists()


@pytest.mark.parametrize("version", ["1", "2", "407"])
def test_gcc_files_have_the_known_bytes(version):
    ours = convert(SAMPLES / "gcov.txt", "out", "--gcc", f"--gcov-version={version}")
    working_set = 128 * 12  # empty in the fixtures
    assert ours[:-working_set] == (SAMPLES / f"gcov-{version}.afdo").read_bytes()[:-working_set]


def test_llvm_reads_gcc_version_407():
    convert(SAMPLES / "gcov.txt", "out", "--gcc", "--gcov-version=407")
    assert profdata("merge", "--sample", "--text", "out").out == (SAMPLES / "gcov.txt").read_text()
