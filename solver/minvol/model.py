"""A fit without its sources: all that is needed to apply it to samples."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from minvol.applying.amounts import amounts
from minvol.applying.application import Application
from minvol.applying.baseline import without_drift
from minvol.applying.noise import NoiseCheck
from minvol.applying.pieces import pieces
from minvol.arrays import Array
from minvol.containers import Unpacked, unpack
from minvol.containers.unpacked import check_settings
from minvol.errors import InputError
from minvol.origins.choice import Label, Origin, strongly
from minvol.prepare.validation import as_matrix

if TYPE_CHECKING:
    from minvol.inference.encoder import Encoder

_ROUNDING = 1e-13  # of the terms that sum to a source, in double precision
_PIECE_ENTRIES = 1 << 20
_MOST_MARGIN = 1 << 20  # entries
_SETTLED = 6  # periods of the cut-off, after which a filter has forgotten its start
_DEVIATIONS = 4  # of an exact source's zeros, which are as wide as the rounding of the fitted X


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    """x = A s + b + e, with independent sources s and Gaussian sensor noise e.

    `remove`, `encode` and `denoise` leave each stretch's level, and any drift under `cutoff`, out
    of account, and refuse samples that the fit does not describe. `in_blocks` takes a long X.
    X is (d, n), a DataFrame with a row for each channel, trials x channels x samples, or MNE's Raw
    or Epochs, and the answer is of the same kind. Channels that have names are matched by them.

    Attributes:
        A: (d, k). The atoms, in X's units.
        W: (k, d), with S = W (X - b). None where k > d.
        b: (d,). Each channel's offset.
        noise: (d,). Each channel's standard deviation of sensor noise; 0 where none was found.
        density: (k, 3 c). Each source's law, a mixture of c Gaussians: their weights, means and
            variances side by side. The first is the source's zeros. For a complex source a mean
            is the radius of a ring.
        gains: (2, c), or None. Where all of a sample's sources swell and fade together, as in
            image patches: the factors by which they do, and the chance of each. `denoise` uses it.
        channel_names: d labels, or None.
        rate: Samples a second, or None.
        highpass: The option of that name, in Hz, or None.
        cutoff: Of the high-pass on the copy that was fitted, in cycles a sample; 0 if only the
            level of each stretch was taken out; None if X was fitted as it is.
        positions: (d, 3), or None. The sensors' places in metres, in MNE's head frame; NaN where
            unknown.
        frame: The samples in a frame of a time-frequency fit, whose densities are those of the
            frames' coefficients; otherwise None.
        acquisition: The settings of an MEG system that new samples must share, by name.
        origins: Each component's origin and its probability, as in the diagnostics; or empty.
        is_nonnegative: Whether the sources are amounts, which `encode` keeps from being negative.
        image_shape: The height and width of an image X, whose pixels, row by row, are the samples.
        channel_axis: Of that image, and of those that the fit is applied to; or None.
    """

    ARRAYS: ClassVar[tuple[str, ...]] = ("A", "W", "b", "noise", "density", "gains", "positions")
    SCALARS: ClassVar[tuple[str, ...]] = ("rate", "highpass", "cutoff", "frame", "channel_axis")

    A: Array
    W: Array | None
    b: Array
    noise: Array = field(default_factory=lambda: np.zeros(0))
    density: Array | None = None
    gains: Array | None = None
    channel_names: tuple[str, ...] | None = None
    rate: float | None = None
    highpass: float | None = None
    cutoff: float | None = None
    positions: Array | None = None
    frame: int | None = None
    origins: tuple[Label, ...] = ()
    acquisition: Mapping[str, str] = field(default_factory=dict)
    is_nonnegative: bool = False
    image_shape: tuple[int, int] | None = None
    channel_axis: int | None = None

    def __post_init__(self) -> None:
        for name in Model.ARRAYS:  # the last bits of a product depend on the order in memory
            if (array := getattr(self, name)) is not None:
                object.__setattr__(self, name, np.ascontiguousarray(array))
        if not self.noise.size:
            object.__setattr__(self, "noise", np.zeros(len(self.A)))
        if self.cutoff is None and self.highpass and self.rate:
            object.__setattr__(self, "cutoff", self.highpass / self.rate)

    def __repr__(self) -> str:
        return f"Model(d={self.A.shape[0]}, k={self.A.shape[1]})"

    def transform(self, X: ArrayLike) -> Any:
        """The sources W (X - b) of samples X, (d, n), as (k, n). Where k > d, their `encode`."""
        given = self._unpack(X)
        return given.as_sources(self._sources(given.matrix - self.b[:, None], slice(None)))

    def remove(self, X: ArrayLike, components: int | str | Iterable[int | str]) -> Any:
        """X, (d, n), less the part that these components explain, given by number or origin."""
        return self._applied("remove", X, components=components)

    def encode(self, X: ArrayLike, noise: ArrayLike | None = None) -> Any:
        """Sparse codes, (k, n), of samples X: 0 where a source is more likely inactive than not.

        `noise` is X's standard deviation of noise, for all channels or for each, if it is not
        the fit's. A non-negative fit gives the closest amounts that are not negative.
        A source whose law has no zeros, as in most EEG, is never inactive. After a
        time-frequency fit the zeros are among the coefficients, and the codes are their waveforms.
        """
        return self._applied("encode", X, noise=noise)

    def denoise(self, X: ArrayLike, noise: ArrayLike | None = None) -> Any:
        """X, (d, n), less the posterior mean of its sensor noise. `noise` is as in `encode`."""
        return self._applied("denoise", X, noise=noise)

    def in_blocks(
        self,
        operation: str,
        blocks: Iterable[Array],
        breaks: Iterable[int] = (),
        *,
        components: int | str | Iterable[int | str] = (),
        noise: ArrayLike | None = None,
        notes: list[str] | None = None,
    ) -> Iterator[Array]:
        """`transform`, `remove`, `encode` or `denoise` of the joined blocks, each (d, m).

        The answer comes in runs of other lengths, and a refusal may come with any of them.
        Sentences for the user are added to `notes`.
        """
        chosen, levels = self.check_components(components), self._noise_levels(noise)
        if operation == "transform" and self.W is not None:  # each sample stands alone
            return (self._sources(x - self.b[:, None], slice(None)) for x in blocks)
        d, frame = len(self.A), self.frame or 1
        reach = 0 if not self.cutoff else min(int(_SETTLED / self.cutoff), _MOST_MARGIN // d)
        margin = frame * (2 + reach // frame)
        width = frame * (max(_PIECE_ENTRIES // d, 4 * margin) // frame)
        parts = pieces(blocks, () if operation == "transform" else breaks, width, margin)
        names = [repr(name) for name in self.channel_names or range(d)]
        fit = Application(self.A, self.W, self.b, levels, self.density, self.cutoff, names)

        def explained(centred: Array, drift: Array | None) -> Array:
            S = self._sources(centred, chosen)
            if self.cutoff and drift is not None and chosen:
                slow = 0 * S if self.W is None else self.W[chosen] @ drift
                S = without_drift(S, slow, self.cutoff)
            return np.asarray(self.A[:, chosen] @ S)

        def sensor_noise(centred: Array, drift: Array | None) -> Array:
            centred = fit.with_whole_events(centred, drift)
            return np.asarray(centred - self.A @ self._codes(centred, levels, sparse=False))

        if operation == "transform":
            return (self._sources(x - self.b[:, None], slice(None))[:, own] for x, own in parts)
        if self.is_nonnegative:  # amounts have a true zero, so each sample stands alone
            if operation == "remove":
                return (x[:, own] - explained(x[:, own], None) for x, own in parts)
            codes = (amounts(self.A, x[:, own], levels) for x, own in parts)
            return codes if operation == "encode" else (self.A @ S for S in codes)
        notes = [] if notes is None else notes
        if operation == "remove":
            return fit.less(explained, parts, notes)
        check = NoiseCheck(self.noise * levels.any(), noise is None)
        if operation == "encode":
            return (
                self._codes(fit.with_whole_events(x, drift), levels, sparse=True)[:, piece.own]
                for piece, x, drift in fit.centred(check.watched(parts))
            )
        if noise is None and not levels.any() and d <= self.A.shape[1]:
            notes.append("The fit found no sensor noise, so nothing was taken out.")
        return fit.less(sensor_noise, check.watched(parts), notes, check.taken)

    def check_acquisition(self, settings: Mapping[str, str]) -> None:
        """Refuse samples that were recorded with other settings than those that were fitted."""
        check_settings(self.acquisition, settings, "the fit", "X")

    def to_mne(self, info: Any) -> Any:
        """This fit as an `mne.preprocessing.ICA`, for the recording whose `mne.Info` is given."""
        if self.W is None or self.A.dtype.kind == "c":
            why = "more atoms than channels" if self.W is None else "complex atoms"
            raise InputError(f"MNE's ICA cannot hold a fit with {why}. Use the fit's own remove.")
        from minvol.containers.mne_objects import as_ica

        return as_ica(self.A, self.W, self.b, self.channel_names, info)

    def check_components(self, components: int | str | Iterable[int | str]) -> list[int]:
        """The components' numbers, sorted and each once, or an `InputError`.

        An origin, such as "eye", stands for those with strong evidence of it, which may be none.
        """
        is_one = isinstance(components, str) or not isinstance(components, Iterable)
        given: list[Any] = [components] if is_one else list(components)  # type: ignore[arg-type]
        origins = [each for each in given if isinstance(each, str) and each in tuple(Origin)]
        if origins and not any(origin for origin, _ in self.origins):
            raise InputError(
                "This fit has no origins. They need diagnostics, a rate, and EEG with standard "
                "names or positions, or an EOG or ECG. Give the components' numbers.",
                "components",
            )
        requested = [each for each in given if not (isinstance(each, str) and each in origins)]
        requested += strongly(self.origins, origins)
        k = self.A.shape[1]
        for j in requested:
            if isinstance(j, bool) or not isinstance(j, int | np.integer) or not 0 <= j < k:
                raise InputError(
                    f"There is no component {j!r}: use whole numbers from 0 to {k - 1}"
                    + (f", or origins: {', '.join(Origin)}." if isinstance(j, str) else "."),
                    "components",
                )
        return sorted(set(requested))

    def rearranged(self, order: Array, scales: Array) -> Self:
        """Component j becomes today's `order[j]`, with its source multiplied by `scales[j]`."""
        density, column = self.density, scales[:, None]
        if density is not None:
            weights, means, variances = np.hsplit(density[order], 3)
            stretch = np.abs(column) if self.A.dtype.kind == "c" else column
            density = np.hstack([weights, means * stretch, variances * stretch**2])
        W = None if self.W is None else self.W[order] * column
        return replace(self, A=self.A[:, order] / scales, W=W, density=density)

    def more_often_zero(self, share: float, noise: Array | None = None) -> Self:
        """The model of samples of which this share is new, and has every source at 0.

        Those may show the `noise` better than the fit did.
        """
        if self.density is None:
            return self
        weights, *shapes = np.hsplit(self.density, 3)
        weights = (1 - share) * weights + share * np.eye(1, weights.shape[1])
        noise = self.noise if noise is None or not self.noise.any() else noise
        return replace(self, density=np.hstack([weights, *shapes]), noise=noise)

    def arrays(self) -> dict[str, Array]:
        """The arrays that this fit has, by name."""
        return {name: array for name in self.ARRAYS if (array := getattr(self, name)) is not None}

    def describe(self) -> dict[str, Any]:
        """Everything but the arrays, ready for JSON."""
        names = list(self.channel_names) if self.channel_names else None
        described: dict[str, Any] = {"channel_names": names, "acquisition": dict(self.acquisition)}
        described |= {"is_nonnegative": self.is_nonnegative}
        described |= {"image_shape": self.image_shape and list(self.image_shape)}
        return described | {name: getattr(self, name) for name in self.SCALARS}

    @classmethod
    def assemble(cls, description: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        """The inverse of `describe` and `arrays`, for any format version."""
        stored: dict[str, Any] = {"W": None}
        stored |= {name: arrays[name] for name in cls.ARRAYS if name in arrays}
        return cls(**stored, **cls._described(description))

    @classmethod
    def _described(cls, description: Mapping[str, Any]) -> dict[str, Any]:
        names = description.get("channel_names")
        given = {name: description.get(name) for name in cls.SCALARS}
        components = (description.get("diagnostics") or {}).get("components", ())
        given["origins"] = tuple((c.get("origin"), c.get("origin_probability")) for c in components)
        given["acquisition"] = description.get("acquisition") or {}
        given["is_nonnegative"] = bool(description.get("is_nonnegative"))
        given["image_shape"] = tuple(description.get("image_shape") or ()) or None
        return given | {"channel_names": tuple(names) if names else None}

    def _applied(self, operation: str, X: ArrayLike, **keywords: Any) -> Any:
        given = self._unpack(X)
        breaks = given.options.get("breaks") or ()
        runs = list(self.in_blocks(operation, [given.matrix], breaks, **keywords))
        answer = np.hstack(runs) if len(runs) > 1 else runs[0]
        return (given.as_sources if operation == "encode" else given.as_channels)(answer)

    def _sources(self, centred: Array, chosen: slice | list[int]) -> Array:
        if self.W is None:
            return self._codes(centred, self.noise, sparse=True)[chosen]
        return np.asarray(self.W[chosen] @ centred)

    def _codes(self, centred: Array, levels: Array, sparse: bool) -> Array:
        if centred.dtype.kind == "c" and self.A.dtype.kind != "c":
            raise InputError("X is complex, but the fit is real. Give real samples.", "X")
        if self.frame is None:
            return self._decode(centred, levels, sparse)
        from minvol.prepare.time_frequency import decode_in_frames

        return decode_in_frames(
            lambda Z: self._decode(Z, levels, sparse), centred, levels, self.frame
        )

    def _decode(self, centred: Array, levels: Array, sparse: bool) -> Array:
        is_idle = self.density is None and not sparse and len(self.A) == self.A.shape[1]
        if self.W is not None and not levels.any() and not is_idle:
            Y = self.W @ centred
            rounding = _ROUNDING * np.abs(self.W) @ np.abs(centred)
            if self.density is not None:
                rounding += np.sqrt(np.hsplit(self.density, 3)[2][:, :1]) * _DEVIATIONS
            return np.asarray(np.where(np.abs(Y) > rounding, Y, 0) if sparse else Y)
        if self.density is None:
            raise InputError(
                "This fit was saved by minvol 0.1, without its sources' laws, so it cannot allow "
                "for noise. Factorize X again.",
                "noise",
            )
        if (key := levels.tobytes()) not in (kept := self._encoders):
            from minvol.inference.encoder import Encoder  # a client loads Numba only for this

            kept.clear()
            kept[key] = Encoder(self.A, self.density, levels, self.gains)
        return kept[key].sources(centred, sparse)

    @cached_property
    def _encoders(self) -> dict[bytes, "Encoder"]:
        """That of the latest noise, since a long X comes in many blocks."""
        return {}

    def _noise_levels(self, noise: ArrayLike | None) -> Array:
        with suppress(ValueError, TypeError):
            given = np.asarray(self.noise if noise is None else noise, float)
            if np.all((given >= 0) & np.isfinite(given)):
                return np.broadcast_to(given, len(self.A))
        raise InputError(
            f"noise must be a standard deviation of 0 or more, or {len(self.A)} of them: one for "
            "each channel.",
            "noise",
        )

    def _unpack(self, X: ArrayLike) -> Unpacked:
        axis, shape = self.channel_axis, tuple(getattr(X, "shape", ()))
        if (axis is not None or self.is_nonnegative) and shape.count(len(self.A)) == 1:
            axis = shape.index(len(self.A))
        given = unpack(X, self.channel_names, 1 if axis is None else axis)
        self.check_acquisition(given.acquisition)
        samples, channels = as_matrix(given.matrix), len(self.b)
        if len(samples) != channels:
            hint = " It looks transposed: samples are columns." if channels in samples.shape else ""
            raise InputError(
                f"X has {len(samples)} channels, but the fit has {channels}.{hint}", "X"
            )
        return given
