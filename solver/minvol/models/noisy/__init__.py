"""The likelihood of X = A S + b + noise, for any number of atoms, and the search for its top."""
