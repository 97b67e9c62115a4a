"""What the plots and the page say of a component. Free of Matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from minvol.diagnostics.report import Diagnostics, Evidence

PHASE_IS_A_CONVENTION = (
    "A component's phase is a convention: turning its atom by any angle, and its source back, "
    "gives the same X."
)
_MOST_LISTED = 12

Trust = Literal["exact", "stable", "grouped", "untrusted"]
TRUST: dict[Trust, str] = {
    "exact": "exact",
    "stable": "stable",
    "grouped": "trusted in a group",
    "untrusted": "not trusted",
}


@dataclass(frozen=True)
class Standing:
    """How far one component can be trusted."""

    trust: Trust
    reason: str
    error: float | None
    leak: float | None
    group: tuple[int, ...]  # with the component itself; empty if it is in none

    @property
    def sentence(self) -> str:
        group = f" Group: {listed('component', self.group)}." if self.group else ""
        reason = f": {self.reason}" if self.reason else ""
        leak = "" if self.leak is None or self.trust == "exact" else f" Leak: {bound(self.leak)}."
        return f"{TRUST[self.trust].capitalize()}{reason}. Error: {bound(self.error)}.{leak}{group}"


def bound(value: float | None) -> str:
    return "no bound" if value is None else f"at most {value:.2g}"


def standing(diagnostics: Diagnostics, j: int) -> Standing:
    component = diagnostics.components[j]
    group = next((tuple(group) for group in diagnostics.groups if j in group), ())
    trust: Trust = "grouped" if group else "untrusted"
    if component.identified:
        trust = "exact" if component.evidence == Evidence.EXACT else "stable"
    reason = component.reason.rstrip(".")
    if not reason and trust == "untrusted":  # in a result of format 1
        reason = component.evidence.replace("_", " ")
    return Standing(trust, reason, component.error, component.leak, group)


def listed(noun: str, numbers: Sequence[int]) -> str:
    """Such as "components 0, 2 and 5"."""
    *others, last = map(str, numbers)
    if len(others) >= _MOST_LISTED:
        others, last = others[: _MOST_LISTED - 1], f"{len(numbers) - _MOST_LISTED + 1} more"
    return f"{noun}s {', '.join(others)} and {last}" if others else f"{noun} {last}"


def by_quality(diagnostics: Diagnostics) -> list[int]:
    """The components' numbers, best first."""
    components = diagnostics.components
    return sorted(range(len(components)), key=lambda j: -(components[j].quality or 0))
