"""The rows for spectra: mean degrees from the true atoms, with the rank given."""

import numpy as np

from tests.support.spectra import bands, degrees, peaks, shares, with_noise


def samson(tool, data):
    file = np.load(data.folder / "samson.npz")
    answer = tool(file["X"], 3)
    return {
        "Samson, degrees": f"{degrees(file['A'], answer.A):.2f}",
        "Its seconds": f"{answer.seconds:.2f}",
    }


def raman(tool, data):
    file = np.load(data.folder / "raman_carbs.npz")
    return {"Raman, degrees": f"{degrees(file['A'], tool(file['X'], 3).A):.2f}"}


def minerals(tool, data):
    A, rng = np.load(data.folder / "minerals.npy")[:, :4], np.random.default_rng(data.seed)
    X = with_noise(A @ shares(4, 6000, rng, largest=0.75), 45, rng)
    return {"Four minerals, no pure pixel, degrees": f"{degrees(A, tool(X, 4).A):.2f}"}


def chromatograms(tool, data):
    """Twelve of 100 wavelengths x 200 times at 40 dB, with peaks 1.5 or 2 deviations apart."""
    rng, errors = np.random.default_rng(data.seed), []
    for k, apart in [(k, apart) for k in (3, 4, 5) for apart in (1.5, 2)] * 2:
        A = bands(100, k, rng, baseline=0.05)
        errors.append(degrees(A, tool(with_noise(A @ peaks(k, 200, rng, apart), 40, rng), k).A))
    return {"Overlapping peaks, degrees": f"{np.mean(errors):.2f}"}


ROWS = (samson, raman, minerals, chromatograms)
