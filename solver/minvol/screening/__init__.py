"""The screens for bad samples: held values, dropouts, glitches and loud noise."""
