"""Fetching data from its home, which here is a server of our own."""

import io
import json
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from support.benchmarks import PNG

COMMIT = "a" * 40
ROWS = b'{"prompt": "?", "answer": "hello"}\n'


class Home(BaseHTTPRequestHandler):
    """Serves `files` by path, and as the dataset `org/set` of a Hugging Face hub."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        server, (path, _, query) = self.server, self.path.partition("?")
        server.asked.append(path)
        name = unquote(path.removeprefix(f"/datasets/org/set/resolve/{COMMIT}")[1:])
        status, body = (200, server.files[name]) if name in server.files else (404, b"")
        headers = {}
        if path == "/api/datasets/org/set":
            status, body = 200, json.dumps({"sha": COMMIT}).encode()
        elif path == f"/api/datasets/org/set/tree/{COMMIT}":  # one file a page
            at = int(query.partition("cursor=")[2] or 0)
            name, data = list(server.files.items())[at]
            tree = [{"type": "directory"}, {"type": "file", "path": name, "size": len(data)}]
            status, body = 200, json.dumps(tree).encode()
            if at + 1 < len(server.files):
                headers["link"] = f'<{server.url}{path}?recursive=true&cursor={at + 1}>; rel="next"'
        elif server.token and self.headers["authorization"] != f"Bearer {server.token}":
            status, body = 401, b""
        elif name in server.limited:
            status, body = 429, b""
        elif server.storage:
            status, headers["location"] = 302, f"{server.storage}/{name}"
        server.tokens.add(self.headers["authorization"])
        self.send_response(status)
        for header in {"content-length": len(body) + server.missing, **headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Home) as server:
        server.files, server.asked, server.token, server.missing = {"rows.jsonl": ROWS}, [], None, 0
        server.limited, server.storage, server.tokens = (), None, set()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def home(monkeypatch):
    with serving() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_TOKEN", "hf_stranger")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server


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


def test_a_saved_login_goes_to_the_hub_and_not_to_its_storage(bench, home, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    monkeypatch.delenv("HF_TOKEN_PATH", raising=False)
    monkeypatch.setenv("HF_HOME", str(bench.folder))
    (bench.folder / "token").write_text("hf_invited\n")
    with serving() as storage:
        home.token, home.storage = "hf_invited", storage.url
        assert bench.run(task(bench, hub="org/set")).metrics == {"accuracy": 1}
    assert storage.tokens == {None}


def test_a_hub_download_continues_where_it_stopped(bench, home):
    home.files["more/rows #2.jsonl"] = ROWS.replace(b"?", b"!")
    home.limited = ["more/rows #2.jsonl"]
    file = task(bench, hub="org/set")
    assert "(HTTP 429); run this again" in bench.run(file, expect=2).stderr
    home.limited = ["rows.jsonl"]
    assert bench.run(file).result["counts"]["scored"] == 2


def test_a_hub_cannot_write_outside_the_cache(bench, home):
    home.files["../../../escaped"] = b"x"
    assert "cannot download" in bench.run(task(bench, hub="org/set"), expect=2).stderr
    assert not [path for path in home.asked if not path.startswith("/api/")]
