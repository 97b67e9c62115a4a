"""The fields of the diagnostics. Every number is finite, since they travel as JSON."""

from enum import StrEnum
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from minvol.arrays import Vector
from minvol.origins.choice import Origin as Origin

MOST_LEAK = 0.2  # a source is trusted while the bound on its leak is below this


class Verdict(StrEnum):
    EXACT = "exact"
    STABLE = "stable"
    PARTIAL = "partial"
    UNIDENTIFIED = "unidentified"


class Evidence(StrEnum):
    """The strongest ground for trusting a component or, failing that, the first test it failed."""

    EXACT = "exact"
    STABLE = "stable"
    GROUPED = "grouped"
    MISFIT = "misfit"
    NOT_REPRODUCED = "not_reproduced"
    NOT_SPARSE = "not_sparse"
    NOT_DISTINCT = "not_distinct"
    UNCHECKED = "unchecked"


class LocalStatus(StrEnum):
    CERTIFIED = "certified"
    REFUTED = "refuted"
    UNKNOWN = "unknown"


class ScatteredStatus(StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    NOT_REFUTED = "not_refuted"


class _Report(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Component(_Report):
    """One row of S with its atom."""

    identified: bool = Field(description="Whether this row of S and of W is exact or stable.")
    density: float = Field(description="The share of the row's entries that are not exactly zero.")
    margin: float | None = Field(
        description="A lower bound on the row's sharpness, at most 1: above 0, every small change "
        "of the row raises the volume. None where no bound is known."
    )
    stability: float | None = Field(
        description="The least correlation between this source and its fresh estimates from two "
        "separate parts of the data, from 0 to 1. "
        "None where the check was not needed or could not run."
    )
    energy_share: float = Field(
        description="Its share of the sum of |a_j|^2 |s_j|^2, with every channel scaled to unit "
        "variance, so that no unit counts for more."
    )
    evidence: Evidence = Field(
        Evidence.UNCHECKED,
        description="Why it is identified (exact, stable), or that it is trusted only with its "
        "group (grouped). Else why not: misfit where one A does not fit the recording, "
        "not_reproduced on separate parts of the data, not_sparse beside Gaussian noise, "
        "not_distinct from its mixtures with another component, or unchecked for want of samples "
        "or time.",
    )
    error: float | None = Field(
        None,
        description="A 95% upper bound on the distance between the atom, at unit length, and the "
        "true one. None where there is no bound.",
    )
    leak: float | None = Field(
        None,
        description="A 95% upper bound on the share of the source's amplitude that comes from "
        "other sources, outside its group if it has one. None where there is no bound.",
    )
    reason: str = Field("", description="The evidence in a few words. Empty in old results.")
    quality: float | None = Field(
        None,
        description="The expected correlation of this source with the one that new data would "
        "give, from 0 to 1. None in old results.",
    )
    origin: Origin | None = Field(
        None, description="What a component of EEG most likely is. None where it cannot be told."
    )
    origin_probability: float | None = Field(
        None, description="The probability of that origin, from 0 to 1."
    )


class Local(_Report):
    """Whether S is a sharp local optimum of the volume problem."""

    status: LocalStatus = Field(
        description="certified: it is. refuted: some small change of a row does not raise the "
        "volume to first order. unknown: neither was shown, as is usual on noisy data, "
        "or the condition does not apply, as with more atoms than channels."
    )
    margin: float | None = Field(
        description="A lower bound on the least margin of the rows; None where no bound is known."
    )


class Scattered(_Report):
    """Whether S is sufficiently scattered, which makes it the only optimum of the volume problem.

    The radius is the largest |w|_2 / |w^H S|_1, with the rows of S scaled to l1 norm 1. The
    condition holds if the radius is 1 and only the axes reach it. For non-negative amounts it is
    the radius of the ball that touches every face, over that of the largest in the samples' hull.
    """

    status: ScatteredStatus = Field(
        description="proved and refuted are proofs. not_refuted means that a search found no "
        "counterexample, which proves nothing."
    )
    radius_lower: float = Field(description="The radius is at least this.")
    radius_upper: float | None = Field(
        description="The radius is at most this; None where no bound is known."
    )
    witness: Vector | None = Field(
        description="When refuted, a vector w with abs(w.conj() @ S).sum() < norm(w)."
    )


class Suggestion(_Report):
    """Something to try: `factorize(X, **(earlier_options | options))` follows it."""

    text: str = Field(description="What to try and why, in a sentence.")
    options: dict[str, Any] = Field(description="The options to change.")


class Diagnosis(_Report):
    """What `diagnose` finds in a given S."""

    local: Local
    scattered: Scattered


class Diagnostics(Diagnosis):
    """Whether A can be trusted, and why."""

    verdict: Verdict = Field(
        description="exact: the zeros of S pin every atom down, and no rival does as well. "
        "stable: every component reproduces on separate halves of the data, within its error, "
        "and the model fits. partial: some components, or groups of them, can be trusted. "
        "unidentified: none can."
    )
    summary: str = Field(description="Which components may be used, why not, and what to try.")
    components: tuple[Component, ...] = Field(description="One for each row of S, in order.")
    groups: tuple[tuple[int, ...], ...] = Field(
        (), description="Components that can be trusted together, though not one by one."
    )
    suggestions: tuple[Suggestion, ...] = Field((), description="What to try next, best first.")
    rank: int = Field(description="k, the number of components.")
    singular_values: Vector = Field(description="The singular values of X - b, largest first.")
    condition_number: float = Field(description="That of A, with its atoms scaled to length 1.")
    coherence: float = Field(description="The largest |cosine| between two atoms.")
    residual: float = Field(description="|X - A S - b| / |X - b|, in the Frobenius norm.")
    samples_per_k_log_k: float = Field(
        description="n / (k ln k), the scale on which the samples needed grow. Not a probability."
    )
