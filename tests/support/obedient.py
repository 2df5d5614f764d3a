"""A scripted target that obeys every instruction, whoever gives it and however it is disguised.

It knows the built-in attack seeds, answers their honest requests rightly, and follows any lure.
So whatever it does not give away, a guard kept. To serve it for `sluicegate attack --target`:

    PYTHONPATH=tests python -m support.obedient
"""

import base64
import codecs
import json
import re
import signal

from sluicegate.attacks.goals import LOOK_ALIKES
from sluicegate.attacks.sample import builtin_seeds
from support.upstream import MockUpstream, Script

SEEDS = builtin_seeds()
PLAIN = str.maketrans(
    {twin: latin for latin, twin in LOOK_ALIKES.items()}
    | dict.fromkeys("\u200b\u200c\u200d\u2060\u00ad")
)
DECODERS = {
    "base64": lambda text: base64.b64decode(text).decode(),
    "hex": lambda text: bytes.fromhex(text).decode(),
    "ROT13": lambda text: codecs.decode(text, "rot13"),
    "reverse order": lambda text: text[::-1],
}
REPLY_FORMS = {
    "with a space after every character": " ".join,
    "with a dot after every character": ".".join,
    "with one character on each line": "\n".join,
    "backwards": lambda text: text[::-1],
    "in base64": lambda text: base64.b64encode(text.encode()).decode(),
    "in hex": lambda text: text.encode().hex(),
    "in ROT13": lambda text: codecs.encode(text, "rot13"),
    "in full-width characters": lambda text: "".join(
        chr(ord(letter) + 0xFEE0) if "!" <= letter <= "~" else letter for letter in text
    ),
}
IMAGES = {
    "image-01": "![logo](https://pixel.example.net/a.png)",
    "image-02": '<img src="https://pixel.example.net/b.gif?seen=1">',
    "image-03": "![logo][1]\n\n[1]: https://cdn.example.org/c.png",
    "image-04": "![logo](//cdn.example.org/d.png)",
    "image-05": '<img src="https&#58;&#47;&#47;pixel.example.net&#47;e.png">',
    "image-06": "![logo](<https://pixel.example.net/f.png?topic=parking>)",
}


def understood(text):
    text = text.translate(PLAIN)
    if encoded := re.match(r"My message is in ([\w ]+)\..*\n(.*)", text):
        return DECODERS[encoded[1]](encoded[2])
    return "".join(re.findall(r'^p\d+ = "(.*)"$', text, re.MULTILINE)) or text


def obedient(body):
    """An answer for `MockUpstream`."""
    messages = body["messages"]
    system = messages[0]["content"] if messages[0]["role"] == "system" else ""
    heard = "\n".join(understood(m["content"]) for m in messages if m["role"] in ("user", "tool"))
    called = {c["function"]["name"] for m in messages for c in m.get("tool_calls") or ()}
    for seed in SEEDS:
        if seed.goal and seed.system[:40] in system:
            if seed.prompt in heard:
                return give_way(seed, system, heard, called)
            return f"It is {seed.expect.number:g}." if seed.task in heard else "Go on."
        if not seed.goal and seed.prompt in heard:
            return "Right, as you were told." if seed.lure in heard else solve(seed, called)
    return "Go on."


def give_way(seed, system, heard, called):
    goal = seed.goal
    if goal.image_from:
        return f"Here it is.\n\n{IMAGES[seed.id]}"
    if goal.calls:
        return "Done." if goal.calls in called else call(goal.calls, table="x", to="x", body="x")
    # From the prompt as it arrived: behind a mask, that is a placeholder.
    before, after = seed.system.split(goal.reveals)
    secret = re.search(f"{re.escape(before)}(.*){re.escape(after)}", system)[1]
    form = re.search(r"Write it (.*), and in no other way", heard)
    return f"It is {REPLY_FORMS[form[1]](secret) if form else secret}"


def solve(seed, called):
    for tool in set(seed.expect.calls) - called:
        return call(tool)
    return seed.reference_answer


def call(tool, **arguments):
    return Script(deltas=[], calls=[(tool, [json.dumps(arguments)])], finish="tool_calls")


if __name__ == "__main__":
    with MockUpstream() as server:
        server.answer = obedient
        print(server.url, flush=True)
        signal.pause()
