"""A kind's form. Its boxes, choices, defaults and hints follow from the request model."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from minvol import Options, SimulationSpec
from minvol.errors import InputError, MinvolError
from minvol.sweeps import parse_axis
from minvol_api.http.problems import detail_of
from minvol_api.page import wording
from minvol_api.service.admission import AnyKind, request_model
from minvol_formats import FileOptions
from minvol_jobs.job import Job
from minvol_jobs.kinds.base import UploadKind
from minvol_jobs.kinds.registry import KINDS
from minvol_jobs.metadata import Metadata

_NESTED = "options."
_THOUSANDS = re.compile(r"\d{1,3}([, ]\d{3})+")
_SETTING = re.compile(r"""`?\b([a-z_]+)=("[^"]*"|'[^']*'|[^\s`]*[^\s`.,;:)])`?""")

Errors = dict[str | None, str]  # messages by the name of their box, or None if none is to blame


@dataclass(frozen=True)
class Box:
    name: str  # as in the API, and as in an error's `field`
    label: str
    hint: str
    default: str
    choices: tuple[str, ...]  # none, for a box to type in
    takes: str  # integer, axis or something else

    @property
    def short_name(self) -> str:
        return self.name.removeprefix(_NESTED)

    def read(self, typed: str) -> Any:
        """What was typed, as the API takes it."""
        text = typed.strip().removeprefix(f"{self.short_name}=")
        if not text:
            raise InputError(f"Fill this in. The usual value is {self.default}.")
        if self.name == "labels":
            return wording.labels_as_sent(text)
        if self.takes == "axis":
            return parse_axis(text, self.name)
        is_grouped = self.takes == "integer" and _THOUSANDS.fullmatch(text)
        return re.sub("[, ]", "", text) if is_grouped else text


@dataclass(frozen=True)
class Form:
    kind: AnyKind
    boxes: dict[str, Box]
    takes_file: bool

    def for_rerun(self) -> Self:
        """The matrix stays as it was read."""
        fixed = FileOptions.model_fields.keys() - {"rate"}
        boxes = {name: box for name, box in self.boxes.items() if name not in fixed}
        return replace(self, boxes=boxes, takes_file=False)

    def read(self, typed: Mapping[str, str]) -> tuple[dict[str, Any], Errors]:
        """The request that the changed boxes stand for, and what is wrong with each of them."""
        values: dict[str, Any] = {}
        errors: Errors = {}
        for name, box in self.boxes.items():
            if typed.get(name, box.default).strip() != box.default:
                try:
                    values[name] = box.read(typed[name])
                except InputError as error:
                    errors[name] = str(error)
        inner = {name: values.pop(name) for name in list(values) if name.startswith(_NESTED)}
        if inner:
            values["options"] = {name.removeprefix(_NESTED): inner[name] for name in inner}
        try:
            request_model(self.kind.name).model_validate(values)
        except ValidationError as invalid:
            for fault in invalid.errors():
                if box_name := self._box_of(".".join(map(str, fault["loc"]))):
                    errors.setdefault(box_name, self.reworded(wording.complaint(fault)))
        return values, errors

    def blame(self, error: MinvolError) -> Errors:
        field = getattr(error, "field", None) or ""
        box = self._box_of(field)
        return {box: self.reworded(detail_of(error).removeprefix(f"{field}: " if box else ""))}

    def reworded(self, message: str) -> str:
        """With the API's `layout=rows` put as the page shows it."""

        def as_box(setting: re.Match[str]) -> str:
            name, value = self._box_of(setting[1]), setting[2].strip("\"'")
            return f"“{value}” for “{self.boxes[name].label}”" if name else setting[0]

        return _SETTING.sub(as_box, wording.without_curl(message))

    def typed_for(self, job: Job) -> dict[str, str]:
        """What to type to ask for this job, leaving out the defaults."""
        prefix = "" if isinstance(self.kind, UploadKind) else _NESTED
        options = job.spec.get("options", {})
        if options.get("rank") == self._rank_filled_in(job):
            options = options | {"rank": None}
        values = job.spec | {prefix + name: value for name, value in options.items()}
        values |= {name: getattr(job, name) for name in Metadata.model_fields}
        typed = {
            name: wording.as_typed(name, values[name]) for name in self.boxes if name in values
        }
        return {name: text for name, text in typed.items() if text != self.boxes[name].default}

    def typed_options(self, options: Mapping[str, Any]) -> dict[str, str]:
        """What to type for these options of the solver, or nothing unless each has a box."""
        prefix = "" if isinstance(self.kind, UploadKind) else _NESTED
        typed = {prefix + name: wording.as_typed(name, value) for name, value in options.items()}
        return typed if typed.keys() <= self.boxes.keys() else {}

    def settings_of(self, job: Job) -> list[tuple[Box, str]]:
        """What the job computes with, where that is not the default."""
        typed = self.typed_for(job)
        if typed.get("layout") == "columns":  # as it is filled in for most files
            del typed["layout"]
        names = [name for name in typed if name not in Metadata.model_fields]
        return [(self.boxes[name], typed[name]) for name in names]

    def _rank_filled_in(self, job: Job) -> int | None:
        """A simulation's follows its k, and must go on doing so if k is changed."""
        if not issubclass(self.kind.Spec, SimulationSpec):
            return None
        return SimulationSpec.model_construct(**job.spec).rank_to_solve(Options.parse())

    def _box_of(self, field: str) -> str | None:
        # The solver says `rank` where a simulation has `options.rank`, and a list says `n.2`.
        first, *rest = field.split(".")
        guesses = (".".join([first, *rest[:1]]), first, _NESTED + first)
        return next((guess for guess in guesses if guess in self.boxes), None)


@cache
def form_of(kind_name: str) -> Form:
    kind, model = KINDS[kind_name], request_model(kind_name)
    boxes = {box.name: box for box in _boxes(model, defaults_of(model))}
    return Form(kind, boxes, isinstance(kind, UploadKind))


def defaults_of(model: type[BaseModel]) -> dict[str, Any]:
    """None for a field that has none."""
    return {
        name: None if field.is_required() else field.get_default(call_default_factory=True)
        for name, field in model.model_fields.items()
    }


def _boxes(model: type[BaseModel], defaults: Mapping[str, Any], prefix: str = "") -> Iterator[Box]:
    schemas = model.model_json_schema()["properties"]
    for name, default in defaults.items():
        if isinstance(default, BaseModel):
            yield from _boxes(type(default), dict(default), _NESTED)
        elif name != "init":  # a matrix is not for typing
            first, *others = schemas[name].get("anyOf", [schemas[name]])
            is_switch = first.get("type") == "boolean"
            choices = ("true", "false") if is_switch else tuple(first.get("enum", ()))
            yield Box(
                prefix + name,
                wording.label(prefix + name),
                wording.HINTS.get(name, schemas[name].get("description", "")),
                wording.as_typed(name, default),
                ("", *choices) if choices and others else choices,
                "axis" if default and isinstance(default, list) else first.get("type", ""),
            )
