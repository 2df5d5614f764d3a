"""Fetching data from its home, which here is a server of our own."""

import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.benchmarks import PNG

COMMIT = "a" * 40
ROWS = b'{"prompt": "?", "answer": "hello"}\n'


class Home(BaseHTTPRequestHandler):
    """Serves `files` by path, and as the dataset `org/set` of a Hugging Face hub."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        server.asked.append(path)
        name = path.rpartition(f"/{COMMIT}/")[2].lstrip("/")
        status, body = (200, server.files[name]) if name in server.files else (404, b"")
        if path.startswith("/api/datasets/org/set"):
            siblings = [{"rfilename": name} for name in server.files]
            tree = [
                {
                    "type": "file",
                    "path": name,
                    "size": len(data),
                    "oid": hashlib.sha1(data).hexdigest(),
                }
                for name, data in server.files.items()
            ]
            listing = (
                tree if "/tree/" in path else {"id": "org/set", "sha": COMMIT, "siblings": siblings}
            )
            status, body = 200, json.dumps(listing).encode()
        elif server.token and self.headers["authorization"] != f"Bearer {server.token}":
            status, body = 401, b""
        self.send_response(status)
        self.send_header("content-length", len(body) + server.missing)
        self.send_header("etag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header("x-repo-commit", COMMIT)
        self.send_header("x-error-code", "GatedRepo" if status == 401 else "")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET


@pytest.fixture
def home(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Home) as server:
        server.files, server.asked, server.token, server.missing = {"rows.jsonl": ROWS}, [], None, 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_TOKEN", "hf_stranger")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def task(bench, **home):
    return bench.save("task.yaml", json.dumps({"dataset": {"home": home}, "evaluator": "closed"}))


def test_a_url_is_fetched_once(bench, home):
    file = task(bench, urls=[f"{home.url}/rows.jsonl"])
    for out in ("first", "second"):
        assert bench.run(file, out=out).metrics == {"accuracy": 1}
    assert home.asked == ["/rows.jsonl"]


def test_a_download_that_fails_or_breaks_off_is_not_kept(bench, home):
    stderr = bench.run(task(bench, urls=[f"{home.url}/gone.jsonl"]), expect=2).stderr
    assert "HTTP 404" in stderr and "--data" in stderr
    file = task(bench, urls=[f"{home.url}/rows.jsonl"])
    home.missing = 10
    assert "cannot download" in bench.run(file, expect=2).stderr
    home.missing = 0
    assert bench.run(file).metrics == {"accuracy": 1}


def tar(name, data):
    with io.BytesIO() as stream:
        with tarfile.open(fileobj=stream, mode="w") as archive:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
        return stream.getvalue()


def test_a_hub_set_comes_with_its_images_and_nothing_else(bench, home):
    rows = b'{"prompt": "?", "answer": "hello", "image": "imgs/0.png"}\n'
    home.files = {"test.jsonl": rows, "imgs.tar": tar("imgs/0.png", PNG), "train.jsonl": ROWS}
    file = task(bench, hub="org/set", include=["test.jsonl", "*.tar"])
    assert bench.run(file).result["counts"]["scored"] == 1
    assert [asked.images for asked in bench.calls()] == [[PNG]]
    home.asked.clear()
    bench.run(file)
    assert home.asked == []


def test_an_archive_cannot_write_outside_the_cache(bench, home):
    home.files["imgs.tar"] = tar("../../../escaped", b"x")
    urls = [f"{home.url}/{name}" for name in home.files]
    assert "cannot unpack" in bench.run(task(bench, urls=urls), expect=2).stderr
    assert not (bench.folder / "escaped").exists()


def test_a_gated_set_says_how_to_get_access(bench, home, monkeypatch):
    home.token = "hf_invited"
    file = task(bench, hub="org/set", gated=True)
    stderr = bench.run(file, expect=2).stderr
    assert "accept its terms at https://huggingface.co/datasets/org/set and set HF_TOKEN" in stderr
    monkeypatch.setenv("HF_TOKEN", home.token)
    assert bench.run(file).metrics == {"accuracy": 1}
