"""What the page shows of a fit's components: their cards, the ticks and the chosen range."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import numpy as np
from starlette.datastructures import QueryParams

from minvol import Model
from minvol.diagnostics.report import Component, Diagnostics
from minvol.errors import InputError
from minvol.origins.choice import suggested
from minvol_api.page.wording import complaint_of
from minvol_jobs.job import Json
from minvol_plots import PlotOptions
from minvol_plots.units import comparable
from minvol_plots.words import Standing, by_quality, listed, standing

_SLOWEST_SOUND, _FASTEST_SOUND = 4000, 192_000  # samples a second that browsers play
_STRONGEST = 3  # channels named on a card, of those with at least
_STRONG = 0.7  # of the atom's peak


@dataclass(frozen=True)
class Card:
    number: int
    strongest: list[str]
    standing: Standing | None  # None without diagnostics, as are the figures
    figures: Component | None


class Components:
    def __init__(self, model: Model, result: Json, n: int, query: QueryParams) -> None:
        self.model = model
        described = result["diagnostics"]
        self.report = Diagnostics.model_validate(described) if described else None
        self.cards = self._cards()
        self.is_graded = any(
            card.figures and card.figures.quality is not None for card in self.cards
        )
        self.order = "quality" if self.is_graded and query.get("order") == "quality" else ""
        if self.report and self.order:
            self.cards = [self.cards[j] for j in by_quality(self.report)]
        self.suggested = suggested(self.report)
        self.typed = {name: query.get(name, "").strip() for name in ("start", "stop")}
        self.end = n / (model.rate or 1)
        self.ticked: list[int] = []
        self.error, shown = None, range(n)
        try:
            ticks = PlotOptions.parse(components=query.getlist("components")).components
            self.ticked = model.check_components(ticks if "components" in query else self.suggested)
            bounds = {name: text for name, text in self.typed.items() if text}
            shown = PlotOptions.model_validate(bounds).samples(n, model.rate)
        except ValueError as error:
            self.error = str(error) if isinstance(error, InputError) else complaint_of(error)
        self.start, self.stop = (at / (model.rate or 1) for at in (shown.start, shown.stop))
        self.range = {} if len(shown) == n else {"start": self.start, "stop": self.stop}

    @property
    def moves(self) -> dict[str, tuple[str, str]]:
        """Other ranges to look at, by name, as they would be typed."""
        span = self.stop - self.start
        moves = {"Earlier": (max(0, self.start - span), span)} if self.start > 0 else {}
        if self.stop < self.end:
            moves["Later"] = (min(self.stop, self.end - span), span)
        if span * (self.model.rate or 1) >= 100:
            moves["Closer"] = (self.start, float(f"{span / 4:.1g}"))
        typed = {name: (f"{at:.9g}", f"{at + size:.9g}") for name, (at, size) in moves.items()}
        return typed | ({"All": ("", "")} if self.range else {})

    @property
    def playing_rate(self) -> float | None:
        """The fit's own if it can be heard. Slower signals, such as EEG, are sped up."""
        if not self.model.rate or self.model.A.dtype.kind == "c":
            return None
        return self.model.rate if _SLOWEST_SOUND <= self.model.rate <= _FASTEST_SOUND else 8000

    def address(self, **query: Any) -> str:
        """Of the same page with the same ticks and order."""
        same = {"components": ",".join(map(str, self.ticked)), "order": self.order}
        return "?" + urlencode(same | query)

    @property
    def cautions(self) -> list[str]:
        """What speaks against removing just the ticked components."""
        if not self.report:
            return []
        ticked, cautions = set(self.ticked), []
        for group in self.report.groups:
            if ticked & set(group) and (rest := sorted(set(group) - ticked)):
                cautions.append(
                    f"Only the whole of a group is trusted: tick {listed('component', rest)} too."
                )
        if doubted := [j for j in self.ticked if standing(self.report, j).trust == "untrusted"]:
            cautions.append(
                f"Not trusted: {listed('component', doubted)}. "
                "Check that nothing you want is removed too."
            )
        return cautions

    def _cards(self) -> list[Card]:
        sizes = np.abs(comparable(self.model.A)[0])
        names = self.model.channel_names or [f"channel {at}" for at in range(len(sizes))]
        return [
            Card(
                j,
                [names[at] for at in np.argsort(-atom)[:_STRONGEST] if atom[at] >= _STRONG],
                standing(self.report, j) if self.report else None,
                self.report.components[j] if self.report else None,
            )
            for j, atom in enumerate(sizes.T)
        ]
