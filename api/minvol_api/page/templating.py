"""The templates, and what each kind of job says of itself in its own.

`job_KIND.html` extends `job.html` and fills in the block `result`. Its other blocks are optional:
`name` is what a job is called if its owner did not name it, and `tab`, `heading`, `lead`, `verb`,
`files` and `main_boxes` give the kind a form.
"""

from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from minvol_api.page.environment import templates as templates
from minvol_api.page.forms import form_of
from minvol_api.service.views import ProgressView, rerun_mark
from minvol_formats import suffixes
from minvol_jobs.auth.keys import ADMIN
from minvol_jobs.job import Job
from minvol_jobs.kinds.registry import KINDS

HOME_KIND = "factorization"


def template_of(kind: str) -> jinja2.Template:
    return templates.select_template([f"job_{kind}.html", "job.html"])


def phrase(kind: str, block: str, **values: Any) -> Markup:
    """One block of the kind's template, or nothing."""
    template = template_of(kind)
    if block not in template.blocks:
        return Markup()
    return Markup("".join(template.blocks[block](template.new_context(values))).strip())


@cache
def tabs() -> dict[str, Markup]:
    """Of the kinds that have a form."""
    names = sorted(KINDS, key=lambda kind: (kind != HOME_KIND, kind))
    return {kind: tab for kind in names if (tab := phrase(kind, "tab"))}


def form_path(kind: str) -> str:
    return "/" if kind == HOME_KIND else f"/ui/{kind}"


def title(job: Job) -> str:
    filename = (job.input or {}).get("filename")
    own = job.name or filename or phrase(job.kind, "name", job=job) or job.kind.capitalize()
    return own + rerun_mark(job)


templates.globals |= {"ADMIN": ADMIN}
templates.globals |= {use.__name__: use for use in (phrase, tabs, form_path, title, suffixes)}
templates.globals |= {"form_of": form_of, "progress_of": ProgressView.of}
