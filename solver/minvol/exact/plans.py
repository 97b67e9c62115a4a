"""The order in which a solve tries things, cheapest first. It ends once every row is exact."""

from minvol.exact.conditions import (
    has_more_samples,
    has_no_exact_row,
    is_mostly_exact,
    is_worth_a_search,
    may_have_zeros,
)
from minvol.exact.descent import Descend
from minvol.exact.driver import Plan, When
from minvol.exact.ladmm import Ladmm
from minvol.exact.offset import ChooseOffset, OnRival, SmallOffset, on_both
from minvol.exact.rotation import Rotate
from minvol.exact.search import Search
from minvol.exact.snap import Snap
from minvol.exact.start import Start

_DESCEND_ON_SUBSAMPLE = Descend(widths=(0.3, 0.1, 0.03), settled=1e-4, on_subsample=True)
# Wide smoothing frees real data from the minimum that the subsample has led it to.
_DESCEND_ON_ALL = Descend(widths=(1.0, 0.3, 0.1, 0.03))
_SNAP_WIDE = Snap(wide=True)
FIRST_LOOK: Plan = (
    Start(
        given=(*on_both(Snap()), SmallOffset(Snap())),
        fresh=(
            *on_both(Rotate(), Snap(threshold=0.5)),
            *on_both(_DESCEND_ON_SUBSAMPLE, Snap()),
            SmallOffset(Snap()),
        ),
    ),
    ChooseOffset(),
)

SEARCH: Plan = (
    When(is_worth_a_search, (
        When(has_more_samples, (_DESCEND_ON_ALL, _SNAP_WIDE, SmallOffset(_SNAP_WIDE))),
        When(is_worth_a_search, (Search(),)),
        When(has_no_exact_row, (OnRival((When(is_worth_a_search, (Search(),)),)),)),
        When(is_worth_a_search, (
            Descend(widths=(Ladmm.width,)),
            Ladmm(polish=Snap(threshold=1e-3)),
        )),
    )),
)  # fmt: skip

# After a source model. Without it, 3% of the population's exact answers are not found to be exact.
POLISH: Plan = (Snap(threshold=1e-3), Snap(threshold=0.05))

_PROBE: Plan = (
    Snap(threshold=0.05),
    When(may_have_zeros, (Snap(0.05, wide=True),)),
    # The rows that are left may be far from their zeros, along an almost flat valley.
    When(is_mostly_exact, (Search(patience=1e9),)),
    # Few samples make many local minima, and a search among them cheap.
    When(may_have_zeros, (Search(most_work=5e5, first_patience=2e8, patience=2e8),)),
)
LADMM: Plan = (
    Start(fresh=on_both(Rotate(), _DESCEND_ON_SUBSAMPLE)),
    ChooseOffset(),
    When(has_more_samples, (_DESCEND_ON_ALL,)),
    Descend(widths=(Ladmm.width,)),
    Ladmm(probe=_PROBE),
)
