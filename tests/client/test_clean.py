"""`minvol clean`, and the reports."""

import json
import re
import shutil
from pathlib import Path

import edfio
import numpy as np

from minvol import simulate
from minvol_formats import load
from tests.origins.eeg import NAMES, blinks_left, parts, write_edf

FIT = ("--workers", 1)


def entries(done):
    return {entry["file"]: entry for entry in json.loads(done.stdout)}


def test_a_study_is_cleaned_resumed_and_overruled(minvol_here):
    for seed in (0, 1):
        write_edf(Path(f"s{seed}/run.edf"), sum(parts(seed)))
    write_edf(Path("<b>other.edf"), sum(parts())[:4], ["a", "b", "c", "d"])
    Path("bad.edf").write_text("no recording")
    files = ["bad.edf", "s0/run.edf", "s1/run.edf", "<b>other.edf"]
    inputs = [Path(file).read_bytes() for file in files]

    def clean(*arguments, code=0):
        return entries(minvol_here("clean", *arguments, "-o", "out", *FIT, "--json", code=code))

    first = clean(*files, code=2)
    assert [first[file]["state"] for file in files] == ["failed", "cleaned", "cleaned", "unknown"]
    assert sorted(path.name for path in Path("out").glob("*.edf")) == ["s0_run.edf", "s1_run.edf"]
    for seed in (0, 1):
        assert blinks_left(1e6 * load(first[f"s{seed}/run.edf"]["output"]), seed) < 0.05
    assert "removed eye" in edfio.read_edf("out/s0_run.edf").signals[0].prefiltering

    report = Path("out/report.html").read_text()
    assert re.findall(r'<td><span class="tag \w+">([\w ]+)', report)[:2] == [
        "failed",
        "could tell nothing",
    ]
    assert "<b>" not in report
    assert all(
        link.startswith(("#", "data:")) for link in re.findall('(?:src|href)="(.*?)"', report)
    )

    def stamps(pattern):
        return [path.stat().st_mtime_ns for path in sorted(Path("out").glob(pattern))]

    fits, outputs = stamps("*.npz"), stamps("*.edf")
    assert all(entry["resumed"] for entry in clean(*files[1:]).values())
    assert stamps("*.edf") == outputs
    kept = clean("s1/run.edf", "--remove", "line")["s1/run.edf"]  # so its blink is wanted
    assert (kept["doubtful"], kept["concerns"]) == ([], ["Nothing was chosen for removal."])
    assert clean("s1/run.edf", "--remove", "none")["s1/run.edf"]["state"] == "unchanged"
    assert np.allclose(load("out/s1_run.edf"), load("s1/run.edf"), atol=1e-8)
    assert clean("s1/run.edf")["s1/run.edf"]["removed"] == []  # a choice by hand lasts
    assert "no component 99" in clean("s0/run.edf", "--remove", 99, code=2)["s0/run.edf"]["error"]
    other = clean("s0/run.edf", "--remove", 1, "--seed", 1, code=2)
    assert "an earlier fit" in other["s0/run.edf"]["error"]
    assert stamps("*.npz") == fits
    assert Path("out/report.html").read_text().count('<td><span class="tag') == 4
    assert [Path(file).read_bytes() for file in files] == inputs


def test_no_file_of_the_users_is_replaced(minvol_here):
    write_edf(Path("raw/a.edf"), sum(parts()))
    shutil.copytree("raw", "copy")
    Path("link.edf").symlink_to("raw/a.edf")
    assert "would replace it" in minvol_here("clean", "raw", "-o", "raw", code=2).stderr
    assert "would replace it" in minvol_here("clean", "link.edf", "-o", "raw", code=2).stderr
    for _ in range(2):
        assert "was not cleaned into" in minvol_here("clean", "raw", "-o", "copy", code=2).stderr
    assert Path("copy/a.edf").read_bytes() == Path("raw/a.edf").read_bytes()
    Path("copy/report.html").write_text("mine")
    assert "not minvol's" in minvol_here("clean", "raw", "-o", "copy", code=2).stderr
    assert "unlike 'eyes'" in minvol_here("clean", "raw", "-o", "o", "--remove=eyes", code=2).stderr


def test_a_server_uses_the_eog_and_gives_the_jobs_report(minvol_remote, client):
    rest, blinks = parts()
    names = [*(f"EEG {number}" for number in range(len(NAMES))), "EOG left"]
    write_edf(Path("a.edf"), np.vstack([rest + blinks, blinks[0] + rest[0] / 2]), names)
    entry = entries(minvol_remote("clean", "a.edf", "-o", "out", *FIT, "--json"))["a.edf"]
    [blink] = entry["removed"]
    assert blink["origin"] == "eye"
    assert blinks_left(1e6 * load("out/a.edf")) < 0.05

    minvol_remote("remove", "--job", entry["job"], "--components", "eye", "-o", "again.edf")
    assert np.allclose(load("again.edf"), load("out/a.edf"), atol=1e-7)
    report = client.report(entry["job"])
    assert f"Component {blink['component']}: eye" in report
    assert report.count('src="data:image/png') == 3


def test_a_table_is_read_again_in_the_layout_of_its_fit(minvol_here):
    np.savetxt("a.csv", simulate(2, 200).X.T, delimiter=",")
    for choice in ((), ("--remove", 0)):
        minvol_here("clean", "a.csv", "-o", "out", *FIT, *choice)
    assert np.linalg.matrix_rank(np.loadtxt("out/a.csv", delimiter=","), 1e-6) == 1
