"""How long a 100 MB text takes to read, beside numpy.loadtxt on the same numbers saved plainly.

python -m benchmarks.formats [MEGABYTES]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from minvol_formats import FileOptions, read

# Name: channels, layout, number format, and whether complex.
PLAIN = {
    "samples as columns, 17 digits": (20, "columns", "%.17g", False),
    "samples as rows, 6 digits": (20, "rows", "%.6g", False),
    "3 channels of integers": (3, "rows", "%d", False),
    "complex": (20, "columns", "%.9g%+.9gj", True),
}


def plain_text(megabytes, channels, layout, spelling, is_complex):
    """A random stretch of samples, repeated up to the size."""
    values = 1000 * np.random.default_rng(0).standard_normal((channels, 2000, 1 + is_complex))
    cells = [[spelling % tuple(value) for value in row] for row in values.tolist()]
    repeats = max(1, round(megabytes * 1e6 / sum(len(c) + 1 for row in cells for c in row)))
    if layout == "columns":
        return "".join(",".join(row * repeats) + "\n" for row in cells)
    return "".join(",".join(sample) + "\n" for sample in zip(*cells, strict=True)) * repeats


def labelled(text, corner=""):
    lines = text.splitlines()
    header = ",".join([corner, *(f"c{j}" for j in range(lines[0].count(",") + 1))])
    return header + "\n" + "".join(f'"r{i}",{line}\n' for i, line in enumerate(lines))


def with_gaps(text):
    lines = text.splitlines(keepends=True)
    lines[5::100] = ["," + line.partition(",")[2] for line in lines[5::100]]
    return "".join(lines)


RESAVED = {
    "samples as columns, 17 digits": {"header and row labels": labelled},
    "samples as rows, 6 digits": {
        "header and row labels": labelled,
        "semicolons, decimal commas, CRLF": lambda text: (
            text.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
        ),
        "1% of samples with an empty cell": with_gaps,
        "a column of remarks": lambda text: text.replace("\n", ",ok\n"),
    },
    "complex": {"as MATLAB spells it": lambda text: text.replace("j", "i")},
}


def seconds(function, *arguments, **keywords):
    start = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - start


def ours(path, layout):
    return read(path, FileOptions, {"layout": layout, "missing": "drop"}).matrix()


def main(megabytes=100.0):
    print("| Text | loadtxt | minvol | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        plain, path = Path(folder, "plain.csv"), Path(folder, "X.csv")
        for name, (channels, layout, spelling, is_complex) in PLAIN.items():
            text = plain_text(megabytes, channels, layout, spelling, is_complex)
            plain.write_text(text)
            dtype = complex if is_complex else float
            variants = {f"... {how}": change for how, change in RESAVED.get(name, {}).items()}
            for title, change in {name: str, **variants}.items():
                path.write_text(change(text), newline="")
                turns = [
                    (seconds(np.loadtxt, plain, dtype, delimiter=","), seconds(ours, path, layout))
                    for _ in range(3)
                ]
                peer, taken = np.min(turns, axis=0)
                print(f"| {title} | {peer:.2f} s | {taken:.2f} s | {taken / peer:.1f} |")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
