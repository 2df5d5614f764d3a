"""Reads what the proxy streamed."""

import json


def events(response):
    """Each event's data, parsed, with `[DONE]` as that string."""
    lines = [line[6:] for line in response.content.split(b"\n") if line.startswith(b"data: ")]
    return ["[DONE]" if line == b"[DONE]" else json.loads(line) for line in lines]


def choices(response, index=0):
    chunks = [event for event in events(response) if isinstance(event, dict)]
    return [c for chunk in chunks for c in chunk.get("choices", ()) if c["index"] == index]


def text(response, field="content", index=0):
    return "".join(choice.get("delta", {}).get(field) or "" for choice in choices(response, index))


def finishes(response, index=0):
    return [c["finish_reason"] for c in choices(response, index) if c.get("finish_reason")]
