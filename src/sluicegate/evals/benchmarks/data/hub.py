"""Lists a dataset's files on a Hugging Face hub (https://huggingface.co/docs/hub/api).

The hub's own client would add 25 MB to the install for these two requests.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from urllib.parse import quote

import httpx


@dataclass(frozen=True)
class HubFile:
    path: str
    size: int
    url: str


def credentials() -> dict[str, str]:
    """The header for `HF_TOKEN`, or else for the token that `hf auth login` saved."""
    cache = os.environ.get("XDG_CACHE_HOME", "~/.cache")
    home = os.environ.get("HF_HOME", f"{cache}/huggingface")
    saved = Path(os.environ.get("HF_TOKEN_PATH", f"{home}/token")).expanduser()
    token = os.environ.get("HF_TOKEN") or (saved.read_text() if saved.is_file() else "")
    return {"authorization": f"Bearer {token.strip()}"} if token.strip() else {}


def list_files(client: httpx.Client, repository: str) -> Iterator[HubFile]:
    """Every file of the newest revision, with an address that keeps to that revision.

    Raises:
        httpx.HTTPError: The hub refuses or cannot be reached.
        ValueError, LookupError, TypeError: Its answer is no listing, or not a safe one.
    """
    hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    api = f"{hub}/api/datasets/{repository}"
    revision = client.get(api).raise_for_status().json()["sha"]
    page = f"{api}/tree/{revision}?recursive=true"
    while True:
        reply = client.get(page).raise_for_status()
        for entry in reply.json():
            if entry["type"] == "file":
                path = _relative(entry["path"])
                url = f"{hub}/datasets/{repository}/resolve/{revision}/{quote(path)}"
                yield HubFile(path, entry["size"], url)
        if "next" not in reply.links:
            return
        # Only the cursor is taken, so that the token goes to no other host.
        page = str(reply.url.copy_with(query=httpx.URL(reply.links["next"]["url"]).query))


def _relative(path: str) -> str:
    strictest = PureWindowsPath(path)  # which knows both separators, and drives
    if strictest.anchor or ".." in strictest.parts:
        raise ValueError("a file lies outside the dataset")
    return path
