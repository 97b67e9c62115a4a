"""The verdict in words: which components may be used or removed, why not the rest, what to try."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from minvol.diagnostics.causes import Cause
from minvol.diagnostics.report import Component, Evidence, Suggestion, Verdict
from minvol.options import Options
from minvol.prepare.wording import join_words

_LISTED = 12
_LIMITS = {
    "iteration_limit": "hit its iteration limit before it converged (raise max_iter)",
    "time_limit": "hit its time limit before it converged (raise time_limit)",
    "stopped": "was stopped before it converged",
}
FAILURES = {
    Evidence.NOT_REPRODUCED: "different on separate halves of the data",
    Evidence.NOT_SPARSE: "like Gaussian noise",
    Evidence.NOT_DISTINCT: "not told from mixtures with others",
    Evidence.MISFIT: "not fitted by one mixing",
    Evidence.UNCHECKED: "not tested, for want of distinct samples",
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


def suggest(
    verdict: Verdict, causes: Sequence[Cause], status: str, options: Options
) -> list[Suggestion]:
    """Only what the evidence points to, and is not set already."""
    found: list[tuple[str, dict[str, Any]]] = []
    if status == "iteration_limit":
        found += [("Let the solve run longer.", {"max_iter": min(20 * options.max_iter, 10**7)})]
    if verdict != Verdict.STABLE or options.method == "ladmm":
        found += [("Let the data choose the model of the sources.", {"method": "auto"})]
    for cause in (c for c in causes if verdict != Verdict.STABLE or "rank" not in c.options):
        resets = {"init": None} if "rank" in cause.options and options.init is not None else {}
        found += [(f"{cause.kind.value[2].capitalize()}.", cause.options | resets)]
    new = {text: changes for text, changes in found if not _is_set(changes, options)}
    return [Suggestion(text=text, options=new[text]) for text in new if verdict != Verdict.EXACT]


def summarise(
    verdict: Verdict,
    components: Sequence[Component],
    groups: Sequence[Sequence[int]],
    remarks: Sequence[str],
    has_advice: bool,
    status: str,
) -> str:
    """`remarks` are sentences that name causes and their cures, the most telling first."""
    k, remarks, errors = len(components), list(remarks[:2]), [c.error or 0 for c in components]
    opening = {
        Verdict.EXACT: f"Exact: all {k} atoms and their sources can be trusted. Each source is "
        "exactly zero on more samples than chance or fitting could explain, those zeros pin it "
        "down, and no rival mixture was found that does as well.",
        Verdict.STABLE: f"Stable: all {k} components may be used or removed. With 95% confidence "
        f"each atom, taken by itself, is within {max(errors):.2g} of the truth.",
        Verdict.PARTIAL: f"Partial: you may use or remove {_usable(components, groups)}.",
        Verdict.UNIDENTIFIED: "Unidentified: do not interpret, use or remove any component.",
    }[verdict]
    failures = Counter(c.evidence for c in components if c.evidence in FAILURES)
    if remarks:
        del failures[Evidence.MISFIT]
    if failures and not {TIES, CUT_SHORT} & set(remarks):
        counts = [f"{n} {'are' if n > 1 else 'is'} {FAILURES[why]}" for why, n in failures.items()]
        is_hopeless = not (remarks or has_advice or status in _LIMITS)
        cure = ": no option is likely to help, but more samples or less noise may" * is_hopeless
        whole = "components" if failures.total() == k else "rest"
        remarks.append(f"Of the {whole}, {join_words(counts)}{cure}.")
    if status in _LIMITS:
        end = "but its zeros settle the answer" if verdict == "exact" else "so more may do better"
        remarks.append(f"The solve {_LIMITS[status]}, {end}.")
    return " ".join([opening, *remarks])


def exact_remark(error: float, criterion: str) -> str:
    if error > 1e-9:
        return f"Rounding in the data limits the accuracy to about {error:.0e}."
    if criterion == "sparsity":
        return "The zeros found this answer; the minimum-volume criterion alone would miss it."
    return "Only the order, scale and sign of the components are a convention."


def _usable(components: Sequence[Component], groups: Sequence[Sequence[int]]) -> str:
    alone = [str(j) for j, component in enumerate(components) if component.identified]
    parts = [f"component{'s' * (len(alone) > 1)} {join_words(alone)}"] if alone else []
    if len(alone) > _LISTED:
        parts = [f"the {len(alone)} components that are marked as identified"]
    parts += [f"components {join_words(list(map(str, g)))} together" for g in groups[:_LISTED]]
    return "; ".join(parts)


def _is_set(changes: dict[str, Any], options: Options) -> bool:
    return all(name != "init" and getattr(options, name) == changes[name] for name in changes)
