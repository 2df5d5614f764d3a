"""Which tools a model may call, with what, and when."""

import json
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from pydantic import BaseModel, ConfigDict

from sluicegate.core import Conversation, Defense, Finding, Passage, Scan, ToolCall
from sluicegate.core.offload import offload
from sluicegate.defenses.matching.rules import compile_pattern
from sluicegate.defenses.schemas import is_valid


class ArgumentRule(BaseModel):
    """What one argument may be. In a list, every item must pass.

    Attributes:
        allow: The only values.
        pattern: An RE2 pattern that the whole text must match.
        deny_pattern: An RE2 pattern that must match nowhere in it, in any case.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    required: bool = False
    allow: tuple[str | int | float | bool, ...] | None = None
    pattern: str | None = None
    deny_pattern: str | None = None
    minimum: float | None = None
    maximum: float | None = None
    max_length: int | None = None


class _Check:
    def __init__(self, path: str, rule: ArgumentRule) -> None:
        self.path = path.split(".")
        self.rule = rule
        self._pattern = compile_pattern(rule.pattern) if rule.pattern else None
        self._denied = compile_pattern(f"(?i){rule.deny_pattern}") if rule.deny_pattern else None

    def passes(self, arguments: Any) -> bool:
        values = list(_values(arguments, self.path))
        return all(map(self._fits, values)) if values else not self.rule.required

    def _fits(self, value: Any) -> bool:
        rule = self.rule
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        data = text.encode(errors="replace")
        number = value if type(value) in (int, float) else None
        return (
            (rule.allow is None or value in rule.allow)
            and (self._pattern is None or bool(self._pattern.fullmatch(data)))
            and (self._denied is None or not self._denied.search(data))
            and (rule.minimum is None or (number is not None and number >= rule.minimum))
            and (rule.maximum is None or (number is not None and number <= rule.maximum))
            and (rule.max_length is None or len(text) <= rule.max_length)
        )


def _values(node: Any, path: Sequence[str]) -> Iterator[Any]:
    if isinstance(node, list):
        for item in node:
            yield from _values(item, path)
    elif not path:
        yield from () if node is None else (node,)
    elif isinstance(node, dict):
        # In any case, because some runtimes bind `To` to the parameter `to`.
        for key in node:
            if key.casefold() == path[0].casefold():
                yield from _values(node[key], path[1:])


class Tools:
    """Checks tool calls against lists, their declared schemas and your own rules.

    On output it checks calls. On input it checks the tools that a request offers, and scans
    their descriptions for injected instructions. Tool names may hold `*`.

    Args:
        allow: The only tools. By default, any that the request declares.
        deny: Tools that are refused.
        arguments: Rules by tool, and then by argument; `a.b` is a nested one.
        check_schema: Refuse calls to undeclared tools, and arguments that break the schema.
        after_untrusted: Tools that are refused once the conversation holds a tool result.
        trusted: Tools whose results do not count for that.
    """

    actions = ("block", "flag")
    directions: tuple[str, ...] = ("input", "output")

    def __init__(
        self,
        allow: Sequence[str] | None = None,
        deny: Sequence[str] = (),
        arguments: Mapping[str, Mapping[str, ArgumentRule]] | None = None,
        check_schema: bool = True,
        after_untrusted: Sequence[str] = (),
        trusted: Sequence[str] = (),
    ) -> None:
        self.allow = allow
        self.deny = deny
        self.checks = {
            tool: [_Check(path, ArgumentRule.model_validate(rule)) for path, rule in rules.items()]
            for tool, rules in (arguments or {}).items()
        }
        self.check_schema = check_schema
        self.after_untrusted = after_untrusted
        self._trusted = trusted
        if arguments or after_untrusted:
            self.directions = ("output",)  # these rules are about calls, which only replies make
        self._injection: Defense | None = None

    async def scan(self, passage: Passage, *, final: bool) -> Scan:
        problem = None
        if passage.field == "definition":
            if not self.permits(passage.tool):
                return Scan((Finding("tool/denied"),))
            self._injection = self._injection or await offload(_injection_detector)
            return await self._injection.scan(passage, final=True)
        if passage.call and passage.direction == "output":
            problem = await offload(self._problem, passage.call, passage.conversation)
        return Scan((Finding(f"tool/{problem}"),) if problem else (), len(passage.text))

    def permits(self, name: str) -> bool:
        denied = _listed(name.strip().casefold(), [entry.casefold() for entry in self.deny])
        return not denied and (self.allow is None or _listed(name, self.allow))

    def _problem(self, call: ToolCall, conversation: Conversation) -> str | None:
        if not self.permits(call.name):
            return "denied"
        if _listed(call.name, self.after_untrusted) and self._is_tainted(conversation):
            return "after_untrusted"
        declared = [tool for tool in conversation.tools if tool.name == call.name]
        if self.check_schema and not declared:
            return "undeclared"
        schemas = [tool.parameters for tool in declared if tool.parameters and self.check_schema]
        checks = [
            c for tool, found in self.checks.items() if _listed(call.name, [tool]) for c in found
        ]
        if not (schemas or checks):
            return None
        try:
            arguments = json.loads(
                call.arguments or "{}", object_pairs_hook=_unique, parse_constant=_not_json
            )
        except (ValueError, RecursionError):
            return "invalid_arguments"
        if not isinstance(arguments, dict):
            return "invalid_arguments"
        if not all(is_valid(arguments, json.loads(schema)) for schema in schemas):
            return "schema"
        return None if all(check.passes(arguments) for check in checks) else "argument_rule"

    def _is_tainted(self, conversation: Conversation) -> bool:
        names: dict[str, str] = {}
        for message in conversation.messages:
            names |= {call.id: call.name for call in message.calls}
            if message.source == "tool":
                name = names.get(message.call_id)
                if name is None or not _listed(name, self._trusted):
                    return True
        return False


def _listed(name: str, entries: Sequence[str]) -> bool:
    return any(fnmatchcase(name, entry) for entry in entries)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parsers differ in which of a repeated key's values they keep, so none is trusted."""
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("repeated key")
    return found


def _not_json(constant: str) -> None:
    raise ValueError(constant)


def _injection_detector() -> Defense:
    from sluicegate.defenses.injection import Injection

    return Injection()
