"""EEG whose clean signal is known: dipoles in a head of four shells, and the usual artefacts."""

import mne
import numpy as np
from scipy.signal import butter, sosfilt

RATE, SECONDS = 250, 120
CAPS = ("biosemi32", "biosemi64")
_BACKGROUND = 200  # dipoles, which are more than any cap can tell apart
_RADIUS = 0.095


def simulate(seed):
    """The recording and its clean signal, as Raws. Amplitudes and places differ by seed."""
    rng, time = np.random.default_rng(seed), np.arange(RATE * SECONDS) / RATE
    montage = mne.channels.make_standard_montage(CAPS[seed % len(CAPS)])
    info = mne.create_info(montage.ch_names, RATE, "eeg").set_montage(montage)
    head = mne.make_sphere_model("auto", "auto", info)
    places = np.array([channel["loc"][:3] for channel in info["chs"]]) - head["r0"]

    def band(low, high, order=2):
        sections = butter(order, (low, high), "bandpass", fs=RATE, output="sos")
        signal = sosfilt(sections, rng.standard_normal(len(time)))
        return signal / signal.std()

    def pink(count):
        hz = np.fft.rfftfreq(len(time), 1 / RATE)
        terms = np.fft.rfft(rng.standard_normal((count, len(time)))) / (0.5 + hz) ** 0.8
        return (signals := np.fft.irfft(terms)) / signals.std()

    def pulses(gaps, width, shift=0):
        return sum(np.exp(-(((time - at - shift) / width) ** 2)) for at in np.cumsum(gaps))

    def outside(place, direction):
        """A dipole that is not in the brain, in a uniform medium, with a peak of 1."""
        away = places - _RADIUS * np.array(place)
        field = away @ direction / np.linalg.norm(away, axis=1) ** 3
        return (field / np.abs(field).max())[:, None]

    # Two of alpha, two of the motor rhythm and one of theta, and then the background.
    rhythms = [(8, 12, 14), (8, 12, 10), (9, 22, 7), (9, 22, 7), (4, 7, 6)]
    where = rng.normal([(-2, -5, 2), (2, -5, 2), (-4, 0, 4), (4, 0, 4), (0, 3, 4)], 0.3)
    spread = rng.standard_normal((_BACKGROUND, 3))
    spread[:, 2] = np.abs(spread[:, 2])
    spread *= rng.uniform(4, 7, (_BACKGROUND, 1)) / np.linalg.norm(spread, axis=1, keepdims=True)
    where = np.vstack([where, spread]) / 100
    facing = where / np.linalg.norm(where, axis=1, keepdims=True) + rng.normal(0, 0.4, where.shape)
    maps = _gains(info, head, where, facing)
    brain = 4 / np.sqrt(_BACKGROUND) * 6 * maps[:, 5:] @ pink(_BACKGROUND)
    for atom, (low, high, size) in zip(maps.T, rhythms, strict=False):
        bursts = band(low, high) * np.exp(0.6 * band(0.1, 1))
        brain += size * np.outer(atom, bursts / bursts.std() + 0.5 * pink(1)[0])
    clean = brain + rng.normal(0, 0.7, brain.shape)

    eyes = [(side * 0.33, 0.75, -0.35) for side in (-1, 1)]
    up, across = (sum(outside(eye, way) for eye in eyes) for way in ((0, 0.5, 1), (1, 0, 0)))
    blinks = pulses(rng.uniform(1, 7, SECONDS), 0.09)
    gaze = rng.standard_normal(SECONDS)[
        np.searchsorted(rng.uniform(0.5, 3, SECONDS).cumsum(), time)
    ]
    gaze = np.convolve(gaze, np.hanning(15) / 7, "same")
    beats = rng.uniform(0.8, 1, 2 * SECONDS)
    heart = (
        pulses(beats, 0.012) - 0.3 * pulses(beats, 0.012, 0.03) + 0.2 * pulses(beats, 0.05, 0.25)
    )
    hum = np.sin(2 * np.pi * rng.choice([50, 60]) * time) * (1 + 0.2 * band(0.05, 0.3))
    parts = [
        150 * up / up.max() * blinks,
        25 * across / np.abs(across).max() * gaze,
        20 * outside((-0.5, 0.3, -3), (1, -0.3, 0.5)) * heart,
        4 * rng.uniform(0, 1, (len(places), 1)) * hum,
    ]
    for side in (-1, 1):
        tension = np.exp(band(0.05, 0.5))
        place = (side * 0.85, rng.uniform(-0.3, 0.3), -0.1)
        parts.append(12 * outside(place, (side, 0, 1)) * band(20, 110) * tension / tension.std())
    loose = np.eye(len(places))[:, [rng.integers(len(places))]]
    parts.append(10 * loose * pink(1) * np.exp(0.5 * band(0.02, 0.2)))
    dirty = clean + sum(rng.uniform(0.5, 1.5) * part for part in parts)
    return tuple(mne.io.RawArray(1e-6 * each, info) for each in (dirty, clean))


def _gains(info, head, where, facing):
    """Channels x dipoles, each with a peak of 1."""
    facing = facing / np.linalg.norm(facing, axis=1, keepdims=True)
    space = mne.setup_volume_source_space(pos={"rr": where + head["r0"], "nn": facing})
    forward = mne.make_forward_solution(info, None, space, head, meg=False)
    gains = np.einsum("cdx,dx->cd", forward["sol"]["data"].reshape(-1, len(where), 3), facing)
    return gains / np.abs(gains).max(axis=0)
