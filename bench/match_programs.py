"""Releases of real programs for match_bench.py, from the source packages of two Debian suites."""

import json
import random
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness import ROOT, scratch

SUITES = ("bookworm", "trixie")

# Each defines `process`, for bench/sampling/driver.c.
LUA_DRIVER = """
#include "lauxlib.h"
#include "lualib.h"

unsigned long process(const unsigned char *contents, size_t size) {
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    int failed = luaL_loadbuffer(lua, (const char *)contents, size, "script") || lua_pcall(lua, 0, 1, 0);
    unsigned long result = failed ? 0 : (unsigned long)lua_tointeger(lua, -1);
    lua_close(lua);
    return result;
}
"""
MUJS_DRIVER = """
#include <stddef.h>
#include "mujs.h"

/* The driver's buffer has zeros after the file. */
unsigned long process(const unsigned char *contents, size_t size) {
    (void)size;
    js_State *js = js_newstate(NULL, NULL, 0);
    js_loadstring(js, "script", (const char *)contents);
    js_pushundefined(js);
    js_call(js, 0);
    unsigned long result = js_touint32(js, -1);
    js_freestate(js);
    return result;
}
"""
CJSON_DRIVER = """
#include <string.h>
#include "cJSON.h"

unsigned long process(const unsigned char *contents, size_t size) {
    cJSON *tree = cJSON_ParseWithLength((const char *)contents, size);
    char *text = cJSON_Print(tree);
    unsigned long result = text ? strlen(text) : 0;
    cJSON_free(text);
    cJSON_Delete(tree);
    return result;
}
"""
MD4C_DRIVER = """
#include <stddef.h>
#include "md4c-html.h"

static void count_output(const MD_CHAR *text, MD_SIZE size, void *total) {
    (void)text;
    *(unsigned long *)total += size;
}

unsigned long process(const unsigned char *contents, size_t size) {
    unsigned long total = 0;
    if (md_html((const char *)contents, (MD_SIZE)size, count_output, &total, MD_DIALECT_GITHUB, 0)) return 0;
    return total;
}
"""


@dataclass(frozen=True)
class Program:
    driver: str
    folder: str  # of its sources, in the tarball
    patterns: Sequence[str]
    left_out: Sequence[str]
    make_input: Callable[[Path, bool], str]  # from the new release's folder, and whether it is for training
    flags: Sequence[str] = ()


def lua_script(_: Path, is_training: bool) -> str:
    return f"local seed = {12345 if is_training else 987654}\n" + (ROOT / "bench" / "match_work.lua").read_text()


def javascript(_: Path, is_training: bool) -> str:
    return (ROOT / "bench" / "sampling" / ("train.js" if is_training else "measure.js")).read_text()


def json_document(_: Path, is_training: bool) -> str:
    rng = random.Random(is_training)

    def value(depth: int) -> object:
        kind = rng.randrange(6 if depth < 5 else 4)
        if kind == 5:
            return {f"key{rng.randrange(99)}": value(depth + 1) for _ in range(rng.randrange(8))}
        if kind == 4:
            return [value(depth + 1) for _ in range(rng.randrange(6))]
        return rng.choice([True, False, None]) if kind == 0 else "".join(rng.choices('etaoin shrdlu"\n', k=kind * 6))

    return json.dumps([value(0) for _ in range(2000)], indent=1)


def markdown(sources: Path, is_training: bool) -> str:
    """The two halves of the CommonMark specification."""
    text = (sources.parent / "test" / "spec.txt").read_text()
    first, heading, second = text.partition("\n# Inlines\n")
    return first if is_training else heading + second


LUA = Program(LUA_DRIVER, "src", ["*.c"], ["lua.c", "luac.c"], lua_script, ["-Dluai_makeseed(...)=0"])
MUJS = Program(MUJS_DRIVER, ".", ["js*.c", "regexp.c", "utf.c"], [], javascript)
CJSON = Program(CJSON_DRIVER, ".", ["cJSON.c"], [], json_document)
MD4C = Program(MD4C_DRIVER, "src", ["*.c"], [], markdown)


@cache
def apt_options() -> list[str]:
    """Lists of source packages of our own, from the machine's Debian mirror, so that its apt stays as it is."""
    state = scratch("match/apt")
    options = [f"-oDir::State::lists={state}/lists", f"-oDir::Cache={state}", "-oAcquire::Languages=none"]
    options += [f"-oDir::Etc::sourcelist={state}/sources.list", "-oDir::Etc::sourceparts=-"]
    if not (state / "updated").exists():
        query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
        mirrors = subprocess.check_output(query, text=True).split()
        if not mirrors:
            raise SystemExit(
                "bench: the releases to match come from Debian's source packages; apt has no Debian mirror"
            )
        keyring = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
        (state / "sources.list").write_text("".join(f"deb-src {keyring} {mirrors[0]} {s} main\n" for s in SUITES))
        (state / "lists" / "partial").mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", *options, "-qq", "update"], check=True)
        (state / "updated").touch()
    return options


@dataclass(frozen=True)
class Release:
    program: Program
    package: str  # as PACKAGE/SUITE

    def directory(self) -> Path:
        return scratch("match/" + self.package.replace("/", "-"))

    def tarball(self) -> Path:
        """The authors' own, without Debian's patches."""
        if not any(self.directory().glob("*.orig.tar.?z")):
            command = ["apt-get", *apt_options(), "-qq", "source", "--only-source", "--tar-only", self.package]
            subprocess.run(command, cwd=self.directory(), check=True, capture_output=True)
        return next(self.directory().glob("*.orig.tar.?z"))

    def version(self) -> str:
        return self.tarball().name.split("_")[1].split(".orig")[0]

    def sources(self) -> Path:
        tree = self.directory() / "tree"
        if not tree.exists():
            unpacked = scratch(f"match/{self.directory().name}/unpacking")
            subprocess.run(["tar", "xf", self.tarball(), "--strip-components=1", "-C", unpacked], check=True)
            unpacked.rename(tree)
        return tree / self.program.folder

    def compile(self, flags: Sequence[str], output: Path) -> None:
        """In the sources' folder, as a project would, so that static functions have the same names in each release."""
        program, sources = self.program, self.sources()
        files = sorted(p.name for g in program.patterns for p in sources.glob(g) if p.name not in program.left_out)
        drivers: list[str | Path] = [ROOT / "bench" / "sampling" / "driver.c", "-xc", "-"]
        command: list[str | Path] = ["clang-22", "-O2", "-w", "-fuse-ld=lld", "-I.", *program.flags, *flags]
        subprocess.run(
            [*command, *files, *drivers, "-lm", "-o", output], cwd=sources, input=program.driver, text=True, check=True
        )
