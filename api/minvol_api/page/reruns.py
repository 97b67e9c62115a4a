"""Running a job again: the new job's name, the advice that it can follow, and the way to it."""

import re
from itertools import count

from minvol import Diagnostics
from minvol_api.page.forms import form_of
from minvol_api.page.templating import title
from minvol_api.service.service import Service
from minvol_jobs.auth.keys import User
from minvol_jobs.job import Job
from minvol_jobs.queue import listing

_MOST_SHOWN = 20


def typed_again(service: Service, user: User, job: Job) -> dict[str, str]:
    """The job's form, under a name that tells the new job and its files from the others."""
    form = form_of(job.kind)
    typed = form.typed_for(job)
    if job.name or form.takes_file:  # or else its arguments are its title
        stem = re.sub(r", run \d+$", "", job.name or _plain(title(job)))[:240]
        names = (f"{stem}, run {number}" for number in count(2))
        typed["name"] = next(name for name in names if not _find(service, user, name=name))
    return typed


def typed_to_follow(
    service: Service, user: User, job: Job, report: Diagnostics | None
) -> dict[str, str]:
    """The form that follows the first suggestion, if there is one that this user can send."""
    form = form_of(job.kind)
    changes = (
        form.typed_options(report.suggestions[0].options) if report and report.suggestions else {}
    )
    if not changes or (form.takes_file and not user.is_admin and user.name != job.owner):
        return {}
    return typed_again(service, user, job) | changes


def reruns_of(service: Service, user: User, job: Job) -> list[Job]:
    return _find(service, user, from_job=job.id)[::-1]


def _plain(filename: str) -> str:
    name = re.split(r"[/\\]", filename)[-1]
    return "".join(filter(str.isprintable, name.rpartition(".")[0] or name))


def _find(
    service: Service, user: User, name: str | None = None, from_job: str | None = None
) -> list[Job]:
    chosen = listing.JobFilter(name=name, from_job=from_job)
    return listing.page(service.database, user, chosen, limit=_MOST_SHOWN)
