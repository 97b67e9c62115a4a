"""Flags that follow from a model of options, so that each option is declared once."""

import inspect
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import wraps
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import PydanticUndefined

Command = Callable[..., None]

Url = Annotated[
    str | None, typer.Option(envvar="MINVOL_URL", help="The server to use, with MINVOL_API_KEY.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Processes to use here.", show_default="one a core")
]

_PLACEHOLDERS = {bool: "true|false", int: "INTEGER", float: "NUMBER", str: "TEXT"}
_PLACEHOLDERS |= dict.fromkeys((list, tuple, dict), "LIST")


def with_flags(
    model: type[BaseModel], panel: str, skip: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Give a command that ends in `**arguments` a flag for each field, listed under `panel`.

    `arguments` gets the flags that were given, as text: the model is the one to parse them.
    """

    def decorate(command: Command) -> Command:
        fields = {name: field for name, field in model.model_fields.items() if name not in skip}
        own = inspect.signature(command).parameters.values()

        @wraps(command)
        def run(**values: Any) -> None:
            flags = {name: values.pop(name) for name in fields}
            command(**values, **{k: _joined(v) for k, v in flags.items() if v is not None})

        parameters = [
            *(parameter for parameter in own if parameter.kind is not parameter.VAR_KEYWORD),
            *(_flag(name, field, panel) for name, field in fields.items()),
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def as_flags(message: str, options: Iterable[str]) -> str:
    """A message that says `layout=rows` or `Give rate.`, as the command's user would type it."""
    for name in options:
        flag = "--" + name.replace("_", "-")
        message = re.sub(rf"""\b{name}=(?=[\w'"])""", f"{flag} ", message)
        message = re.sub(rf"\b([Gg]ive|[Rr]aise|with) {name}(?=[.,])", rf"\1 {flag}", message)
    return message


def _joined(given: str | list[str]) -> str:
    return given if isinstance(given, str) else ",".join(given)


def _flag(name: str, field: FieldInfo, panel: str) -> inspect.Parameter:
    default = field.default
    if isinstance(default, list):
        default = ", ".join(map(str, default))
    has_default = default not in (None, "", (), PydanticUndefined)
    placeholder = next(_placeholders(field.annotation), "FILE")
    kind = list[str] if placeholder == _PLACEHOLDERS[list] else str  # a list's flag may repeat
    option = typer.Option(
        "--" + name.replace("_", "-"),
        help=f"{field.description}" + (f" Default: {default}." if has_default else ""),
        metavar=placeholder,
        rich_help_panel=panel,
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if field.is_required() else None,
        annotation=Annotated[kind | None, option],
    )


def _placeholders(annotation: Any) -> Iterator[str]:
    origin = get_origin(annotation) or annotation
    if origin is Literal:
        yield "|".join(get_args(annotation))
    elif origin in _PLACEHOLDERS:
        yield _PLACEHOLDERS[origin]
    else:
        for part in get_args(annotation)[: 1 if origin is Annotated else None]:
            if part is not NoneType:
                yield from _placeholders(part)
