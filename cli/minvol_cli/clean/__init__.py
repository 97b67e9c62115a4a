"""`minvol clean`: the artefacts out of every recording of a study, with one report."""
