"""A fit applied to new samples, so that what it never modelled stays as it is."""
