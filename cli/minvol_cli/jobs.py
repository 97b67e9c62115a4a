"""`minvol jobs`: find, fetch, share and end your jobs on a server."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from minvol_cli.each import print_batch
from minvol_cli.files import check_result_file, replacing
from minvol_cli.flags import Url
from minvol_cli.remote import fetch, wait
from minvol_cli.report import Order, print_report
from minvol_cli.terminal import print_table, printable, progress_bar, reported_errors, say
from minvol_client import Client, Job
from minvol_jobs.metadata import Metadata

app = typer.Typer(
    add_completion=False, no_args_is_help=True, help="Find, fetch, share and end jobs on a server."
)

Id = Annotated[str, typer.Argument(metavar="ID")]
Ids = Annotated[list[str], typer.Argument(metavar="ID...")]
User = Annotated[str, typer.Argument(metavar="USER")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask about other users' jobs.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _filter(meaning: str) -> Any:
    return typer.Option(help=meaning, rich_help_panel="Only jobs")


@contextmanager
def _client(url: str | None) -> Iterator[Client]:
    with reported_errors(), Client(url) as client:
        yield client


@app.command("list")
def list_jobs(
    name: Annotated[str | None, _filter("Of this name.")] = None,
    search: Annotated[str | None, _filter("With this in their name or their file's.")] = None,
    label: Annotated[list[str] | None, _filter("With this KEY:VALUE. Repeatable.")] = None,
    state: Annotated[str | None, _filter("In this state, such as running or failed.")] = None,
    verdict: Annotated[str | None, _filter("With this verdict.")] = None,
    kind: Annotated[str | None, _filter("Of this kind, such as factorization.")] = None,
    since: Annotated[str | None, _filter("From this date or time on: 2026-03-01.")] = None,
    owner: Annotated[str | None, _filter("Of this user, for the administrator.")] = None,
    shared: Annotated[bool, _filter("That others have shared with you.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="The most to list.")] = 50,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """List your jobs, newest first."""
    with _client(url) as client:
        labels = Metadata.parse(labels=",".join(label or ())).labels
        found = client.jobs(
            name=name,
            search=search,
            labels=labels,
            state=state,
            verdict=verdict,
            kind=kind,
            since=since,
            owner=owner,
            shared=shared,
        )
        jobs = list(islice(found, limit))
        if as_json:
            typer.echo(json.dumps([job.model_dump(mode="json") for job in jobs]))
        elif jobs:
            _print_jobs(jobs)
            if next(found, None):
                say("There are more. Raise --limit.")
        else:
            say("There are no such jobs.")


@app.command()
def get(
    job: Id,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save the fit, as .npz or .mat.")
    ] = None,
    as_json: AsJson = False,
    order: Order = "number",
    omit: Annotated[str, typer.Option(metavar="LIST", help="Fields to leave out of JSON.")] = "",
    url: Url = None,
) -> None:
    """Wait for a job, and print its result."""
    with _client(url) as client:
        if output:
            check_result_file(output)
        with progress_bar() as show:
            ended = wait(client, job, show, cancel_on_interrupt=False)
            if output:
                with replacing(output) as partial, partial.open("wb") as file:
                    client.download(ended, file, output.suffix.lower()[1:])
        if as_json or "A" not in ended.links:
            typer.echo(json.dumps(client.result_json(ended, omit=omit)))
        elif ended.kind == "batch":
            print_batch(client.entries(ended), output)
        else:
            print_report(fetch(client, ended, omit="S"), output, order)


@app.command()
def update(
    job: Id,
    name: Annotated[str | None, typer.Option(help="Its new name.")] = None,
    labels: Annotated[str | None, typer.Option(help="All its labels: subject:7,run:2.")] = None,
    url: Url = None,
) -> None:
    """Rename or relabel a job."""
    with _client(url) as client:
        parsed = None if labels is None else Metadata.parse(labels=labels).labels
        _print_jobs([client.update(job, name=name, labels=parsed)])


def _confirmed(client: Client, jobs: list[str], verb: str, yes: bool) -> Iterator[str]:
    """The administrator is asked about each job of someone else's. A script is not."""
    if yes or not sys.stdin.isatty():
        yield from jobs
        return
    you = client.users()["you"]
    for job in map(client.job, jobs):
        is_foreign = you == "admin" != job.owner
        if not is_foreign or typer.confirm(printable(f"{verb} {job.owner}'s {_title(job)}?")):
            yield job.id


@app.command()
def cancel(jobs: Ids, yes: Yes = False, url: Url = None) -> None:
    """Stop jobs. They stay in the list."""
    with _client(url) as client:
        for job in _confirmed(client, jobs, "Cancel", yes):
            client.cancel(job)


@app.command()
def delete(jobs: Ids, yes: Yes = False, url: Url = None) -> None:
    """Remove jobs with their data."""
    with _client(url) as client:
        for job in _confirmed(client, jobs, "Delete", yes):
            client.delete(job)


@app.command()
def share(job: Id, user: User, url: Url = None) -> None:
    """Let another user read a job."""
    with _client(url) as client:
        client.share(job, user)


@app.command()
def unshare(job: Id, user: User, url: Url = None) -> None:
    """Take back what share gave."""
    with _client(url) as client:
        client.unshare(job, user)


@app.command()
def webhook_secret(
    replace: Annotated[bool, typer.Option("--replace", help="Make a new one first.")] = False,
    url: Url = None,
) -> None:
    """Print the secret that signs your webhooks."""
    with _client(url) as client:
        typer.echo(client.webhook_secret(replace=replace))


def _title(job: Job) -> str:
    return job.name or (job.input or {}).get("filename") or job.kind


def _print_jobs(jobs: list[Job]) -> None:
    times = [datetime.fromisoformat(job.created_at).astimezone() for job in jobs]
    print_table(
        {
            "id": [job.id for job in jobs],
            "submitted": [f"{time:%Y-%m-%d %H:%M}" for time in times],
            "owner": [job.owner for job in jobs],
            "name": [_title(job) for job in jobs],
            "state": [job.state for job in jobs],
            "verdict": [job.verdict or "" for job in jobs],
            "labels": [",".join(map(":".join, job.labels.items())) for job in jobs],
        },
        whole=["id"],
    )
