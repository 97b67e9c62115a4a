"""The rows for recordings and genes. Each takes a tool and the data, and gives named figures."""

from functools import cached_property

import numpy as np
from scipy import signal
from scipy.optimize import linear_sum_assignment

from benchmarks.recordings import highpass, random_mixing, speech_sources
from benchmarks.tools import Tool, picard
from minvol import recovery_error
from tests.support.scores import separation_db

ALIKE = 0.9  # a correlation between two sources


class Data:
    """The files of a folder. With `raw`, the tools get the EEG unfiltered, on offsets and drift."""

    def __init__(self, folder, seed=0, cache=None, raw=False):
        self.folder, self.seed, self.raw = folder, seed, raw
        self._picard = Tool("Picard", picard, cache)

    @cached_property
    def runs(self):
        import mne

        paths = (self.folder / f"eeg_S001R{number:02}.edf" for number in (3, 4))
        return [mne.io.read_raw_edf(path, verbose="error").get_data() for path in paths]

    @cached_property
    def oset(self):
        """The 22 channels of EEG, and the 3 of EOG."""
        X = np.load(self.folder / "eeg_oset.npz")["X"].astype(float)
        return X[:22], X[22:25]

    def given(self, X, rate):
        """The EEG as a tool gets it."""
        if not self.raw:
            return highpass(X, rate)
        rng, size = np.random.default_rng(self.seed), highpass(X, rate).std()
        walk = np.cumsum(rng.standard_normal(X.shape), axis=1) / np.sqrt(X.shape[1])
        return X + size * (signal.lfilter([0.01], [1, -0.99], 5 * walk) + 300 * walk[:, -1:])

    @cached_property
    def planted(self):
        """Six times: a host, its rate, and what six of the other host's sources add to it."""
        hosts = (self.runs[0], 160), (self.oset[0], 250)
        rng, cases = np.random.default_rng(self.seed), []
        for (host, rate), other in zip(hosts, hosts[::-1], strict=True):
            donor = highpass(*other)
            sources = self._picard(donor, 20).W @ donor
            root = np.linalg.cholesky(np.cov(highpass(host, rate)))
            for _ in range(3):
                chosen = sources[rng.choice(20, 6, replace=False)]
                rolled = [np.roll(row, rng.integers(len(row))) for row in chosen]
                S = standardised(np.array([np.resize(row, host.shape[1]) for row in rolled]))
                maps = rng.standard_normal((len(host), 6))
                maps *= np.sqrt(rng.uniform(2, 10, 6)) / np.linalg.norm(maps, axis=0)
                cases.append((host, rate, S, root @ maps @ S))
        return cases


def standardised(Y):
    Y = Y - Y.mean(axis=1, keepdims=True)
    return Y / Y.std(axis=1, keepdims=True)


def correlations(Y, Z):
    return np.abs(standardised(Y) @ standardised(Z).conj().T) / Y.shape[1]


def paired(Y, Z):
    """The correlations of the rows of Y with those of Z, one to one."""
    table = correlations(Y, Z)
    return table[linear_sum_assignment(table, maximize=True)]


def most_alike(Y):
    return np.triu(correlations(Y, Y), 1).max()


def planted(tool, data):
    """Real sources of one person are added to the EEG of another, with random maps."""
    found = []
    for host, rate, S, added in data.planted:
        X = highpass(host, rate) + added
        best = np.linalg.lstsq(X.T, S.T)[0].T @ X  # that any unmixing can give
        found += list(paired(best, tool(data.given(host, rate) + added, None, rate).W @ X))
    power = np.square(found)
    return {
        "Planted sources found, of 36": f"{np.sum(power > ALIKE**2)}",
        "Their median, dB": f"{np.median(10 * np.log10(power / (1 - power))):.1f}",
    }


def runs(tool, data):
    """The second run's channels are turned first, or staying at the channels would score well."""
    third, fourth = (highpass(X, 160) for X in data.runs)
    turn = np.linalg.qr(np.random.default_rng(data.seed).standard_normal((64, 64)))[0]
    first = tool(data.given(data.runs[0], 160), None, 160)
    second = tool(turn @ data.given(data.runs[1], 160), None, 160)
    shared = np.sum(paired(first.W @ third, second.W @ turn @ third) > ALIKE)
    left = (
        blink_left(first.A, first.W, third),
        blink_left(turn.T @ second.A, second.W @ turn, fourth),
    )
    return {
        "Components that two runs share, of 64": f"{shared}",
        "Blink left, runs 3 and 4": "{:.2f}, {:.2f}".format(*left),
    }


def blink_left(A, W, X, fp1=21):
    """The share of the average blink that remains once the best single component is removed."""
    peaks = signal.find_peaks(X[fp1], 200e-6, distance=64)[0]
    blink = np.mean([X[:, t - 50 : t + 50] for t in peaks if 50 <= t <= X.shape[1] - 50], axis=0)
    blink -= blink.mean(axis=1, keepdims=True)
    left = [np.linalg.norm(blink - np.outer(a, w @ blink)) for a, w in zip(A.T, W, strict=True)]
    return min(left) / np.linalg.norm(blink)


def eog(tool, data):
    eeg, eyes = data.oset
    sources = tool(data.given(eeg, 250), None, 250).W @ highpass(eeg, 250)
    return {
        "Correlation with the EOG": f"{correlations(sources, highpass(eyes, 250)).max():.2f}",
        "Two of its sources correlate at": f"{most_alike(sources):.2f}",
    }


def foetal(tool, data):
    scores = []
    for name in ("r01", "r10"):
        file = np.load(data.folder / f"foetal_ecg_{name}.npz")
        X = highpass(file["X"].astype(float), 250, 3)
        sources = tool(X, None, 250).W @ X
        scores.append(max(beats_f1(row, file["beats"]) for row in (*sources, *-sources)))
    X = highpass(np.loadtxt(data.folder / "foetal_ecg_daisy.dat").T[1:], 250)
    return {
        "Foetal beats, F1 on r01 and r10": "{:.2f}, {:.2f}".format(*scores),
        "Two sources of DaISy correlate at": f"{most_alike(tool(X, None, 250).W @ X):.2f}",
    }


def beats_f1(source, beats):
    peaks = signal.find_peaks(source, distance=75)[0]
    peaks = peaks[source[peaks] > 0.4 * np.median(source[peaks])]
    hits = np.sum(np.abs(peaks[:, None] - beats).min(axis=0) <= 12)
    return 2 * hits / (len(peaks) + len(beats))


def regulons(tool, data):
    file = np.load(data.folder / "genes_staph.npz")
    X, members = file["X"].astype(float), file["regulons"].astype(bool)
    sources = standardised(tool(X, 40).W @ X)
    top = np.argsort(np.vstack([sources, -sources]), axis=1)[:, :200]
    hits, sizes = np.cumsum(members[:, top], axis=2), members.sum(axis=1)[:, None, None]
    best = (2 * hits / (sizes + np.arange(1, 201))).max(axis=(1, 2))
    return {"Regulons found, and mean F1": f"{np.sum(best > 0.5)}, {best.mean():.3f}"}


def voices(tool, data):
    """Three mixtures of five voices, without noise and with it."""
    S, rng = speech_sources(data.folder, "time"), np.random.default_rng(data.seed)
    clean, noisy = [], []
    for A in (random_mixing(S, 3 * data.seed + trial) for trial in range(3)):
        X = A @ S
        clean.append(separation_db(tool(X).W, A, S))
        noise = X.std() * 10 ** (-30 / 20) * rng.standard_normal(X.shape)
        noisy.append(recovery_error(A, tool(X + noise).A))
    return {
        "Five voices, dB": f"{np.mean(clean):.1f}",
        "Their error at 30 dB of noise": ", ".join(f"{error:.2g}" for error in noisy),
    }


ROWS = (planted, runs, eog, foetal, regulons, voices)
