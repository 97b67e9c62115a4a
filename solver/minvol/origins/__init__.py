"""What each component of a finished fit of EEG is, and which ones to remove."""
