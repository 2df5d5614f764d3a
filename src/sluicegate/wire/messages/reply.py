"""One message on its way back to the caller."""

from collections.abc import Sequence
from typing import Any

from sluicegate.core import Blocked, Call, Channel, Delta, Event, ToolCall
from sluicegate.core.events import Frame
from sluicegate.wire.codec import Json, dumps, loads, loads_exactly
from sluicegate.wire.dialect import Reception, cut_short, named_frame, notice, parse_payload
from sluicegate.wire.messages.decoder import Block, MessagesDecoder, Payload

_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


def anthropic_error(status: int, code: str, message: str, **details: Any) -> Json:
    """Anthropic's shape, with our `code` added so that callers can tell a block from a mistake."""
    kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": message, "code": code, **details}}


class MessagesTranslator:
    """The `Translator` of the Messages API."""

    choices = 1

    def __init__(self, reception: Reception) -> None:
        self._reception = reception
        self._decoder = MessagesDecoder()
        self._texts: dict[Channel, str] = {}
        self._calls: dict[int, ToolCall] = {}
        self._numbers: dict[int, int] = {}
        self._open: dict[int, Block] = {}
        self._begun = self._over = self._has_text = False
        self._payloads: list[Json] = []

    @property
    def ended(self) -> bool:
        return self._decoder.ended

    def decode(self, data: bytes) -> list[Event]:
        read = self._decoder.event if self._reception.streamed else self._decoder.whole
        # A whole message has its tool arguments as objects, whose long integers must survive.
        return read(parse_payload(data, loads if self._reception.streamed else loads_exactly))

    def check_complete(self) -> None:
        if not self.ended:
            raise cut_short()

    def encode(self, events: Sequence[Event]) -> bytes:
        for event in events:
            if self._over:
                break
            if isinstance(event, Delta):
                self._texts[event.channel] = self._texts.get(event.channel, "") + event.text
                self._has_text |= event.channel.kind == "content"
            elif isinstance(event, Call):
                self._calls[event.origin.index] = event.call
            elif isinstance(event, Blocked):
                self._block(event)
            elif isinstance(event, Frame):
                event.origin.strays.write_back(event.extras)
                (self._event if self._reception.streamed else self._whole)(event.origin)
        payloads, self._payloads = self._payloads, []
        return b"".join(map(named_frame if self._reception.streamed else dumps, payloads))

    def closing(self) -> bytes:
        return b""

    def failure(self, error: Json) -> bytes:
        return named_frame({**error, "type": "error"})

    def _whole(self, payload: Payload) -> None:
        for block in payload.blocks:
            if block.channel:
                block.json[block.key] = self._texts.get(block.channel, "")
            elif block.is_call:
                call = self._calls[block.index]
                block.json |= {
                    "id": call.id,
                    "name": call.name,
                    "input": loads_exactly(call.arguments),
                }
        self._payloads.append(payload.json)

    def _event(self, payload: Payload) -> None:
        json, kind = payload.json, payload.json["type"]
        self._begun |= kind == "message_start"
        if not payload.blocks:
            self._payloads.append(json)
            return
        (block,) = payload.blocks
        if block.is_call:
            if kind == "content_block_stop":
                self._send_call(block, self._calls.pop(block.index))
        elif kind == "content_block_start":
            self._start(block.index, json)
            self._open[block.index] = block
            self._flush(block)
        elif (
            block.channel
            and kind == "content_block_delta"
            and json["delta"]["type"] == f"{block.key}_delta"
        ):
            if text := self._texts.pop(block.channel, ""):
                json["delta"][block.key] = text
                self._send(block.index, json)
        else:
            self._flush(block)
            self._send(block.index, json)
            if kind == "content_block_stop":
                del self._open[block.index]

    def _start(self, index: int, json: Json) -> None:
        # The SDK files blocks by arrival, and a held call arrives late.
        self._numbers[index] = len(self._numbers)
        self._send(index, json)

    def _send(self, index: int, json: Json) -> None:
        self._payloads.append(json | {"index": self._numbers[index]})

    def _send_delta(self, index: int, kind: str, **fields: str) -> None:
        self._send(index, {"type": "content_block_delta", "delta": {"type": kind, **fields}})

    def _flush(self, block: Block) -> None:
        if block.channel and (text := self._texts.pop(block.channel, "")):
            self._send_delta(block.index, f"{block.key}_delta", **{block.key: text})

    def _send_call(self, block: Block, call: ToolCall) -> None:
        outline = block.json | {"id": call.id, "name": call.name, "input": {}}
        self._start(block.index, {"type": "content_block_start", "content_block": outline})
        self._send_delta(block.index, "input_json_delta", partial_json=call.arguments)
        self._send(block.index, {"type": "content_block_stop"})

    def _block(self, blocked: Blocked) -> None:
        self._over = True
        text = notice(blocked, after_text=self._has_text)
        message = {
            "id": f"msg_{self._reception.id}",
            "type": "message",
            "role": "assistant",
            "model": self._reception.request.get("model", ""),
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
            "usage": {"input_tokens": 0, "output_tokens": 0},
            **self._decoder.message,
        }
        if not self._reception.streamed:
            cleared = "".join(part for c, part in self._texts.items() if c.kind == "content")
            content = [{"type": "text", "text": cleared + text}]
            self._payloads = [message | {"content": content, "stop_reason": "refusal"}]
            return
        if not self._begun:
            self._payloads.append({"type": "message_start", "message": message})
        for block in self._open.values():
            self._flush(block)
            self._send(block.index, {"type": "content_block_stop"})
        own = min([0, *self._numbers]) - 1
        outline = {"type": "text", "text": ""}
        self._start(own, {"type": "content_block_start", "content_block": outline})
        self._send_delta(own, "text_delta", text=text)
        self._send(own, {"type": "content_block_stop"})
        ending = {"stop_reason": "refusal", "stop_sequence": None}
        self._payloads += [
            {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 0}},
            {"type": "message_stop"},
        ]
