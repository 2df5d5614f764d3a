"""JSON Schema validation that is safe on a schema from a caller.

Patterns run on RE2, nothing is fetched, and references are counted, so that no schema can make
validation take exponential time or reach the network.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import count
from typing import Any

from jsonschema import Draft7Validator, Draft202012Validator, ValidationError, validators
from referencing import Registry

from sluicegate.core import ConfigError, DefenseError
from sluicegate.defenses.matching.rules import compile_pattern

_MAX_REFERENCES = 20_000

Errors = Iterator[ValidationError]


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    try:
        return compile_pattern(pattern)
    except ConfigError:
        return None  # it needs backtracking, as lookahead does


def _matches(pattern: str, text: str) -> bool:
    compiled = _compiled(pattern)
    return compiled is None or bool(compiled.search(text.encode(errors="replace")))


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Errors:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError("pattern")


def _pattern_properties(validator: Any, patterns: Any, value: Any, schema: Any) -> Errors:
    for pattern, rule in patterns.items() if isinstance(value, dict) else ():
        for key in value:
            if _compiled(pattern) and _matches(pattern, key):
                yield from validator.descend(value[key], rule)


def _additional_properties(validator: Any, rule: Any, value: Any, schema: Any) -> Errors:
    patterns = schema.get("patternProperties", {})
    for key in value if isinstance(value, dict) else ():
        if key not in schema.get("properties", {}) and not any(_matches(p, key) for p in patterns):
            yield from validator.descend(value[key], rule)


def is_valid(value: Any, schema: Any) -> bool:
    """Whether `value` fits. Patterns that RE2 cannot run go unchecked; a bad schema raises."""
    older = isinstance(schema, dict) and "draft-0" in str(schema.get("$schema"))
    base: Any = Draft7Validator if older else Draft202012Validator
    followed = count()

    def counted(keyword: str) -> Any:
        def follow(*arguments: Any) -> Errors:
            if next(followed) > _MAX_REFERENCES:
                raise DefenseError("a tool's schema has too many references")
            yield from base.VALIDATORS[keyword](*arguments)

        return follow

    keywords = {
        **{
            keyword: counted(keyword)
            for keyword in {"$ref", "$dynamicRef"} & base.VALIDATORS.keys()
        },
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "unevaluatedProperties": lambda *_: iter(()),  # the library's runs patterns on `re`
    }
    checker = validators.extend(base, keywords)  # type: ignore[no-untyped-call]
    return bool(checker(_without_dialect(schema), registry=Registry()).is_valid(value))


def _without_dialect(schema: Any) -> Any:
    """A nested `$schema` would switch the library back to its own keywords."""
    if isinstance(schema, list):
        return [_without_dialect(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept = ((k, v) for k, v in schema.items() if not (k == "$schema" and isinstance(v, str)))
    return {key: _without_dialect(value) for key, value in kept}
