"""The fields of the diagnostics."""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict

from minvol.arrays import Vector


class Verdict(StrEnum):
    EXACT = "exact"
    STABLE = "stable"
    PARTIAL = "partial"
    UNIDENTIFIED = "unidentified"


class LocalStatus(StrEnum):
    CERTIFIED = "certified"
    REFUTED = "refuted"
    UNKNOWN = "unknown"


class ScatteredStatus(StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    NOT_REFUTED = "not_refuted"


class _Report(BaseModel):
    model_config = ConfigDict(frozen=True)


class Component(_Report):
    identified: bool
    density: float
    margin: float | None
    stability: float | None
    energy_share: float


class Local(_Report):
    status: LocalStatus
    margin: float | None


class Scattered(_Report):
    status: ScatteredStatus
    radius_lower: float
    radius_upper: float | None
    witness: Vector | None


class Diagnosis(_Report):
    """What `diagnose` finds in a given S."""

    local: Local
    scattered: Scattered


class Diagnostics(Diagnosis):
    """Whether A can be trusted, and why."""

    verdict: Verdict
    summary: str
    components: tuple[Component, ...]
    rank: int
    singular_values: Vector
    condition_number: float
    coherence: float
    residual: float
    samples_per_k_log_k: float
