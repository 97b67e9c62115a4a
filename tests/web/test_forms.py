"""The forms: what they take, and what they say of what they do not."""

import html
import json
import re

import pytest

import minvol
from minvol_api.page.forms import form_of
from minvol_api.service.admission import request_model
from tests.support.server import npy
from tests.web.visit import TINY, errors_in


@pytest.mark.parametrize(
    ("path", "values", "box"),
    [
        ("/ui/simulation", {"p": '"><i>'}, "p"),
        ("/ui/simulation", {"d": "1"}, "d"),
        ("/ui/simulation", {"n": "1000000000000"}, "n"),
        ("/ui/simulation", {"options.rank": "30", "options.method": "ladmm"}, "options.rank"),
        ("/ui/sweep", {"n": "100, 300, ..., 1000"}, "n"),
        ("/ui/sweep", {"p": "0.5, 2"}, "p"),
        ("/ui/sweep", {"k": "2.5"}, "k"),
        ("/ui/sweep", {"n": ""}, "n"),
        ("/ui/simulation", {"k": ""}, "k"),
        ("/ui/simulation", {"labels": "seven"}, "labels"),
        ("/ui/sweep", {"trials": "9999"}, "trials"),
        ("/ui/sweep", {"options.tol": "nan"}, "options.tol"),
    ],
)
def test_an_error_shows_beside_its_box_which_keeps_what_was_typed(visit, path, values, box):
    reply = visit.post(path, data=values)
    assert reply.status_code in (413, 422)
    assert re.findall('id="([^"]*)-error"', reply.text) == [box]
    typed = re.search(f'name="{box}" value="([^"]*)"', reply.text)[1]
    assert html.unescape(typed) == values[box]
    assert visit.api.get("/v1/jobs").json()["jobs"] == []


def test_a_form_past_its_limit_is_refused(visit):
    assert visit.sign_in(key="x" * 100_000).status_code == 413


def test_a_json_file_may_set_what_the_form_leaves_untouched(visit):
    content = json.dumps({"X": minvol.simulate(**TINY).X.T.tolist(), "layout": "rows"})
    untouched = {name: box.default for name, box in form_of("factorization").boxes.items()}
    assert visit.post("/", files={"file": content}, data=untouched).status_code == 303
    [job] = visit.api.get("/v1/jobs").json()["jobs"]
    assert job["input"]["shape"] == [3, 100]


def test_every_wrong_box_is_marked_at_once_in_plain_words(visit):
    typed = {"k": "five", "n": "", "p": "0,3", "options.max_iter": "0", "options.tol": "2"}
    assert errors_in(visit.post("/ui/simulation", data=typed)) == {
        "k": "Type a whole number.",
        "n": "Fill this in. The usual value is 1000.",
        "p": "Type a number, with a point before any decimals.",
        "options.tol": "Use a number below 1.",
        "options.max_iter": "Use at least 1.",
    }
    reply = visit.post("/", files={"file": ("x.csv", b"")}, data={"rank": "1", "seed": "x"})
    assert errors_in(reply).keys() == {"file", "rank", "seed"}


def test_a_box_takes_thousands_and_the_syntax_of_the_api(visit):
    job = visit.job_at(visit.post("/ui/simulation", data={"k": "k=3", "n": "1,200"}))
    assert job["input"]["shape"] == [3, 1200]


def test_a_message_names_the_box_and_not_the_syntax_of_the_api(visit):
    reply = visit.post("/", files={"file": ("gaps.csv", "1,5,3,9,5,6\n2,NaN,1,0,7,3")})
    assert "“drop” for “Missing values”" in errors_in(reply)["missing"]
    reworded = form_of("simulation").reworded('k=3, b = 0 or `method="ladmm"`. Not x=1.')
    assert reworded == "“3” for “Components”, b = 0 or “ladmm” for “Method”. Not x=1."


@pytest.mark.parametrize("kind", ["factorization", "simulation", "sweep", "diagnosis"])
def test_every_default_can_be_typed_as_it_is_shown(kind):
    form = form_of(kind)
    shown = {
        name: f"{box.short_name}={box.default}" for name, box in form.boxes.items() if box.default
    }
    values, errors = form.read(shown)
    assert not errors
    assert request_model(kind).parse(**values) == request_model(kind)()


def test_an_upload_runs_again_with_other_options_and_no_file(visit):
    X = minvol.simulate(4, 300).X
    given = {"exclude": "3", "seed": "5", "name": "rest", "labels": "subject:7"}
    first = visit.job_at(visit.post("/", files={"file": ("x.npy", npy(X))}, data=given))
    form = visit.get(f"/ui/jobs/{first['id']}/again").text
    typed = dict(re.findall('<input id="[^"]*" name="([^"]*)" value="([^"]*)"', form))
    assert not {"file", "exclude"} & typed.keys()
    second = visit.job_at(visit.post(f"/ui/jobs/{first['id']}/again", data=typed | {"rank": "2"}))
    assert second["options"] == first["options"] | {"rank": 2}
    assert (second["name"], second["labels"]) == ("rest, run 2", {"subject": "7"})
    assert "Components to find 2 Seed 5 Channels to leave out 3" in visit.text_of(second)


def test_a_sweep_runs_again_from_a_filled_form(visit):
    body = {"k": 3, "n": [40, 50, 60, 70, 80], "p": 0.5, "trials": 1, "options": {"seed": 2}}
    first = visit.api.run("/v1/sweeps", json=body)
    form = visit.get(f"/ui/jobs/{first['id']}/again", follow_redirects=True).text
    typed = dict(re.findall('<input id="[^"]*" name="([^"]*)" value="([^"]*)"', form))
    second = visit.job_at(visit.post("/ui/sweep", data=typed))
    assert (second["arguments"], second["options"]) == (first["arguments"], first["options"])
