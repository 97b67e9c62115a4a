"""The order in which a solve tries things: cheapest first, stopping at an exact answer."""

from collections.abc import Callable
from dataclasses import dataclass

from minvol.arrays import Array
from minvol.attempt import Attempt
from minvol.monitor import Run
from minvol.offsets import clearly_has_offset, may_have_offset
from minvol.options import Options
from minvol.prepare.frame import Frame
from minvol.prepare.zero_level import ZeroLevel
from minvol.result import Status
from minvol.volume import minimise_volume

_WIDTHS = (0.3, 0.1, 0.03)


@dataclass(frozen=True)
class Answer:
    frame: Frame
    W: Array
    units: Array  # of each row's zero level; 0 for a row without exact zeros
    status: Status
    minimises_volume: bool  # known, because L-ADMM was free to move every row


def solve(frames: list[Frame], zero: ZeroLevel, options: Options, run: Run) -> Answer:
    """`frames` is the one to solve in, or the one without an offset and the one with."""
    contest = _Contest([Attempt(frame, zero, run) for frame in frames], options, run)
    if exact := contest.warm_start():
        return Answer(exact.frame, exact.W, exact.units, Status.CONVERGED, minimises_volume=False)
    attempt = contest.leader()
    all_free = not attempt.units.any()
    converged = minimise_volume(attempt, options, run)
    status = Status.CONVERGED if converged else run.monitor.halted or Status.ITERATION_LIMIT
    if attempt.is_exact:
        attempt = contest.simplest(attempt)
    return Answer(attempt.frame, attempt.W, attempt.units, status, minimises_volume=all_free)


class _Contest:
    """Takes the attempt without an offset and the one with through the same steps."""

    def __init__(self, attempts: list[Attempt], options: Options, run: Run) -> None:
        self._attempts, self._options, self._run = attempts, options, run
        self._plain, self._last = attempts[0], attempts[-1]
        in_doubt = len(attempts) > 1 and may_have_offset(self._last.frame)
        self._rivals = attempts if in_doubt else attempts[:1]
        self._snaps = options.method == "auto"

    def warm_start(self) -> Attempt | None:
        """Returns an attempt as soon as all its rows are exact."""
        init = self._options.init
        widths = _WIDTHS if init is None else _WIDTHS[-1:]
        start = Attempt.rotate if init is None else lambda attempt: attempt.start_at(init)
        if exact := self._try(self._rivals, start, threshold=0.5):
            return exact
        # A sample would lose what a given start has learned from all the data.
        if init is None and (exact := self._try(self._rivals, lambda a: a.descend(widths), 0.15)):
            return exact
        if init is not None or not self._plain.sample_is_whole:
            leaders = self._rivals if init is not None else [self.leader()]
            if exact := self._try(leaders, lambda a: a.descend(widths, whole=True), 0.15, True):
                return exact
        if self._snaps:
            leader = self.leader()
            for attempt in [leader, *(other for other in self._rivals if other is not leader)]:
                if attempt.exact_rows >= leader.exact_rows and (
                    exact := self._try([attempt], Attempt.search)
                ):
                    return exact
        return None

    def leader(self) -> Attempt:
        plain, last = self._plain, self._last
        if last.exact_rows > plain.exact_rows:
            return self.simplest(last)
        in_doubt = len(self._rivals) > 1 and not plain.exact_rows
        return last if in_doubt and clearly_has_offset(last.frame, last.W) else plain

    def simplest(self, attempt: Attempt) -> Attempt:
        """The attempt without an offset, if this one's exact rows turn out to need none."""
        if attempt is not self._plain and attempt.is_zero_at(self._plain.frame.origin):
            self._plain.take_over(attempt)
            return self._plain
        return attempt

    def _try(
        self,
        attempts: list[Attempt],
        step: Callable[[Attempt], None],
        threshold: float | None = None,
        wide: bool = False,
    ) -> Attempt | None:
        """Take the step and snap from this threshold."""
        plain, last = self._plain, self._last
        for attempt in attempts:
            if self._run.monitor.halted:
                return None
            step(attempt)
            if self._snaps and threshold:
                attempt.snap(threshold, wide)
            if attempt.is_exact:
                return self.leader()
        if self._snaps and threshold and last not in self._rivals and not plain.exact_rows:
            # An offset too small to show in the mean still hides the zeros.
            last.borrow(plain, threshold, wide)
            if last.exact_rows:
                self._rivals = self._attempts
        return self.leader() if last.is_exact else None
