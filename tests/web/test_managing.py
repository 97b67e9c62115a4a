"""Renaming, finding and rerunning jobs, and the administrator's part."""

import html
import io
import os
import pty
import re
import subprocess

import numpy as np
import pytest
import soundfile

import minvol
from minvol_client import Client
from tests.support.server import MINVOL, npy
from tests.web.eeg import made_up_eeg
from tests.web.graded import graded_job
from tests.web.test_list import QUICK, link, listed
from tests.web.visit import Visit, errors_in, text_in

X = minvol.simulate(3, 300).X


def upload(visit, name="Rest Δ1.npy", content=None, **fields):
    return visit.job_at(visit.post("/", files={"file": (name, content or npy(X))}, data=fields))


def boxes_in(reply):
    boxes = re.findall(r'<input id="[^"]*" name="([^"]*)" value="([^"]*)"', reply.text)
    return {name: html.unescape(text) for name, text in boxes}


def test_patch_replaces_what_it_is_given_and_the_filters_follow(server, api):
    job = api.post("/v1/simulations", json=QUICK | {"name": "old", "labels": {"a": "1"}}).json()
    path = job["links"]["self"]

    def found(**query):
        return [each["id"] for each in api.get("/v1/jobs", params=query).json()["jobs"]] == [
            job["id"]
        ]

    assert api.patch(path, json={"name": "new"}).json()["labels"] == {"a": "1"}
    assert api.patch(path, params={"labels": "b:2"}).json()["name"] == "new"
    assert [found(name="new"), found(label="b:2"), found(search="EW")] == [True] * 3
    assert [found(name="old"), found(label="a:1"), found(search="%")] == [False] * 3
    for body in ({"name": ""}, {"webhook": "x"}, {"labels": {"a:b": "c"}}, []):
        assert api.patch(path, json=body).status_code == 422
    with Visit(server) as other:
        assert other.api.patch(path, json={"name": "theirs"}).status_code == 404
        api.put(f"{path}/readers/{other.name}")
        assert other.api.patch(path, json={"name": "theirs"}).status_code == 403

    run = server.command("jobs", "update", job["id"], "--name", "third", "--url", server.url)
    assert re.search(rf"{job['owner']} +third .* b:2", run.stdout), run.stderr
    with Client(server.url, server.key) as client:
        cleared = client.update(job["id"], name="", labels={})
    assert (cleared.name, cleared.labels) == (None, {})


def test_labels_are_taken_as_the_page_shows_them_and_their_links_find_the_job(server, visit):
    job = upload(visit, labels="subject:7 task:eyes open at:2026-03-01 12:30")
    assert job["labels"] == {"subject": "7", "task": "eyes open", "at": "2026-03-01 12:30"}
    address, odd = f"/ui/jobs/{job['id']}", {"site": "Oslo, room 2", "see": "fig a:b"}
    assert "labels" in errors_in(visit.post(f"{address}/naming", data={"labels": "subject"}))
    visit.api.patch(job["links"]["self"], json={"labels": odd})
    visit.post(f"{address}/naming", data=boxes_in(visit.get(address)) | {"name": "renamed"})
    assert (visit.api.job(job)["name"], visit.api.job(job)["labels"]) == ("renamed", odd)
    with Visit(server) as reader:
        reader.sign_in()
        visit.post(f"{address}/readers", data={"reader": reader.name})
        for each in (visit, reader):
            for label in ("site:Oslo, room 2", "see:fig a:b"):
                assert listed(each.get(link(each.get(address), label))) == [job["id"]]


def test_the_filter_finds_a_part_of_what_the_list_shows_and_takes_local_dates(visit):
    job, _ = upload(visit, labels="subject:7"), upload(visit, "other.npy")
    for query in ({"name": " rest δ "}, {"name": "δ"}, {"label": " subject: 7 "}):
        assert listed(visit.get("/ui/jobs", params=query)) == [job["id"]]
    day = {"since": job["created_at"][:10], "name": "rest"}
    assert listed(visit.get("/ui/jobs", params=day | {"zone": "+01:00"})) == [job["id"]]
    assert listed(visit.get("/ui/jobs", params=day | {"zone": "-23:59"})) == []


def test_a_rerun_is_told_from_its_original_which_links_to_it(visit):
    job = upload(visit, "rest.npy")
    again = f"/ui/jobs/{job['id']}/again"
    assert "rate" in errors_in(visit.post(again, data={"highpass": "1"}))
    assert "highpass" in errors_in(visit.post(again, data={"highpass": "60", "rate": "100"}))
    second = visit.job_at(visit.post(again, data=boxes_in(visit.get(again))))
    assert (second["name"], boxes_in(visit.get(again))["name"]) == ("rest, run 2", "rest, run 3")
    unnamed = visit.api.run(f"/v1/factorizations?from_job={job['id']}")
    mark = unnamed["id"][:4]
    assert f"Run again as rest, run 2 ; rest.npy rerun {mark}" in visit.text_of(job)
    saved_as = visit.api.get(unnamed["links"]["A"]).headers["content-disposition"]
    assert f"rest-rerun-{mark}-A.npy" in saved_as


def test_a_simulations_rank_follows_its_k_when_it_is_run_again(visit):
    job = visit.api.run("/v1/simulations", json={"k": 2, "d": 5, "n": 500, "snr_db": 40})
    assert "over all 2 atoms together" in visit.text_of(job)
    form = boxes_in(visit.get(f"/ui/jobs/{job['id']}/again", follow_redirects=True))
    raised = visit.job_at(visit.post("/ui/simulation", data=form | {"k": "3"}))
    assert raised["result"]["recovery_error"] < 0.05


def test_a_column_of_time_with_no_unit_gets_the_offer_of_a_rate(visit):
    rows = np.vstack([np.arange(300) / 250, X]).T
    table = "\n".join(["time,a,b,c", *(",".join(map(str, row)) for row in rows)])
    assert "give “250” for “Samples a second”" in visit.text_of(upload(visit, "t.csv", table))


@pytest.mark.parametrize("content", [npy(X)[:-8], b"rest.csv"])
def test_the_page_gives_no_advice_that_is_meant_for_curl(visit, content):
    reply = visit.api.post("/v1/factorizations", content=content, headers={"User-Agent": "curl/8"})
    assert "curl" in reply.json()["detail"]
    assert "curl" not in errors_in(visit.post("/", files={"file": ("x", content)}))["file"]


def test_an_eegs_sources_and_its_cleaned_channels_are_loud_enough_to_hear(visit, tmp_path):
    made_up_eeg()[0].export(tmp_path / "rest.edf", verbose="error")
    job = upload(visit, "rest.edf", (tmp_path / "rest.edf").read_bytes(), diagnostics="none")
    address, S = f"/ui/jobs/{job['id']}", visit.api.array(job, "S")
    for j in (0, 7):
        reply = visit.get(f"{address}/arrays/S?format=wav&component={j}")
        sound, rate = soundfile.read(io.BytesIO(reply.content))
        assert (rate, np.abs(sound).max()) == (100, pytest.approx(0.91, abs=0.01))
        assert np.corrcoef(sound, S[j])[0, 1] > 0.9999
    reply = visit.get(f"{address}/recording/remove?format=wav&components=0")
    assert 0.9 < np.abs(soundfile.read(io.BytesIO(reply.content))[0]).max() <= 1
    assert visit.get(f"{address}/arrays/S?format=wav&component=8").status_code == 422


def test_the_administrator_lists_users_and_their_jobs_and_is_asked_before_cancelling(server, visit):
    job = visit.api.post("/v1/sweeps", json={"k": 4, "trials": 500}).json()
    assert [each["name"] for each in visit.api.get("/v1/users").json()["users"]] == [visit.name]
    assert visit.get("/ui/users").status_code == 404
    with Visit(server) as admin:
        admin.sign_in(key=server.key)
        theirs = admin.get(link(admin.get("/ui/users"), visit.name))
        assert listed(theirs) == [job["id"]]
        question = admin.get(cancel := link(theirs, "Cancel"))
        assert f"Cancel {visit.name}'s job?" in text_in(question)
        assert visit.api.job(job)["state"] != "cancelled"
        assert listed(admin.post(cancel, follow_redirects=True)) == [job["id"]]
    assert visit.api.job(job)["state"] == "cancelled"


def test_the_commands_report_shows_grades_and_origins_and_its_advice_as_flags(server, api):
    job = graded_job(server, api)
    report = server.command(
        "jobs", "get", job["id"], "--sort", "quality", "--url", server.url
    ).stdout
    rows = re.findall(r"^ *(\d) .*? (\d\.\d\d) +([a-z]+ \d+%)?", report, re.MULTILINE)
    assert rows[:2] == [("1", "0.99", "eye 97%"), ("3", "0.70", "")]
    assert "Try --ignore 0:9 without --highpass: Leave out" in report
    assert "Try --rank 3: Ask for fewer." in report


def test_the_command_asks_the_administrator_before_cancelling_anothers_job(server, api):
    job = api.post("/v1/sweeps", json={"k": 4, "trials": 500}).json()
    for answer, is_cancelled in ((b"n\n", False), (b"y\n", True)):
        keyboard, terminal = pty.openpty()
        with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal) as stdin:
            keys.write(answer)
            command = [*MINVOL, "jobs", "cancel", job["id"], "--url", server.url]
            asked = subprocess.check_output(command, stdin=stdin, env=server.env, text=True)
        assert f"Cancel {job['owner']}'s sweep?" in asked
        assert (api.job(job)["state"] == "cancelled") == is_cancelled
