"""Stacks with known answers."""

import numpy as np

import minvol

BAD = 2


def exact_stack(count=5, field="real"):
    """Each matrix's true A, and the stack. One has a NaN, and the last has a rank of only 2."""
    truths = [minvol.simulate(3, 200, field=field, seed=seed) for seed in range(count - 1)]
    truths.append(minvol.simulate(2, 200, d=3, field=field, seed=count))
    stack = np.array([truth.X for truth in truths])
    stack[BAD, 1, 7] = np.nan
    return [truth.A for truth in truths], stack


def assert_recovered(atoms, stack, fits):
    assert len(fits) == len(stack)
    for place, (A, X, fit) in enumerate(zip(atoms, stack, fits, strict=True)):
        if place == BAD:
            assert isinstance(fit, minvol.InputError)
            assert "row 1, column 7" in str(fit)
        else:
            assert minvol.recovery_error(A, fit.A) < 1e-8
            np.testing.assert_allclose(fit.A @ fit.S + fit.b[:, None], X, atol=1e-8)
