"""Print how well and how soon minvol and MNE's recipe clean EEG, each as a whole command."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mne
import numpy as np

from benchmarks.cleaning import scores
from benchmarks.cleaning.recipe import prepared
from benchmarks.cleaning.simulated import simulate
from benchmarks.solver.table import header, row

TOOLS = ("minvol", "Recipe", "Recipe, at 0.8 or more")


def timed(*arguments):
    started, one_thread = time.perf_counter(), os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-m", *map(str, arguments)]
    subprocess.run(command, check=True, env=one_thread, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def clean(file):
    """What each of the tools makes of it, and the seconds of minvol and of the recipe."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        seconds = timed("minvol_cli", "clean", file, "-o", folder, "--url=")
        seconds = seconds, timed("benchmarks.cleaning.recipe", file, folder)
        theirs = [mne.io.read_raw(folder / f"{x}_raw.fif", preload=True) for x in ("all", "sure")]
        return [prepared(mne.io.read_raw(folder / file.name)), *theirs], seconds


def real(files):
    header("Real EEG", "File", "Figure", *TOOLS)
    for file in files:
        cleaned, (ours, theirs) = clean(file)
        figures = np.array([scores.blink_and_alpha(mne.io.read_raw(file), x) for x in cleaned]).T
        titles = ("Fall of the blink, %", "Alpha that stays, %", "Change in the alpha, %")
        for title, values in zip(titles, figures, strict=True):
            row(file.stem, title, *(f"{value:.1f}" for value in values))
        row(file.stem, "Seconds", f"{ours:.1f}", f"{theirs:.1f}", "")


def simulated(seeds):
    header("Simulated EEG: error, %", "Seed", "Channels", "As recorded", *TOOLS)
    for seed in seeds:
        dirty, truth = simulate(seed)
        with tempfile.TemporaryDirectory() as folder:
            dirty.export(file := Path(folder, "eeg.edf"))
            errors = [scores.error(truth, each) for each in (prepared(dirty), *clean(file)[0])]
        row(seed, len(dirty.ch_names), *(f"{error:.1f}" for error in errors))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs="*", type=Path, help="EDFs with Fp1, O1, Oz and O2")
parser.add_argument("--seeds", nargs="*", type=int, default=range(10, 14), help="to simulate")
args = parser.parse_args()
real(args.files)
simulated(args.seeds)
