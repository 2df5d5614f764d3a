"""One response on its way back to the caller."""

import time
from collections.abc import Sequence
from itertools import count

from sluicegate.core import Blocked, Call, Channel, Delta, Event, ToolCall
from sluicegate.core.events import Frame
from sluicegate.wire.codec import Json, dumps, loads
from sluicegate.wire.dialect import (
    Reception,
    cut_short,
    malformed,
    named_frame,
    notice,
    parse_payload,
)
from sluicegate.wire.responses.decoder import ECHOED, Payload, ResponsesDecoder, Text
from sluicegate.wire.responses.request import CALL_OBJECT, CALL_TEXT

_CALL_EVENTS = {
    "function_call": "response.function_call_arguments",
    "custom_tool_call": "response.custom_tool_call_input",
}


class ResponsesTranslator:
    """The `Translator` of the Responses API."""

    choices = 1

    def __init__(self, reception: Reception) -> None:
        self._reception = reception
        # Copied before the guard's edits: the caller gets back what the caller sent.
        sent = {key: reception.request[key] for key in ECHOED if reception.request.get(key)}
        self._echoes: Json = {"instructions": None, **loads(dumps(sent))}
        self._decoder = ResponsesDecoder(self._echoes)
        self._released: dict[Channel, list[str]] = {}
        self._unsent: dict[Channel, str] = {}
        self._streaming: dict[Channel, tuple[Text, Json]] = {}
        self._calls: dict[int, ToolCall] = {}
        self._numbers: dict[int, int] = {}
        self._items: dict[int, Json] = {}
        self._sequence = count()
        self._payloads: list[Json] = []
        self._begun = self._over = False

    @property
    def ended(self) -> bool:
        return self._decoder.ended

    def decode(self, data: bytes) -> list[Event]:
        read = self._decoder.event if self._reception.streamed else self._decoder.whole
        return read(parse_payload(data))

    def check_complete(self) -> None:
        if not self.ended:
            raise cut_short()

    def encode(self, events: Sequence[Event]) -> bytes:
        for event in events:
            if self._over:
                break
            if isinstance(event, Delta):
                self._released.setdefault(event.channel, []).append(event.text)
                self._unsent[event.channel] = self._unsent.get(event.channel, "") + event.text
            elif isinstance(event, Call):
                self._calls[event.origin] = event.call
            elif isinstance(event, Blocked):
                self._block(event)
            elif isinstance(event, Frame):
                event.origin.strays.write_back(event.extras)
                for _, node in event.origin.texts if event.tainted else ():
                    node["logprobs"] = []
                self._frame(event.origin)
        payloads, self._payloads = self._payloads, []
        if not self._reception.streamed:
            return dumps(payloads[0])
        return b"".join(self._numbered(payload) for payload in payloads)

    def closing(self) -> bytes:
        return b""

    def failure(self, error: Json) -> bytes:
        # Flat for the API's own shape, and nested because only that makes the SDK raise.
        inner = error["error"]
        flat = {key: inner.get(key) for key in ("code", "message", "param")}
        return self._numbered({"type": "error", **flat, "error": inner})

    def _numbered(self, payload: Json) -> bytes:
        return named_frame(payload | {"sequence_number": next(self._sequence)})

    def _frame(self, payload: Payload) -> None:
        json = payload.json
        if payload.held:
            return
        if str(json.get("type")).endswith(".delta"):
            self._delta(payload)
            return
        for text, node in payload.texts:
            self._fill(text, node, json)
        for index, item in payload.calls:
            call = self._calls.get(index, ToolCall("", ""))  # unfinished, in an early outline
            if key := CALL_TEXT.get(item["type"]):
                item |= {"name": call.name, "call_id": call.id, key: call.arguments}
            else:
                item[CALL_OBJECT[item["type"]]] = _as_object(call.arguments)
        if payload.item is None:
            self._begun = True
            self._finish_response(json.get("response", json) if self._reception.streamed else json)
            self._payloads.append(json)
            return
        if payload.calls:
            self._announce_call(payload.item, json["item"])
        if isinstance(json.get("item"), dict):
            self._items[payload.item] = loads(dumps(json["item"]))
        self._send(payload.item, json)

    def _delta(self, payload: Payload) -> None:
        ((text, json),) = payload.texts
        self._streaming.setdefault(text.channel, (text, json))
        if more := self._unsent.pop(text.channel, ""):
            if self._reception.guarded and json.get("logprobs"):
                json["logprobs"] = []  # the closing copies have them, if the text is unchanged
            self._send(text.item, json | {"delta": more})

    def _fill(self, text: Text, node: Json, event: Json) -> None:
        """Rebuild one copy of a text from what was released."""
        if text.closed and not str(event.get("type")).endswith(".added"):
            self._flush(text.channel)
        elif "content_index" in event or "summary_index" in event:
            self._streaming.setdefault(text.channel, (text, event))
        self._unsent.pop(text.channel, None)
        node[text.kind.key] = whole = "".join(self._released.get(text.channel, ()))
        if whole != "".join(text.original):
            if node.get("logprobs"):
                node["logprobs"] = []
            annotations = node.get("annotations")
            for annotation in annotations if isinstance(annotations, list) else ():
                if isinstance(annotation, dict) and "start_index" in annotation:
                    annotation |= {"start_index": 0, "end_index": 0}

    def _flush(self, channel: Channel) -> None:
        if channel in self._streaming and (more := self._unsent.pop(channel, "")):
            text, model = self._streaming[channel]
            delta = {"type": f"response.{text.kind.event}.delta", "delta": more, "logprobs": []}
            self._send(
                text.item, delta | {"item_id": model.get("item_id"), text.kind.counter: text.part}
            )

    def _finish_response(self, response: Json) -> None:
        if "output_text" in response:
            response["output_text"] = self._answer()

    def _answer(self) -> str:
        return "".join("".join(parts) for c, parts in self._released.items() if c.kind == "content")

    def _send(self, index: int, json: Json) -> None:
        # The SDK files items by arrival, and a held call arrives late.
        number = self._numbers.setdefault(index, len(self._numbers))
        self._payloads.append(json | {"output_index": number})

    def _announce_call(self, index: int, item: Json) -> None:
        """The events that were held back, made anew from the call as it was released."""
        if item["type"] in CALL_OBJECT:
            self._send(index, {"type": "response.output_item.added", "item": item})
            return
        key, event = CALL_TEXT[item["type"]], _CALL_EVENTS[item["type"]]
        begun = item | {key: "", "status": "in_progress"}
        about = {"item_id": item.get("id")}
        self._send(index, {"type": "response.output_item.added", "item": begun})
        self._send(index, {"type": f"{event}.delta", **about, "delta": item[key]})
        self._send(index, {"type": f"{event}.done", **about, "name": item["name"], key: item[key]})

    def _block(self, blocked: Blocked) -> None:
        self._over = True
        cleared = self._answer()
        text = notice(blocked, after_text=bool(cleared))
        response = {
            "id": f"resp_{self._reception.id}",
            "object": "response",
            "created_at": int(time.time()),
            "model": self._reception.request.get("model", ""),
            "error": None,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            **self._echoes,
            **self._decoder.outline,
        }
        ending = {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}
        if not self._reception.streamed:
            self._payloads = [response | ending | {"output": [self._message(cleared + text)]}]
            return
        if not self._begun:
            begun = response | {"status": "in_progress", "output": []}
            self._payloads.append({"type": "response.created", "response": begun})
        for channel in list(self._streaming):
            self._flush(channel)
        output = [self._cut_short(index, item) for index, item in self._items.items()]
        output.append(self._stream_notice(text))
        self._payloads.append(
            {"type": "response.incomplete", "response": response | ending | {"output": output}}
        )

    def _cut_short(self, index: int, item: Json) -> Json:
        """An item as far as the caller has seen it."""
        if item.get("type") != "message" or item.get("status") == "completed":
            return item
        seen = [text for text, _ in self._streaming.values() if text.item == index]
        said = "".join("".join(self._released.get(text.channel, ())) for text in seen)
        item = self._message(said) | {"id": item.get("id")}
        self._send(index, {"type": "response.output_item.done", "item": item})
        return item

    def _message(self, text: str) -> Json:
        part = {"type": "output_text", "text": text, "annotations": []}
        outline = {"id": f"msg_{self._reception.id}", "type": "message", "role": "assistant"}
        return outline | {"status": "incomplete", "content": [part]}

    def _stream_notice(self, text: str) -> Json:
        item, own = self._message(text), min([0, *self._numbers]) - 1
        (part,) = item["content"]
        about = {"item_id": item["id"], "content_index": 0}
        for event in (
            {"type": "response.output_item.added", "item": item | {"content": []}},
            {"type": "response.content_part.added", **about, "part": part | {"text": ""}},
            {"type": "response.output_text.delta", **about, "delta": text, "logprobs": []},
            {"type": "response.output_text.done", **about, "text": text, "logprobs": []},
            {"type": "response.content_part.done", **about, "part": part},
            {"type": "response.output_item.done", "item": item},
        ):
            self._send(own, event)
        return item


def _as_object(arguments: str) -> object:
    try:
        return loads(arguments or "{}")
    except ValueError:
        raise malformed("an output item changed its kind") from None
