"""One chat completion on its way back to the caller."""

from collections.abc import Sequence

from sluicegate.core import Event, InputError
from sluicegate.wire.chat.decoder import ChatDecoder
from sluicegate.wire.chat.encoder import ChatEncoder
from sluicegate.wire.codec import Json, dumps
from sluicegate.wire.dialect import Reception, cut_short, parse_payload


class ChatTranslator:
    """The `Translator` of chat completions."""

    def __init__(self, reception: Reception) -> None:
        wanted = reception.request.get("n")
        if wanted is not None and (type(wanted) is not int or wanted < 1):
            raise InputError("`n` must be a whole number of at least 1.")
        self.choices: int = wanted or 1
        self.ended = False
        self._streamed = reception.streamed
        self._decoder = ChatDecoder(streamed=reception.streamed)
        self._encoder = ChatEncoder(reception, self._decoder.wraps)

    def decode(self, data: bytes) -> list[Event]:
        if data == b"[DONE]" and self._streamed:
            self.ended = True
            return []
        payload = parse_payload(data)
        if self._streamed and payload.get("object") == "chat.completion":
            _as_chunk(payload)
        if payload.get("id") or not self._encoder.latest:  # Azure's first chunk has no identity
            self._encoder.latest = payload
        return self._decoder.decode(payload)

    def check_complete(self) -> None:
        # Some servers ignore `n`, so after `[DONE]` it is enough that what began has finished.
        needed = 1 if self.ended else self.choices
        if self._decoder.open or len(self._decoder.finished) < needed:
            raise cut_short()

    def encode(self, events: Sequence[Event]) -> bytes:
        for event in events:
            self._encoder.add(event)
        payloads, self._encoder.payloads = self._encoder.payloads, []
        if not self._streamed:
            return dumps(payloads[0])
        return b"".join([b"data: %b\n\n" % dumps(payload) for payload in payloads])

    def closing(self) -> bytes:
        return b"data: [DONE]\n\n"

    def failure(self, error: Json) -> bytes:
        return b"data: %b\n\n" % dumps(error)


def _as_chunk(completion: Json) -> None:
    """Some servers answer a streamed request with one whole completion."""
    completion["object"] = "chat.completion.chunk"
    choices = completion.get("choices")
    for choice in choices if isinstance(choices, list) else ():
        if isinstance(choice, dict) and "message" in choice and "delta" not in choice:
            choice["delta"] = choice.pop("message")
