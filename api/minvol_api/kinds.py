"""What differs between the kinds of job, once one is queued."""

from collections.abc import Callable

from minvol_jobs.job import Job, Json, Kind

# For a job made of pieces: its result, from its spec and the results of its pieces by index.
GATHERERS: dict[Kind, Callable[[Json, dict[int, Json]], Json]] = {}


def extra_links(job: Job) -> dict[str, str]:
    """More of a job's `links`, as paths below the job's own."""
    return {}
