"""The texts of an embeddings request. Its reply is numbers, and passes as it is."""

from sluicegate.core import Conversation, InputError, Message
from sluicegate.wire.codec import Json
from sluicegate.wire.fields import Fields

TOKEN_INPUT = "token_input"
"""The entry of `allow_fields` that lets token ids, which cannot be scanned, stand for text."""

_KNOWN = frozenset({"model", "input", "dimensions", "encoding_format"})


def read(body: Json, fields: Fields) -> Conversation:
    given = body.get("input")
    if isinstance(given, str):
        texts = [fields.text(body, "input")]
    elif not isinstance(given, list) or not given:
        raise InputError("`input` must be a string or a list of strings.")
    elif all(isinstance(item, str) for item in given):
        texts = [fields.text(given, index) for index in range(len(given))]
    elif not all(_is_tokens(item) for item in given):
        raise InputError("`input` must be a string or a list of strings.")
    elif TOKEN_INPUT in fields.allowed:
        texts = []
    else:
        raise InputError(
            "`input` holds token ids, which cannot be scanned. Send text (in LangChain, set "
            f"`check_embedding_ctx_length=False`), or add `{TOKEN_INPUT}` to `allow_fields`."
        )
    messages = tuple(Message("user", text) for text in texts)
    return Conversation(messages, extras=fields.rest(body, _KNOWN | fields.allowed))


def _is_tokens(item: object) -> bool:
    return all(type(token) is int for token in (item if isinstance(item, list) else [item]))
