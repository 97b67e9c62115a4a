"""minvol as a scikit-learn transformer. It needs the `sklearn` extra."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from minvol.arrays import Array
from minvol.errors import InputError
from minvol.factorization import factorize
from minvol.options import DiagnosticsLevel, Domain, Method, Offset, Options, Outliers
from minvol.prepare.validation import as_numeric
from minvol.progress import Status

_DEFAULTS = Options()


class MinVol(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """X = S A^T + b with samples as rows, for real X. The parameters are `factorize`'s.

    `n_components` is scikit-learn's name for `rank`, and `random_state` its name for `seed`.
    With `n_components=1`, two are fitted and the stronger is kept.

    Attributes:
        mixing_: (features, k). The atoms are its columns. They are not in `components_`, where
            `DictionaryLearning` keeps them: the names are `FastICA`'s.
        components_: (k, features). The unmixing matrix W, or None with more atoms than features.
        offset_: (features,). b.
        n_iter_: The iterations of all stages.
        result_: The whole `Factorization`, with its status and diagnostics.
    """

    def __init__(
        self,
        rank: int | None = _DEFAULTS.rank,
        *,
        n_components: int | None = None,
        method: Method = _DEFAULTS.method,
        offset: Offset = _DEFAULTS.offset,
        diagnostics: DiagnosticsLevel = _DEFAULTS.diagnostics,
        tol: float = _DEFAULTS.tol,
        max_iter: int = _DEFAULTS.max_iter,
        time_limit: float | None = _DEFAULTS.time_limit,
        init: ArrayLike | None = None,
        outliers: Outliers = _DEFAULTS.outliers,
        ignore: Sequence[Sequence[int]] | None = None,
        breaks: Sequence[int] | None = None,
        rate: float | None = None,
        highpass: float | None = None,
        domain: Domain = _DEFAULTS.domain,
        random_state: int | np.random.RandomState | None = _DEFAULTS.seed,
    ) -> None:
        self.rank = rank
        self.n_components = n_components
        self.method = method
        self.offset = offset
        self.diagnostics = diagnostics
        self.tol = tol
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.init = init
        self.outliers = outliers
        self.ignore = ignore
        self.breaks = breaks
        self.rate = rate
        self.highpass = highpass
        self.domain = domain
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        samples = validate_data(self, _unmasked(X), ensure_min_samples=3, ensure_min_features=2)
        options = self.get_params()
        if (count := options.pop("n_components")) is not None:
            if self.rank not in (None, count):
                raise InputError("n_components is another name for rank. Give only one.", "rank")
            options["rank"] = 2 if count == 1 else count
        if options["rank"] is None and len(samples) <= samples.shape[1]:
            raise InputError(
                f"X has {len(samples)} samples and {samples.shape[1]} features, so any A fits. "
                "Samples must be rows here. Transpose X, add samples or give a rank.",
                "X",
            )
        seed = options.pop("random_state")
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        names = getattr(self, "feature_names_in_", None)
        self.result_ = fit = factorize(samples.T, seed=int(seed), channel_names=names, **options)
        if fit.status != Status.CONVERGED:
            limit = "time_limit" if fit.status == Status.TIME_LIMIT else "max_iter"
            message = f"MinVol did not converge. Raise {limit}."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.mixing_, self.offset_ = fit.A[:, :count], fit.b
        self.components_ = None if fit.W is None else fit.W[:count]
        self.n_iter_, self._n_features_out = len(fit.trace), self.mixing_.shape[1]
        return self

    def transform(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        samples = validate_data(self, _unmasked(X), reset=False)
        return np.asarray(self.result_.transform(samples.T)[: self._n_features_out].T)

    def inverse_transform(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return np.asarray(check_array(_unmasked(X)) @ self.mixing_.T + self.offset_)


def _unmasked(X: ArrayLike) -> ArrayLike:
    """scikit-learn's checks would drop a mask, and leave its fill values to be fitted."""
    return as_numeric(X) if isinstance(X, np.ma.MaskedArray) else X
