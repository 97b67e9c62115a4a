"""To and from MNE's objects. This module imports MNE, so it is itself imported only when needed."""

from collections.abc import Sequence
from typing import Any

import mne
import numpy as np
from mne.preprocessing import ICA

from minvol.arrays import Array
from minvol.containers.kinds import REFERENCES, kinds_of, signal_channels
from minvol.containers.marks import marked
from minvol.containers.sensors import Sensors
from minvol.containers.unpacked import Unpacked, from_trials, list_names, match_channels
from minvol.errors import InputError

_QUIET = "error"
_MEG = {"mag", "grad"}


def unpack_recording(recording: Any, wanted: Sequence[str] | None) -> Unpacked:
    """The good data channels of a Raw, an Epochs or an Evoked, or else the channels `wanted`."""
    info, is_raw = recording.info, isinstance(recording, mne.io.BaseRaw)
    picks = data_channels(info) if wanted is None else match_channels(info.ch_names, wanted)
    names = tuple(info.ch_names[pick] for pick in picks)
    with mne.use_log_level(_QUIET):
        data = recording.get_data(picks)
    samples = Unpacked(data) if data.ndim == 2 else from_trials(data)
    implied = samples.options
    if is_raw:
        marks = {name: list(found) or None for name, found in marks_of(recording).items()}
        implied = {"ignore": marks["bad_ranges"], "breaks": marks["breaks"]}
    others = [name for name in info.ch_names if name not in names]
    note = f"Left out as bad or as no data channel: {list_names(others)}."

    def as_channels(values: Array) -> Any:
        with mne.use_log_level(_QUIET):
            changed, new = recording.copy(), samples.as_channels(values)
            if not changed.preload:
                changed.load_data()
            # MNE sorts the picks that it hands over.
            new = np.take(new, np.argsort(picks), axis=-2)
            return changed.apply_function(lambda _: new, sorted(picks), channel_wise=False)

    def as_sources(values: Array) -> Any:
        with mne.use_log_level(_QUIET):
            return _sources_like(recording, samples.as_sources(values))

    return Unpacked(
        samples.matrix,
        names,
        {"rate": float(info["sfreq"])} | implied,
        None if np.isnan(places := sensor_positions(info)[picks]).all() else places,
        (note,) if others else (),
        as_channels,
        as_sources,
        lambda: _sensors(recording, picks),
        acquisition=acquisition(info) if set(info.get_channel_types(picks)) & _MEG else {},
    )


def _sensors(recording: Any, picks: list[int]) -> Sensors:
    info = recording.info
    kinds = np.array(kinds_of(info.ch_names, types=info.get_channel_types()))
    is_reference = np.isin(kinds, REFERENCES) & ~np.isin(info.ch_names, info["bads"])
    beside, references = np.setdiff1d(np.flatnonzero(is_reference), picks), None
    if len(beside):
        with mne.use_log_level(_QUIET):
            data = recording.get_data(beside)
        references = data if data.ndim == 2 else np.hstack(data)
    places = sensor_positions(info)[picks]
    return Sensors(kinds[picks].tolist(), places, references, kinds[beside].tolist())


def acquisition(info: Any) -> dict[str, str]:
    """The settings that change what MEG sensors see of a source. Empty without such sensors."""
    if not set(info.get_channel_types()) & _MEG:
        return {}
    return {
        "CTF compensation grade": str(info.compensation_grade or 0),
        "MaxShield": "on" if info.get("maxshield") else "off",
    }


def sensor_positions(info: Any) -> Array:
    """(channels, 3): metres in the head's frame, and NaN where a channel has no place."""
    positions = np.array([channel["loc"][:3] for channel in info["chs"]], float)
    positions[~positions.any(axis=1)] = np.nan
    if info["dev_head_t"] is not None:
        on_device = mne.pick_types(info, meg=True, ref_meg=True, exclude=())
        positions[on_device] = mne.transforms.apply_trans(info["dev_head_t"], positions[on_device])
    return positions


def as_ica(A: Array, W: Array, b: Array, names: Sequence[str] | None, info: Any) -> ICA:
    """An ICA whose maps are the atoms A, (d, k), and whose sources are W (X - b).

    MNE splits the channels into the atoms' span and the rest at right angles, but W need not: it
    weighs channels by their noise. The ICA's pre-whitener, a full matrix here, makes up the
    difference. It leaves the span alone, and shears the rest until it is at right angles.
    """
    if not isinstance(info, mne.Info):
        raise InputError("to_mne takes the recording's Info, such as raw.info.", "info")
    (d, k), found = A.shape, info.ch_names
    if names is not None:
        picks = match_channels(found, names)
    elif len(picks := list(range(d)) if len(found) == d else data_channels(info)) != d:
        raise InputError(f"info has {len(picks)} data channels, but the fit has {d}.", "info")
    order = np.argsort(picks)
    A, W, b, info = A[order], W[:, order], b[order], mne.pick_info(info, sorted(picks))

    # As in MNE, each type of channel has one scale, so that teslas and volts can share a matrix.
    types, scales = np.array(info.get_channel_types()), np.ones(d)
    for kind in set(types):
        scales[types == kind] = np.sqrt(np.square(A[types == kind]).sum(axis=1).mean()) or 1
    A, W = A / scales[:, None], W * scales
    basis, triangle = np.linalg.qr(A, mode="complete")
    shear = A @ W + basis[:, k:] @ basis[:, k:].T

    ica = ICA(k, method="imported_eeglab", max_iter=1)  # the one name for a fit made elsewhere
    ica.method, ica.current_fit, ica.info, ica.ch_names = "minvol", "raw", info, info.ch_names
    ica.noise_cov = mne.Covariance(np.diag(scales**2), info.ch_names, [], [], 1, verbose=_QUIET)
    ica.pre_whitener_ = shear / scales
    ica.pca_mean_, ica.pca_components_ = ica.pre_whitener_ @ b, basis.T
    ica.pca_explained_variance_ = np.square(triangle).sum(axis=1)
    ica.mixing_matrix_, ica.unmixing_matrix_ = triangle[:k], np.linalg.inv(triangle[:k])
    ica.n_components_, ica.n_iter_, ica.reject_ = k, 0, None
    ica._update_ica_names()  # MNE has no public way to name the components
    return ica


def data_channels(info: Any) -> list[int]:
    """The good channels of the signal that the recording is about."""
    kinds = kinds_of(info.ch_names, types=info.get_channel_types())
    bad = {i for i, name in enumerate(info.ch_names) if name in info["bads"]}
    if picks := signal_channels(kinds, bad):
        return picks
    raise InputError("The recording has no good data channels. Set their types first.", "X")


def marks_of(raw: Any) -> dict[str, Any]:
    """The `breaks` and `bad_ranges` that its annotations give."""
    marks, rate = raw.annotations, raw.info["sfreq"]
    starts = (marks.onset - raw.first_time) * rate
    events = zip(marks.description, starts, starts + marks.duration * rate, strict=True)
    return marked(events, int(raw.n_times))


def _sources_like(recording: Any, sources: Array) -> Any:
    names = [f"source {j}" for j in range(sources.shape[-2])]
    info = mne.create_info(names, recording.info["sfreq"], "misc")
    info.set_meas_date(recording.info["meas_date"])
    if isinstance(recording, mne.Evoked):
        return mne.EvokedArray(sources, info, recording.tmin, recording.comment, recording.nave)
    if not isinstance(recording, mne.io.BaseRaw):
        kept = ("events", "tmin", "event_id", "metadata", "selection", "drop_log")
        given = {name: getattr(recording, name) for name in kept}
        return mne.EpochsArray(sources, info, on_missing="ignore", **given)
    marks = recording.annotations.copy()
    marks.ch_names = [()] * len(marks)  # those channels are gone
    if marks.orig_time is None:
        marks.onset -= recording.first_time  # which setting them adds again
    return mne.io.RawArray(sources, info, recording.first_samp).set_annotations(marks)
