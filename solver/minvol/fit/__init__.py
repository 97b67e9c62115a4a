"""The way from X to its factors: what is fitted, by which model, and what comes back."""
