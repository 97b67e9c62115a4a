"""The samples needed to recover A, against k ln k, at p = 0.3.

    python -m benchmarks.sweep_samples -o docs/images/samples-needed.png [--cache FILE]

Bisection on n finds where half, and nine tenths, of the trials are recovered. Each count is noisy,
so the figures come from a logistic curve in log n through all the cells that were tried.
"""

import argparse
import json
import math
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from minvol.sweeps import Cell, sweep
from minvol_plots import style

P, TRIALS, STEPS = 0.3, 20, 5
KS = (5, 10, 20, 40, 80)
BRACKET = (0.5, 16)  # of n / (k ln k)
METHODS = {"ladmm": (style.BLUE, "o"), "auto": (style.VERMILION, "s")}


class Cells:
    """Runs each cell once. With a file, an interrupted run goes on from where it was."""

    def __init__(self, file: Path | None) -> None:
        self.file = file
        self.known = json.loads(file.read_text()) if file and file.exists() else {}

    def at(self, method: str, k: int, n: int) -> Cell:
        key = f"{method} {k} {n}"
        if key not in self.known:
            [cell] = sweep(k=k, n=n, p=P, trials=TRIALS, options={"method": method}).cells
            self.known[key] = cell.model_dump(mode="json")
            if self.file:
                self.file.write_text(json.dumps(self.known))
        return Cell.model_validate(self.known[key])


def bisect(cells: Cells, method: str, k: int) -> list[Cell]:
    tried = {}
    for rate in (0.5, 0.9):
        low, high = (bound * k * math.log(k) for bound in BRACKET)
        for _ in range(STEPS):
            n = max(round(math.sqrt(low * high)), k + 1)
            tried[n] = cells.at(method, k, n)
            low, high = (low, n) if tried[n].rate >= rate else (n, high)
    return list(tried.values())


def needed(cells: list[Cell], rate: float) -> tuple[float, float]:
    """The n at which the fitted curve reaches `rate`, and the factor of its 95% interval."""
    log_n = np.log([cell.n for cell in cells])
    design = np.column_stack([np.ones(len(cells)), log_n - log_n.mean()])
    recovered = np.array([cell.recovered for cell in cells])

    def deviance(line: np.ndarray) -> float:
        return float(TRIALS * np.logaddexp(0, design @ line).sum() - recovered @ design @ line)

    line = minimize(deviance, [0, 5]).x
    fitted = expit(design @ line)
    covariance = np.linalg.inv(design.T * (TRIALS * fitted * (1 - fitted)) @ design)
    crossing = (logit(rate) - line[0]) / line[1]
    gradient = np.array([1, crossing]) / line[1]
    spread = 1.96 * math.sqrt(gradient @ covariance @ gradient)
    return math.exp(log_n.mean() + crossing), math.exp(spread)


def draw(found: dict[tuple[str, float], np.ndarray]) -> bytes:
    scale = np.array(KS) * np.log(KS)
    with style.house_style():
        figure = style.new_figure(f"Samples needed to recover A, at p = {P}", height=4.2)
        plain, relative = figure.subplots(1, 2)
        for (method, rate), rows in found.items():
            (colour, marker), (n, factor) = METHODS[method], rows.T
            look = {"color": colour, "marker": marker, "label": f"{method}, {rate:.0%} of trials"}
            look |= {"linestyle": "--", "markerfacecolor": "white"} if rate == 0.5 else {}
            error = np.array([n - n / factor, n * factor - n])
            plain.errorbar(scale, n, error, **look)
            relative.errorbar(KS, n / scale, error / scale, **look)
        plain.set(xlabel="k ln k", ylabel="samples, n", xlim=0, ylim=0)
        relative.set(xlabel="components, k", ylabel="n / (k ln k)", xscale="log", ylim=0)
        relative.set_xticks(KS, map(str, KS))
        relative.minorticks_off()
        for panel in (plain, relative):
            panel.grid()
        figure.legend(*plain.get_legend_handles_labels(), loc="outside lower center", ncols=4)
        return style.to_bytes(figure, "png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path)
    parser.add_argument("--cache", type=Path)
    arguments = parser.parse_args()
    cells = Cells(arguments.cache)
    found = {
        (method, rate): np.array([needed(bisect(cells, method, k), rate) for k in KS])
        for method in METHODS
        for rate in (0.5, 0.9)
    }
    print("| k | k ln k | " + " | ".join(f"{method}, {rate:.0%}" for method, rate in found) + " |")
    print("|" + "---|" * (len(found) + 2))
    for at, k in enumerate(KS):
        scale, needs = k * math.log(k), [rows[at, 0] for rows in found.values()]
        print(f"| {k} | {scale:.0f} |" + "".join(f" {n:,.0f} ({n / scale:.1f}) |" for n in needs))
    if arguments.output:
        arguments.output.write_bytes(draw(found))


if __name__ == "__main__":
    main()
