"""MNE's usual recipe, as mne-icalabel's documentation gives it, with Picard for Infomax.

python -m benchmarks.cleaning.recipe IN.edf FOLDER
"""

import os
import sys
from pathlib import Path

import mne

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
mne.set_log_level("error")


def prepared(raw, reference="average"):
    """With places, between 1 and 100 Hz, and with an average reference."""
    raw = raw.copy().load_data()
    mne.datasets.eegbci.standardize(raw)
    raw.set_montage("standard_1005")
    return raw.filter(1, 100 if raw.info["sfreq"] > 200 else None).set_eeg_reference(reference)


def artefacts(raw):
    """The ICA, and the probability of each component that is neither brain nor other."""
    from mne_icalabel import label_components

    k, extended = len(raw.ch_names) - 1, {"ortho": False, "extended": True}
    ica = mne.preprocessing.ICA(k, method="picard", fit_params=extended, random_state=0).fit(raw)
    found = label_components(raw, ica, method="iclabel")
    pairs = enumerate(zip(found["labels"], found["y_pred_proba"], strict=True))
    return ica, {j: p for j, (label, p) in pairs if label not in ("brain", "other")}


if __name__ == "__main__":
    raw, folder = prepared(mne.io.read_raw(sys.argv[1])), Path(sys.argv[2])
    ica, found = artefacts(raw)
    for name, least in {"all": 0, "sure": 0.8}.items():
        exclude = [j for j, p in found.items() if p >= least]
        ica.apply(raw.copy(), exclude=exclude).save(folder / f"{name}_raw.fif")
