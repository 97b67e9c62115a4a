"""Retake the README's picture from a run of PhysioNet's EEG Motor Movement/Imagery Dataset.

python -m docs.images.real_eeg S001R03.edf
"""

import sys
from pathlib import Path

import mne
import numpy as np
from matplotlib.figure import Figure

import minvol

CHANNELS = ["Fp1", "Fp2", "F3", "Fz", "Cz", "O1"]
SECONDS = (20, 30)
SPACING = 250  # microvolts


def main():
    raw = mne.io.read_raw_edf(sys.argv[1], preload=True, verbose="error")
    mne.datasets.eegbci.standardize(raw)
    cleaned = minvol.factorize(raw).remove(raw, "eye")
    figure = Figure(figsize=(8.5, 3), layout="constrained")
    axes, levels = figure.subplots(), -SPACING * np.arange(len(CHANNELS))
    for recording, label, colour in (
        (raw, "As recorded", "#e08a3c"),
        (cleaned, "Cleaned", "#1f3b5c"),
    ):
        shown = recording.copy().filter(1, None, verbose="error").crop(*SECONDS)
        values = shown.get_data(CHANNELS, units="uV").T + levels
        axes.plot(shown.times + SECONDS[0], values, color=colour, linewidth=0.6)[0].set_label(label)
    axes.set(xlim=SECONDS, xlabel="Seconds, shown above 1 Hz")
    axes.set_yticks(levels, CHANNELS)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(Path(__file__).with_name("real-eeg.png"), dpi=110)


if __name__ == "__main__":
    main()
