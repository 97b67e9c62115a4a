"""Numbers in a table that are no signal: time, keys, and the wavelengths that head a spectrum."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from minvol import InputError

X = np.random.default_rng(0).standard_normal((12, 40))
IRREGULAR = np.random.default_rng(1).exponential(size=40).cumsum() ** 2


def bare(matrix):
    return pd.DataFrame(matrix).to_csv(header=False, index=False)


@pytest.mark.parametrize(
    "times",
    [
        np.arange(300),
        np.round(np.arange(300) / 256, 3),
        np.round(np.arange(300) / 44_100, 4),
        1.7e9 + np.arange(300) / 100 + np.random.default_rng(0).uniform(0, 0.002, 300),
        -np.arange(300.0),
        np.tile(np.round(np.arange(50) / 256, 3), 6),
        np.r_[0:100, 900:1100] / 256,
    ],
)
def test_a_ramp_is_left_out_unless_exclude_is_none(parse, times):
    signals = np.random.default_rng(1).standard_normal((2, 300)).cumsum(axis=1)
    text = pd.DataFrame({"a": signals[0], "x": times, "b": signals[1]}).to_csv(index=False)
    assert "channel 1 ('x'): an even ramp" in parse(text, layout="rows").source.notes[0]
    for exclude in (None, "x", "1"):
        reading = parse(text, layout="rows", exclude=exclude)
        assert_array_equal(reading.matrix(), signals)
        assert reading.source.channel_names == ("a", "b")
    assert parse(text, layout="rows", exclude="none").source.shape == (3, 300)


@pytest.mark.parametrize("name", ["Unnamed: 0", "Time (s)", "epoch", "ID", "condition", "Class"])
def test_a_key_is_known_by_its_name_when_the_rows_are_shuffled(parse, name):
    frame = pd.DataFrame(X.T).add_prefix("ch")
    frame.insert(0, name, np.random.default_rng(0).permutation(40))
    assert_array_equal(parse(frame.to_csv(index=False), layout="rows").matrix(), X)
    assert_array_equal(parse(frame.to_csv(index=False), layout="rows", exclude=name).matrix(), X)


def test_irregular_times_in_the_first_channel(parse):
    text = bare(np.vstack([IRREGULAR, X]))
    assert "channel 0: it runs one way" in parse(text).source.notes[0]
    assert_array_equal(parse(text).matrix(), X)


@pytest.mark.parametrize(
    "axis", [np.linspace(4000.5, 400.5, 12), np.geomspace(0.5, 90.5, 12)], ids=["falling", "uneven"]
)
@pytest.mark.parametrize(("layout", "option"), [("rows", "header"), ("columns", "row_labels")])
def test_an_axis_in_the_first_samples_place(parse, axis, layout, option):
    table = np.column_stack([axis, X])
    text = bare(table.T if layout == "rows" else table)
    with pytest.raises(InputError, match=f"{option}=true"):
        parse(text, layout=layout)
    assert_array_equal(parse(text, layout=layout, **{option: True}).matrix(), X)


@pytest.mark.parametrize(
    ("corner", "index", "options"),
    [("id", [f"s{i}" for i in range(40)], {}), ("seconds", np.arange(40) / 4, {"exclude": "0"})],
)
def test_a_few_wavelengths_after_a_word(parse, corner, index, options):
    text = pd.DataFrame(X[:3].T, pd.Index(index, name=corner), [400.5, 412.5, 450.5]).to_csv()
    with pytest.raises(InputError, match="header=true"):
        parse(text, layout="rows", **options)
    assert_array_equal(parse(text, layout="rows", header=True, **options).matrix(), X[:3])


@pytest.mark.parametrize(
    "signals",
    [
        X + 1000 * np.arange(12)[:, None],
        (X**4).cumsum(axis=1),
        np.sin(np.outer([1.3, 0.7, 2.1], np.arange(2000) / 100) + X[:3, :1]),
    ],
    ids=["even offsets", "all cumulative", "slow waves"],
)
def test_orderly_signals_are_not_suspected(parse, signals):
    assert_array_equal(parse(bare(signals)).matrix(), signals)
    assert_array_equal(parse(bare(signals.T), layout="rows").matrix(), signals)


def test_a_second_header_of_numbers_is_not_taken_for_a_sample(parse):
    table = np.column_stack([[450, 520, 410], X[:3]])
    by_rows = "a,b,c\n450,520,410\n" + bare(X[:3].T)
    by_columns = pd.DataFrame(X[:3], [["a", "b", "c"], [450, 520, 410]]).to_csv(header=False)
    for text, layout, option in (by_rows, "rows", "header"), (by_columns, "columns", "row_labels"):
        with pytest.raises(InputError, match=f"450, 520, 410.*more labels.*{option}=true"):
            parse(text, layout=layout)
        assert_array_equal(parse(text, layout=layout, **{option: True}).matrix(), table)


@pytest.mark.parametrize(
    "write",
    [
        lambda frame: frame.rename_axis("Unnamed: 0").reset_index().to_csv(),
        lambda frame: frame.reset_index().to_csv(index=False),
        lambda frame: frame.add_prefix("s").rename_axis("wavelength").to_csv(),
        lambda frame: frame.to_json(orient="table", double_precision=15),
        lambda frame: frame.rename_axis("probe").to_json(orient="table", double_precision=15),
        lambda frame: frame.reset_index().to_json(orient="records", double_precision=15),
    ],
)
def test_a_column_of_keys_is_no_sample(parse, write):
    assert_allclose(parse(write(pd.DataFrame(X[:2], [7, 3]))).matrix(), X[:2], atol=1e-14)


def test_samples_may_be_called_as_summaries_can_be(parse):
    text = pd.DataFrame(X[:3, :4].T, ["Ann", "Min", "Max", "SD"]).to_csv()
    assert_array_equal(parse(text, layout="rows").matrix(), X[:3, :4])


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_a_total_without_a_label_is_no_sample(parse, layout):
    def text(matrix):
        return bare(matrix.T if layout == "rows" else matrix)

    with pytest.raises(InputError, match="sum of the others"):
        parse(text(np.column_stack([X, X.sum(axis=1)]).round(7)), layout=layout)
    centred = X - X.mean(axis=1, keepdims=True)
    assert_array_equal(parse(text(centred), layout=layout).matrix(), centred)
    steps = np.tile([[1.0, -1], [2, -2]], 6)[:, [*range(12), 0, 0]]
    assert_array_equal(parse(text(steps), layout=layout).matrix(), steps)
