"""`minvol clean` beside MNE's usual recipe, on real EEG and on EEG with known artefacts."""
