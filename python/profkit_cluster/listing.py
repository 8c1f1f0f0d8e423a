"""Lists the files below a URL.

fsspec's own walk takes a directory that it cannot list for an empty one, and its paths lack the URL's host and user.
"""

import os
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import Any
from urllib.parse import unquote_to_bytes, urldefrag, urljoin

from . import MergeError

MAX_DEPTH = 32  # as in profkit: a loop of links is refused before the kernel gives up on it


def check_depth(directory: str, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise MergeError(f"{directory}: directories nest more than {MAX_DEPTH} deep; does a link lead to its parent?")


class _IndexPage(HTMLParser):
    """fsspec would drop a name that starts with "http", and take the links that sort a page for files."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self.url = url
        self.entries: dict[bytes, str] = {}  # by the decoded URL, as two links may spell one name differently

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag != "a":
            return
        target = urldefrag(urljoin(self.url, dict(attrs).get("href"))).url
        decoded, own = unquote_to_bytes(target), unquote_to_bytes(self.url)
        if "?" not in target and decoded.startswith(own) and decoded != own:
            self.entries[decoded] = target


def _linked_files(system: Any, url: str, depth: int = 0) -> Iterator[tuple[bytes, str]]:
    check_depth(url, depth)
    page = _IndexPage(url)
    page.feed(system.cat_file(url).decode(errors="replace"))
    for decoded, target in page.entries.items():
        if target.endswith("/"):
            yield from _linked_files(system, target, depth + 1)
        else:
            yield decoded, target


def _listed_files(system: Any, directory: str, depth: int = 0) -> Iterator[str]:
    check_depth(directory, depth)
    for entry in system.ls(directory, detail=True):
        if entry["type"] != "directory":
            yield entry["name"]
        elif entry["name"].rstrip("/") != directory.rstrip("/"):
            yield from _listed_files(system, entry["name"], depth + 1)


def urls_below(url: str, system: Any, root: str) -> list[str]:
    """`url` ends in a slash, and is `root` in the file system. The order is that of `profkit merge`."""
    if url.startswith(("http://", "https://")):
        found = dict(_linked_files(system, url))
    else:
        # Object stores have a flat listing of their own, in which a name that ends in a slash marks a directory.
        paths = system.find(root) if system.async_impl else _listed_files(system, root)
        names = [path.removeprefix(root).lstrip("/") for path in paths if not path.endswith("/")]
        found = {os.fsencode(name): url + name for name in names}
    return [found[name] for name in sorted(found, key=lambda name: name.split(b"/"))]
