"""The verdict in words: which components may be used or removed, why not the rest, what to try."""

from collections import Counter
from collections.abc import Iterable, Sequence

from minvol.diagnostics.report import Component, Evidence, Verdict
from minvol.prepare.wording import join_words

_LISTED = 12
_WORTH_SAYING = 1e-9  # an exact answer's error from rounding
_MOST_CAUSES = 2

_LIMITS = {
    "iteration_limit": "The solve hit its iteration limit before it converged (raise max_iter)",
    "time_limit": "The solve hit its time limit before it converged (raise time_limit)",
    "stopped": "The solve was stopped before it converged",
}
# For each failure: a component's reason, what is said of several and of one, and the cure.
FAILURES = {
    Evidence.NOT_REPRODUCED: (
        "differs between halves of the data",
        "come out differently on separate halves of the data",
        "comes out differently on separate halves of the data",
        "more samples or less noise would settle them",
    ),
    Evidence.NOT_SPARSE: (
        "like Gaussian noise",
        "cannot be told from Gaussian noise",
        "cannot be told from Gaussian noise",
        "try more samples or, for sounds and vibrations, domain time-frequency",
    ),
    Evidence.NOT_DISTINCT: (
        "no different from its mixtures with others",
        "are no different from mixtures of them, as with heavy-tailed noise",
        "is no different from its mixtures with others",
        "try more samples or, for sounds and vibrations, domain time-frequency",
    ),
    Evidence.MISFIT: (
        "not fitted by one mixing",
        "are not fitted by one mixing",
        "is not fitted by one mixing",
        "see each one's reason",
    ),
    Evidence.UNCHECKED: (
        "not tested",
        "could not be tested on so few distinct samples",
        "could not be tested on so few distinct samples",
        "give more",
    ),
}
TIES = (
    "Values or ratios repeat in S, or are too few to show that they do not, so other answers may "
    "have zeros that are just as good: check this one against what you know of the sources."
)
CUT_SHORT = "The checks were cut short, which says nothing against the answer: allow more time."
COARSE = (
    "Their zeros pin them down, but the data is rounded too coarsely, or too much of it is left "
    "unexplained, to call A exact: keep more digits, and leave the rank at its default."
)
A_CHANNEL = (
    "At least one source is just a channel of X, which means nothing if the zeros in X stand for "
    "missing or clipped values."
)


def summarise(
    verdict: Verdict,
    components: Sequence[Component],
    groups: Sequence[Sequence[int]],
    remarks: Sequence[str],
    status: str,
) -> str:
    """`remarks` are sentences that name causes and their cures, the most telling first."""
    k, remarks = len(components), list(remarks[:_MOST_CAUSES])
    if verdict == Verdict.EXACT:
        sentences = [
            f"Exact: all {k} atoms and their sources can be trusted.",
            "Each source is exactly zero on more samples than chance or fitting could explain, "
            "those zeros pin it down, and no rival mixture was found that does as well.",
        ]
    elif verdict == Verdict.STABLE:
        sentences = [f"Stable: all {k} components may be used or removed."]
        if errors := [c.error for c in components if c.error is not None]:
            sentences.append(
                f"With 95% confidence each atom is within {max(errors):.2g} of the truth."
            )
    elif verdict == Verdict.PARTIAL:
        sentences = [f"Partial: you may use or remove {_usable(components, groups)}."]
    else:
        sentences = ["Unidentified: do not interpret, use or remove any component."]
    failures = Counter(c.evidence for c in components if c.evidence in FAILURES)
    if remarks:
        del failures[Evidence.MISFIT]
    if failures and not {TIES, CUT_SHORT} & set(remarks):
        remarks.append(_why_not(failures, k, with_cure=not remarks))
    if status in _LIMITS:
        end = "but its zeros settle the answer" if verdict == "exact" else "so more may do better"
        remarks.append(f"{_LIMITS[status]}, {end}.")
    return " ".join(sentences + remarks)


def exact_remark(error: float, criterion: str) -> str:
    if error > _WORTH_SAYING:
        return f"Rounding in the data limits the accuracy to about {error:.0e}."
    if criterion == "sparsity":
        return "The zeros found this answer; the minimum-volume criterion alone would miss it."
    return "Only the order, scale and sign of the components are a convention."


def _usable(components: Sequence[Component], groups: Sequence[Sequence[int]]) -> str:
    alone = [j for j, component in enumerate(components) if component.identified]
    parts = [f"component{'s' * (len(alone) > 1)} {_listed(alone)}"] if alone else []
    if len(alone) > _LISTED:
        parts = [f"the {len(alone)} components that are marked as identified"]
    parts += [f"components {_listed(group)} together" for group in groups[:_LISTED]]
    together = (
        ". Components that go together are not told apart, like the parts of a heartbeat, or a "
        "source and its delay or echo"
    )
    return "; ".join(parts) + together * bool(groups)


def _listed(numbers: Iterable[int]) -> str:
    return join_words([str(j) for j in numbers])


def _why_not(failures: Counter[Evidence], k: int, with_cure: bool) -> str:
    commonest = failures.most_common()
    clauses = [f"{count} {FAILURES[kind][1 + (count == 1)]}" for kind, count in commonest]
    cure = f": {FAILURES[commonest[0][0]][3]}" * with_cure
    listed = ", and ".join(filter(None, [", ".join(clauses[:-1]), clauses[-1]]))
    whole = "components" if failures.total() == k else "rest"
    return f"Of the {whole}, {listed}{cure}."
