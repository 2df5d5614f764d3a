"""Derives a plug-in's Pydantic options model from its factory's signature."""

import inspect
import operator
from collections.abc import Callable, Mapping
from functools import reduce
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import ConfigDict, Field, create_model

from sluicegate.config.parsing import Strict


class _Options(Strict):
    model_config = ConfigDict(arbitrary_types_allowed=True)


def options_model(factory: Callable[..., Any], substitutes: Mapping[Any, Any]) -> type[Strict]:
    """One field per named parameter, with each annotation in `substitutes` replaced.

    Fields go by alias, since a parameter may be called `schema` or `copy`, as a model's
    attributes are. Defaults stay with the factory: pass it only the fields that were set.
    """
    fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(factory, eval_str=True).parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
        default = ... if parameter.default is parameter.empty else None
        fields[f"option_{name}"] = _substitute(annotation, substitutes), Field(default, alias=name)
    return create_model("Options", __base__=_Options, **fields)


def arguments(options: Strict) -> dict[str, Any]:
    """The keyword arguments that validated options stand for."""
    return {
        name.removeprefix("option_"): getattr(options, name) for name in options.model_fields_set
    }


def _substitute(annotation: Any, substitutes: Mapping[Any, Any]) -> Any:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is None:
        return (
            substitutes.get(annotation, annotation) if inspect.isclass(annotation) else annotation
        )
    if origin is Literal:
        return annotation
    changed = tuple(_substitute(each, substitutes) for each in inner)
    if changed == inner:
        return annotation
    if origin in (Union, UnionType):
        return reduce(operator.or_, changed)
    return Annotated[changed] if origin is Annotated else origin[changed]
