"""The text of a tool call, as the person who approves it reads it."""

import dataclasses
import inspect
import json
import re
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from datetime import date, time, timedelta, tzinfo
from enum import Enum
from functools import partial
from numbers import Number
from pathlib import PurePath
from typing import Any, get_args
from uuid import UUID

# What a framework injects holds the conversation and clients with keys, so it is never stored.
# Not all of `agents`, which is also a common name for an application's own package.
_FRAMEWORK_MODULE = re.compile(r"(agents\.run_context|langchain(_core)?|langgraph|pydantic_ai)\b")
# Framework classes that a model can supply as an argument.
_FRAMEWORK_DATA_CLASS = re.compile(r"langchain_core\.documents\.|pydantic_ai\.messages\.\w+Url$")
_INJECTED_TYPE = re.compile(r"\b(Injected(State|Store|ToolArg|ToolCallId)|RunnableConfig)\b")
_TEXT_TYPES = (Number, UUID, date, time, timedelta, tzinfo, PurePath, bytes, bytearray, range)
_TEXT_MODULES = ("pydantic.networks", "ipaddress")


class ToolCall:
    def __init__(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> None:
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        self._arguments = {
            name: value
            for name, value in bound.arguments.items()
            if not _is_injected(signature.parameters[name].annotation)
            and not _is_from_framework(value)
        }
        while isinstance(function, partial):
            function = function.func
        self._name = getattr(function, "__name__", type(function).__name__)
        self.text = self._format_call(shows_attributes=False)
        self._snapshot = self._format_call(shows_attributes=True)

    def has_changed_arguments(self) -> bool:
        return self._format_call(shows_attributes=True) != self._snapshot

    def _format_call(self, shows_attributes: bool) -> str:
        parts = [
            f"{name}={_format_value(value, shows_attributes and name != 'self')}"
            for name, value in self._arguments.items()
        ]
        return f"{self._name}({', '.join(parts)})"


def _is_injected(annotation: Any) -> bool:
    """Whether LangChain supplies the argument. The annotation may be text or a type alias."""
    parts = [getattr(annotation, "__value__", annotation), *get_args(annotation)]
    return any(_INJECTED_TYPE.search(repr(part)) for part in parts)


def _is_from_framework(value: object) -> bool:
    for cls in type(value).__mro__:
        if _FRAMEWORK_MODULE.match(cls.__module__):
            return not _FRAMEWORK_DATA_CLASS.match(f"{cls.__module__}.{cls.__name__}")
    return False


def _format_value(value: Any, shows_attributes: bool) -> str:
    """JSON, except that a key keeps its type.

    An object of an unknown class may hold an API key, so text to store has only its class name.
    `shows_attributes` adds its public attributes, one level deep.
    """
    if isinstance(value, Enum):
        return _format_value(value.value, shows_attributes)
    if isinstance(value, str):
        return _quote_text(value)
    if value is None or isinstance(value, int | float):
        return json.dumps(value)
    if isinstance(value, re.Pattern):
        return _format_value(value.pattern, shows_attributes)
    if isinstance(value, _TEXT_TYPES) or type(value).__module__ in _TEXT_MODULES:
        return _quote_text(str(value))
    if isinstance(value, Mapping):
        return _format_items(value.items(), shows_attributes)
    if isinstance(value, Sequence | Set):
        return f"[{', '.join(_format_value(item, shows_attributes) for item in value)}]"
    text = _quote_text(f"<{type(value).__name__}>")
    if isinstance(value, type) or _is_from_framework(value):
        return text
    if hasattr(value, "model_dump"):  # iteration also gives the fields that a dump excludes
        return _format_items(value, shows_attributes)
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        return _format_items([(name, getattr(value, name)) for name in names], shows_attributes)
    if shows_attributes:
        names = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
        items = [(name, getattr(value, name, None)) for name in names if not name.startswith("_")]
        return text + _format_items(items, False)
    return text


def _format_items(items: Iterable[tuple[object, object]], shows_attributes: bool) -> str:
    parts = (": ".join(_format_value(part, shows_attributes) for part in item) for item in items)
    return f"{{{', '.join(parts)}}}"


def _quote_text(text: str) -> str:
    """Escapes unprintable characters, such as one that reverses the direction of the text."""
    quoted = json.dumps(text, ensure_ascii=False)
    if quoted.isprintable():
        return quoted
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in quoted)
