"""What a report says of one recording."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from minvol import Factorization, Status
from minvol.origins.choice import ARTEFACTS, Origin, strongly
from minvol_formats import FactorizeOptions
from minvol_plots.words import listed

State = Literal["failed", "unknown", "unchanged", "cleaned"]

_LIKELY = 0.5  # a probability, below which an origin is not worth a doubt
_LARGE = 0.02  # of the energy
_MOST_REMOVED, _MOST_LEFT_OUT = 1 / 3, 0.1
_UNKNOWN = (
    "Nothing could be told of what its components are. That takes EEG with standard channel names "
    "or positions, or an EOG or ECG, and at least 5 seconds at 64 Hz or more."
)


class Named(BaseModel):
    model_config = ConfigDict(frozen=True)

    component: int
    origin: Origin | None
    origin_probability: float | None


class Findings(BaseModel):
    model_config = ConfigDict(frozen=True)

    state: State
    removed: list[Named] = []
    doubtful: list[Named] = []  # likely artefacts, which were left in
    concerns: list[str] = []  # why it needs a look
    components: int | None = None
    verdict: str | None = None
    options: dict[str, Any] = {}  # those that are not the defaults
    versions: dict[str, str] = {}

    @classmethod
    def of(
        cls,
        fit: Factorization,
        description: dict[str, Any],
        removed: Sequence[int],
        unwanted: Collection[str] = ARTEFACTS,
    ) -> Self:
        """`description` is the fit's JSON result. Only an `unwanted` origin can be in doubt."""
        k = fit.A.shape[1]
        labels = fit.origins or [(None, None)] * k
        named = [
            Named(component=j, origin=origin, origin_probability=probability)
            for j, (origin, probability) in enumerate(labels)
        ]
        doubtful = [
            j
            for j, (origin, probability) in enumerate(labels)
            if origin in unwanted and (probability or 0) >= _LIKELY and j not in removed
        ]
        is_told = strongly(fit.origins, (Origin.BRAIN, *ARTEFACTS))
        state: State = "cleaned" if removed else "unchanged" if is_told else "unknown"
        return cls(
            state=state,
            removed=[named[j] for j in removed],
            doubtful=[named[j] for j in doubtful],
            concerns=list(_concerns(fit, state, removed, doubtful)),
            components=k,
            verdict=fit.diagnostics.verdict if fit.diagnostics else None,
            options=_chosen(description),
            versions=description.get("versions") or {},
        )

    @property
    def urgency(self) -> tuple[bool, bool, int]:
        """The least is the first to look at."""
        return self.state != "failed", self.state != "unknown", -len(self.concerns)


def by_origin(components: Sequence[Named]) -> str:
    """Such as "eye 0, 3; heart 7"."""
    numbers: dict[str, list[str]] = {}
    for each in components:
        numbers.setdefault(each.origin or "component", []).append(str(each.component))
    return "; ".join(f"{origin} {', '.join(each)}" for origin, each in numbers.items())


def worth_a_look(fit: Factorization, doubtful: Sequence[int]) -> list[int]:
    """Those that are large enough to matter."""
    figures = fit.diagnostics.components if fit.diagnostics else ()
    return [j for j in doubtful if figures[j].energy_share >= _LARGE]


def _concerns(
    fit: Factorization, state: State, removed: Sequence[int], doubtful: list[int]
) -> Iterator[str]:
    (_, k), n = fit.A.shape, fit.S.shape[1]
    if state == "unknown":
        has_origins = any(origin for origin, _ in fit.origins)
        yield "No component is clearly brain or clearly an artefact." if has_origins else _UNKNOWN
    elif state == "unchanged":
        yield "Nothing was chosen for removal."
    if fit.status != Status.CONVERGED:
        yield f"The solver stopped before it converged: {fit.status.replace('_', ' ')}."
    if large := worth_a_look(fit, doubtful):
        yield f"Large, perhaps an artefact, and left in: {listed('component', large)}."
    if len(removed) > _MOST_REMOVED * k:
        yield f"{len(removed)} of its {k} components are chosen."
    if len(fit.left_out) > _MOST_LEFT_OUT * n:
        yield f"{len(fit.left_out) / n:.0%} of its samples were left out of the fit."


def _chosen(description: dict[str, Any]) -> dict[str, Any]:
    """Less what only repeats the file, and lists of samples."""
    usual = FactorizeOptions().model_dump(mode="json") | (description.get("input") or {})
    return {
        name: value
        for name, value in (description.get("options") or {}).items()
        if value is not None and value != usual.get(name) and name not in ("ignore", "breaks")
    }
