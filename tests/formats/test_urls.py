"""Inputs behind fsspec: on an object store's server, on a web server and in archives."""

import gzip
import threading
import uuid
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import pytest
from azure.storage.blob import ContainerClient

import dryas
from dryas.store.folders import folder_at

LINES = [f"line {number}" for number in range(50_000)]
TEXT = "\n".join(LINES).encode()


@pytest.fixture
def container(azure_account):
    with ContainerClient.from_connection_string(azure_account, uuid.uuid4().hex) as client:
        client.create_container()
        yield client


@pytest.fixture(scope="module")
def web():
    """Like `python -m http.server`, it serves no ranges; and under /stream it gives no length."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            if not self.path.startswith("/stream"):
                self.send_header("Content-Length", str(len(TEXT)))
            self.end_headers()

        def do_GET(self):
            with suppress(ConnectionError):
                self.do_HEAD()
                self.wfile.write(gzip.compress(TEXT, 1) if ".gz" in self.path else TEXT)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    "url",
    [
        "az://{}/in",
        "abfs://{}@test.dfs.core.windows.net",
        "abfs://{}@test.dfs.core.windows.net/in/",
        "abfs://{}@test.dfs.core.windows.net/i*/*.txt",
        "simplecache::az://{}/in/*",
    ],
)
def test_a_folder_is_read_by_any_form_of_its_url(container, url):
    for name in "a", "b", ".hidden":
        container.upload_blob(f"in/{name}.txt", name)
    assert dryas.read_text(url.format(container.container_name)).collect() == ["a", "b"]


def test_a_file_that_has_grown_since_it_was_listed_is_read_whole(container):
    container.upload_blob("in/a.txt", "one\n")
    fsspec.filesystem("az").ls(folder := f"{container.container_name}/in")
    container.upload_blob("in/a.txt", "one\ntwo\n", overwrite=True)
    assert dryas.read_text(f"az://{folder}/a.txt").collect() == ["one", "two"]


def test_a_write_that_fails_midway_leaves_the_earlier_file(container):
    def failing():
        yield b"half"
        raise OSError("the source has changed")

    folder = folder_at(f"az://{container.container_name}/root")
    for content in b"first", b"second":
        folder.write("a", iter([content]))
    with pytest.raises(OSError, match="has changed"):
        folder.write("a", failing())
    assert container.download_blob("root/a").readall() == b"second"


def test_a_stream_of_unknown_length_is_read(web):
    assert dryas.read_text(f"{web}/stream.txt").collect() == LINES
    assert dryas.read_text(f"{web}/stream.txt.gz?download=1").collect() == LINES
    assert dryas.read_csv(f"{web}/stream.csv", header=False).count() == len(LINES)


def test_a_server_without_ranges_is_named(web):
    with pytest.raises(dryas.InputError, match=r"a\.txt cannot be read.*range requests"):
        dryas.read_text(f"{web}/a.txt", partitions=3).collect()


def test_a_bad_archive_is_named(write, tmp_path):
    for path in write("not an archive", "a.zip"), tmp_path / "absent.zip":
        with pytest.raises(dryas.InputError, match=rf"{path.name} cannot be opened"):
            dryas.read_text(f"zip://*.txt::file://{path}")


def test_a_whole_archive_is_read(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.txt", "a")
        archive.writestr("in/b.txt.gz", gzip.compress(b"b"))
    assert dryas.read_text(f"zip://::file://{path}").collect() == ["a", "b"]
