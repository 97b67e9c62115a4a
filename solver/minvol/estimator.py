"""minvol as a scikit-learn transformer. It needs the `sklearn` extra."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from minvol.arrays import Array
from minvol.errors import InputError
from minvol.factorization import factorize
from minvol.options import DiagnosticsLevel, Method, Offset, Options

_DEFAULTS = Options()


class MinVol(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """X = S A^T + b with samples as rows, for real X. The parameters are `factorize`'s.

    Fitting sets `components_` (W), `mixing_` (A), `offset_` (b), `n_iter_`, and `result_`, the
    whole `Factorization` with its status and diagnostics.
    """

    def __init__(
        self,
        rank: int | None = _DEFAULTS.rank,
        *,
        method: Method = _DEFAULTS.method,
        offset: Offset = _DEFAULTS.offset,
        diagnostics: DiagnosticsLevel = _DEFAULTS.diagnostics,
        tol: float = _DEFAULTS.tol,
        max_iter: int = _DEFAULTS.max_iter,
        time_limit: float | None = _DEFAULTS.time_limit,
        init: ArrayLike | None = None,
        random_state: int | np.random.RandomState | None = _DEFAULTS.seed,
    ) -> None:
        self.rank = rank
        self.method = method
        self.offset = offset
        self.diagnostics = diagnostics
        self.tol = tol
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.init = init
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        samples = validate_data(self, X, ensure_min_samples=3, ensure_min_features=2)
        if self.rank is None and len(samples) <= samples.shape[1]:
            raise InputError(
                f"X has {len(samples)} samples and {samples.shape[1]} features, so any A fits. "
                "Samples must be rows here. Transpose X, add samples or give a rank.",
                "X",
            )
        options = self.get_params()
        seed = options.pop("random_state")
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        names = getattr(self, "feature_names_in_", None)
        self.result_ = fit = factorize(samples.T, seed=int(seed), channel_names=names, **options)
        self.components_, self.mixing_, self.offset_ = fit.W, fit.A, fit.b
        self.n_iter_, self._n_features_out = len(fit.trace), len(fit.W)
        return self

    def transform(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return self.result_.transform(validate_data(self, X, reset=False).T).T

    def inverse_transform(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return np.asarray(check_array(X) @ self.mixing_.T + self.offset_)
