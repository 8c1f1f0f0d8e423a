"""What a URL that ends in a slash stands for."""

import http.server
import os
import threading
from pathlib import Path

import fsspec
import pytest
from support import ROOT


@pytest.fixture
def gather(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "python")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    from profkit_cluster import flags, inputs

    return lambda url: [given.name for given in inputs.gather(flags.parse([url, "-o", "out"]))]


@pytest.fixture
def site():
    """Its address, and the links on each of its pages."""
    pages = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in pages else 404)
            self.end_headers()
            self.wfile.write("".join(f'<a href="{link}">x</a>' for link in pages.get(self.path, [])).encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}", pages
        httpd.shutdown()


class HostFileSystem(fsspec.AbstractFileSystem):
    """Like those for FTP and SSH, it takes the host out of a path."""

    protocol = "host"
    directories = {"/in": ["b", "a/"], "/in/a": ["c"], "/closed": ["b", "a/"]}

    @classmethod
    def _strip_protocol(cls, path):
        return fsspec.utils.infer_storage_options(path)["path"].rstrip("/")

    def ls(self, path, detail=True):
        if path not in self.directories:
            raise PermissionError(f"{path} is closed")
        return [
            {"name": f"{path}/{name.rstrip('/')}", "type": "directory" if name.endswith("/") else "file"}
            for name in self.directories[path]
        ]


class StoreFileSystem(HostFileSystem):
    """Like those for object stores, it lists all keys at once."""

    protocol = "store"
    async_impl = True

    def find(self, path):
        return [f"{path}/{key}" for key in ("", "a-1", "a/", "a/c")]


fsspec.register_implementation("host", HostFileSystem, clobber=True)
fsspec.register_implementation("store", StoreFileSystem, clobber=True)


def test_each_file_of_an_index_page_counts_once(gather, site):
    url, pages = site
    pages["/in/"] = [
        "?C=N;O=D",
        "/",
        "../",
        "./",
        "#top",
        "httpd-1",
        "./a",
        "/in/a",
        "it's",
        "b&amp;c",
        "b%26c",
        "sub/",
    ]
    pages["/in/sub/"] = ["/in/", "%7Ez", "y", "/elsewhere/x"]
    names = ["a", "b%26c", "httpd-1", "it's", "sub/y", "sub/%7Ez"]
    assert gather(f"{url}/in/") == [f"{url}/in/{name}" for name in names]


def test_a_directory_that_cannot_be_listed_fails_the_job(gather, site):
    url, pages = site
    pages["/in/"] = ["a", "gone/"]
    with pytest.raises(Exception, match="cannot list: .*/in/gone/: not found"):
        gather(f"{url}/in/")
    with pytest.raises(Exception, match="cannot list: /closed/a is closed"):
        gather("host://head/closed/")


def test_listed_files_keep_the_host_and_the_user(gather):
    assert gather("host://me@head:21/in/") == ["host://me@head:21/in/a/c", "host://me@head:21/in/b"]


def test_the_markers_of_directories_in_a_store_are_no_inputs(gather):
    assert gather("store://bucket/in/") == ["store://bucket/in/a/c", "store://bucket/in/a-1"]


def test_a_file_url_is_listed_as_its_path_is(gather):
    for directory in ("in", "more"):
        Path(directory).mkdir()
        Path(directory, "a").touch()
    Path("in/link").symlink_to("../more")
    Path("in/dangling").symlink_to("absent")
    os.mkfifo("in/pipe")
    assert gather(f"file://{Path.cwd()}/in/") == [f"file://{Path.cwd()}/in/{name}" for name in ("a", "link/a")]


def test_a_name_that_fsspec_takes_for_a_chain_is_refused(gather):
    Path("in").mkdir()
    Path("in/tests").touch()
    Path("in/tests::one").touch()
    with pytest.raises(Exception, match="tests::one: fsspec would cut the name"):
        gather(f"file://{Path.cwd()}/in/")
