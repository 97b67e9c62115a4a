import numpy as np
import pytest

import minvol
from tests.batches.stacks import assert_recovered, exact_stack


@pytest.mark.parametrize("workers", [1, 2])
def test_each_matrix_is_solved_as_by_factorize_and_a_bad_one_fails_alone(workers):
    (atoms, stack), shares = exact_stack(), []
    fits = minvol.factorize_each(stack, seed=3, workers=workers, on_progress=shares.append)
    assert_recovered(atoms, stack, fits)
    assert np.array_equal(fits[1].A, minvol.factorize(stack[1], seed=3).A)
    assert shares == [0.2, 0.4, 0.6, 0.8, 1]


def test_a_list_may_hold_matrices_of_any_shapes():
    given = [minvol.simulate(2, 100).X, "text", np.ones((3, 2)), minvol.simulate(4, 300).X]
    small, text, short, large = minvol.factorize_each(given, diagnostics="none")
    assert (small.S.shape, large.S.shape) == ((2, 100), (4, 300))
    assert (type(text), type(short)) == (minvol.InputError, minvol.InputError)


@pytest.mark.parametrize(
    ("stack", "options", "cause"),
    [(np.ones((3, 50)), {}, "use factorize"), (np.ones((2, 3, 50)), {"rnak": 2}, "'rank'")],
)
def test_a_mistake_that_concerns_every_matrix_is_raised(stack, options, cause):
    with pytest.raises(minvol.InputError, match=cause):
        minvol.factorize_each(stack, **options)
