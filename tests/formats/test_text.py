"""Delimited text, saved in the ways that people, programs and spreadsheets save it."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from minvol import InputError
from minvol_formats import FactorizeOptions
from minvol_formats.filetypes.text import lines

NAMES = ("Fp1", "Fp2", "Cz")
X = np.array(
    [
        [1.25, 0.5, -7.5, 2.5, 9.125, 0.0],
        [-2.5, 3.75, 0.001, -0.25, 1.5, 6.5],
        [1234.5, -20.125, 15000.25, 3.5, -4.75, 2.25],
    ]
)
FRAME = pd.DataFrame(X.T, columns=NAMES)
SAMPLES = {
    "header": (FRAME.to_csv(index=False), "rows", NAMES),
    "row labels": (FRAME.T.to_csv(header=False), "columns", NAMES),
    "both": (FRAME.T.add_prefix("t").to_csv(), "columns", NAMES),
    "bare": (FRAME.T.to_csv(header=False, index=False), "columns", None),
    "pandas' numbers": (pd.DataFrame(X).to_csv(), "columns", None),
    "pandas' index": (FRAME.to_csv(), "rows", NAMES),
}


def semicolons(text):
    return text.replace(",", ";").replace(".", ",")


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def quoted(text, old=",", new=","):
    return each_line(lambda line: new.join(f'"{cell}"' for cell in line.split(old)))(text)


def inserted(extra):
    return lambda text: "\n".join([*text.split("\n")[:2], extra, *text.split("\n")[2:]])


RESAVED = {
    "as it is": lambda text: text,
    "BOM": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "bare CR": lambda text: text.replace("\n", "\r"),
    "no last line end": lambda text: text.rstrip(),
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": semicolons,
    "decimal commas and tabs": lambda text: semicolons(text).replace(";", "\t"),
    "quoted decimal commas": lambda text: quoted(semicolons(text), ";"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "all quoted": quoted,
    "trailing separators": each_line(lambda line: line + ",,"),
    "an empty first column": each_line(lambda line: "," + line),
    "empty rows below": lambda text: text + ",,,\n\n  \n",
    "an empty row inside": inserted(",,,"),
    "a blank line inside": inserted(""),
    "a comment inside": inserted("# recalibrated"),
    "comments above": lambda text: "# made on Monday\n% rate 256\n" + text,
    "a title": lambda text: "Resting state 2\n\n" + text,
    "a title with a comma": lambda text: "Session 2, eyes closed\n" + text,
    "a padded title": lambda text: "Resting state,,,\n,,,\n" + text,
    "Excel's sep line": lambda text: "sep=,\n" + text,
    "a code fence": lambda text: f"```csv\n{text}```\n",
    "typographic minus": lambda text: text.replace("-", "\N{MINUS SIGN}"),
    "thousands commas": lambda text: text.replace("1234.5", '"1,234.5"'),
    "thousands points": lambda text: semicolons(text).replace("1234,5", "1.234,5"),
    "thousands spaces": lambda text: semicolons(text).replace("1234,5", "1\u00a0234,5"),
}


@pytest.mark.parametrize("change", RESAVED)
@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.parametrize("block", [1, 10_000], ids=["many blocks", "one block"])
def test_saving_again_changes_nothing(parse, monkeypatch, sample, change, block):
    monkeypatch.setattr(lines, "BLOCK", block)
    text, layout, names = SAMPLES[sample]
    reading = parse(RESAVED[change](text), layout=layout)
    assert_array_equal(reading.matrix(), X)
    assert reading.source.channel_names == names


def savetxt(matrix, **keywords):
    file = io.StringIO()
    np.savetxt(file, matrix, **keywords)
    return file.getvalue()


HEADER, BODY = SAMPLES["header"][0].split("\n", 1)
WAVELENGTHS = ("450.5", "520.1", "410.7")
NUMBERED_AS_R_DOES = "".join(
    f'"{number}" {line.replace(",", " ")}\n' for number, line in enumerate(BODY.splitlines(), 1)
)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (savetxt(X.T, header="Fp1 Fp2 Cz"), NAMES),
        (savetxt(X.T, header="Fp1,Fp2,Cz", delimiter=","), NAMES),
        (savetxt(X.T, fmt="%12.3f", header="Recording 7 of 12", comments=""), None),
        (FRAME.to_string(), NAMES),
        (FRAME.to_csv(sep=" "), NAMES),
        (FRAME.to_csv(sep=" ", index_label=False), NAMES),
        (FRAME.set_index(pd.date_range("2024-01-01", periods=6, name="when")).to_csv(), NAMES),
        (FRAME.assign(remark=["ok", "", "moved", "", "", "ok"]).to_csv(index=False), NAMES),
        (pd.DataFrame(X.T).to_csv(index=False), None),
        (pd.DataFrame(X.T).to_csv(sep=" "), None),
        ("My long title\n" + pd.DataFrame(X.T).to_string(), None),
        ("Rate: 256 Hz\n" + pd.DataFrame(X.T, list("abcdef")).to_string(), None),
        ("A title, in, three\n" + pd.DataFrame(X.T, list("abcdef")).to_csv(), None),
        (FRAME.set_axis([7, 3, 12, 9, 40, 5]).to_csv(sep=" ", index_label=False), NAMES),
        (FRAME.set_axis([7, 3, 12, 9, 40, 5]).to_csv(sep="\t", index_label=False), NAMES),
        (FRAME.set_axis(pd.MultiIndex.from_product([[1, 2], [5, 3, 4]])).to_csv(), NAMES),
        (FRAME.set_axis(pd.MultiIndex.from_product([["eeg"], range(3)]), axis=1).to_csv(), None),
        (pd.DataFrame(X.T).to_csv(index_label=False), None),
        (
            FRAME.set_axis(pd.MultiIndex.from_arrays([[*"LLR"], [5, 7, 5]]), axis=1).to_csv(),
            ("L 5", "L 7", "R 5"),
        ),
        (f'"450.5","520.1","410.7"\n{BODY}', WAVELENGTHS),
        ('"450.5" "520.1" "410.7"\n' + NUMBERED_AS_R_DOES, WAVELENGTHS),
        (f"PAR1,PAR2,PAR3\n{BODY}", ("PAR1", "PAR2", "PAR3")),
        (f"# name: Ada\n# type: EEG\n{BODY}", None),
        (FRAME.assign(day="05.01.2024").to_csv(index=False), NAMES),
        (f"Subject,12\nRate,256\n{HEADER}\n{BODY}", NAMES),
        (f"{HEADER}\nuV,uV,mV\n{BODY}", NAMES),
        (f"Front,,Top\n{HEADER}\n{BODY}", NAMES),
        (f'"Fp1\n(uV)",Fp2,Cz\n{BODY}', ("Fp1 (uV)", "Fp2", "Cz")),
        (f"Fp1,Fp2,3\n{BODY}", ("Fp1", "Fp2", "3")),
        (f"Na,K,i\n{BODY}", ("Na", "K", "i")),
        (f"Fp1 µV,Fp2,Cz\n{BODY}".encode("cp1252"), ("Fp1 \ufffdV", "Fp2", "Cz")),
    ],
)
def test_headers(parse, text, names):
    reading = parse(text, layout="rows")
    assert_array_equal(reading.matrix(), X)
    assert reading.source.channel_names == names


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("(3-4j)", 3 - 4j),
        ("3-4i", 3 - 4j),
        ("3+-4i", 3 - 4j),
        ("3.0 - 4.0im", 3 - 4j),
        ("1.5f-1 - 4.0f0im", 0.15 - 4j),
        ("-1e-3j", -0.001j),
        ("1E+2+1E-2i", 100 + 0.01j),
        ("1.5D+02", 150),
        ("+.5", 0.5),
    ],
)
@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_spellings(parse, cell, value, separator):
    text = "\n".join(separator.join(row) for row in [["7", cell, "1"], [cell, "2.5", "8"]])
    assert_array_equal(parse(text).matrix(), [[7, value, 1], [value, 2.5, 8]])


def test_r_writes_complex_numbers_with_decimal_commas(parse):
    text = '"";"V1";"V2"\n"1";1,5+2i;3-0,25i\n"2";0-1i;0+0i\n'
    assert_array_equal(parse(text).matrix(), [[1.5 + 2j, 3 - 0.25j], [-1j, 0]])


def test_labels_cast_no_doubt_on_three_decimals(parse):
    assert_array_equal(
        parse(";0;1\n0;49,921;47,719\n1;52,709;49,895\n").matrix()[0], [49.921, 47.719]
    )


def test_a_quoted_comma_beside_decimal_points_is_not_guessed(parse):
    text = 'a,b\n1.5,"1,234"\n2.25,7\n'
    with pytest.raises(InputError, match="decimal=point"):
        parse(text, layout="rows")
    assert parse(text, layout="rows", decimal="point").matrix()[1, 0] == 1234


def test_what_first_appears_late_is_still_understood(parse):
    plain = "5;3\n-1;7\n" * 40_000
    assert parse(plain + "2,5;1\n", layout="rows").matrix()[0, -1] == 2.5
    assert parse(plain + "2+1i;1\n", layout="rows").matrix()[0, -1] == 2 + 1j
    with pytest.raises(InputError, match=r"row 80000, column 1.*line 80002, field 2"):
        parse(plain + "# gap\n2;NA\n", layout="rows")
    with pytest.raises(InputError, match="line 80001 has 3 fields"):
        parse(plain + "2;1;4\n", layout="rows")


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("1.5,2,3\n4,5\n", {}, "line 2 has 2 fields, but line 1 has 3"),
        ("1.5,2\n4,5,6\n", {}, "line 2 has 3 fields"),
        ("1.5\n4,5,6\n7,8,1\n", {}, "differ in length"),
        ("Fp1,1.5\nFp2,4,5,6\nCz,7,8,1\n", {}, "differ in length"),
        ("oops,2.5,3\n4,5,6\n7,1,2\n", {}, "Line 1, field 1: 'oops'.*header=true"),
        ("1.5,2,3\n#DIV/0!,5,6\n", {}, "Line 2, field 1: '#DIV/0!'.*spreadsheet"),
        ("a,b\n1.5,2\na,b\n3,4\n", {}, "Line 3 repeats the header"),
        ("a,b\n1.5,12%\n3,7%\n", {"layout": "rows"}, "'12%'.*percent"),
        ("a,b\n12%,1.5\n7%,3\n", {"layout": "rows"}, "'12%'.*percent"),
        ("a,b\n1.5 mV,2 mV\n3 mV,1 mV\n", {"layout": "rows"}, "mV.*no unit"),
        ("1.5,(2.5)\n3j,4\n", {}, r"'\(2.5\)'.*brackets"),
        ("(1.5),(2.5),3\n4,5,6\n7,1,2\n", {"layout": "rows"}, r"Line 1.*brackets"),
        ("1.5,2\n4,5,ok\n7,1,ok\n", {}, "line 2 has 3 fields"),
        ("1_000,2\n3,4\n", {}, "'1_000'"),
        ("a,b\n1,5,2,5\n3,1,4,2\n", {"layout": "rows"}, "2 names, but line 2 has 4 fields"),
        ("1,5;2.5\n3,25;4,5\n", {}, "'2.5'.*decimal="),
        ("a,1,2\n%b,3,4\nc,5,1\n", {}, "either a comment or a row labelled '%b'"),
        ("s,a,b\nx,1,2\ny,3,1\nTotal,4,3\n", {"layout": "rows"}, "'Total', is a summary"),
        ("s,a,b\nx,1,2\ny,3,1\nMean,2,1\nSD,1,7\n", {"layout": "rows"}, "'Mean', 'SD', are sum"),
        (",x,y,All\na,1,2,3\nb,3,1,4\n", {}, "'All', is a summary"),
        ("a,1,2,7\nb,3,1,0\nMean,4,3,7\nMax,3,2,7\n", {}, "exclude=Mean,Max"),
        ("a,1,2,7\nb,3,1,0\nTotal,4,3,7\n", {}, "'Total'.*exclude=Total"),
        ("1,2,34,5,6", {}, "--data-binary"),
        ("1.5 2.5 3.54.5 5.5 6.5", {}, "--data-binary"),
        ("a,b1.5,2.53.5,4.5", {"layout": "rows"}, "--data-binary"),
        ("data/X.npy", {}, "file's name.*put @"),
        ("a,b,c\n0,ERR,ERR\n1.5,2,3\n4,1,7\n", {"layout": "rows"}, "Line 2, field 2.*'ERR'"),
        ("a,b\n1.5,2.5 mmol/L\n3,1.5 mmol/L\n", {"layout": "rows"}, "mmol/L.*no unit"),
        ("a,b\n1.5,np.float64(2.5)\n3,np.float64(1.5)\n", {"layout": "rows"}, "plain numbers"),
        ("'1.5,2,7\n'3.5,4,1\n", {}, "Line 1, field 1.*plain numbers"),
        ("1.5 2 7.5;\n3 4 1.5;\n", {}, "'7.5;' is not a number"),
        ("-1,05,2,5\n3,25,-4,125\n", {}, "decimals of the one before.*semicolons"),
        ("#1,1.5,2\n#2,3,4\n", {}, "label in double quotes"),
        ('"\tnan\t\nnan"a#,,b', {"layout": "rows"}, "(?i)line [12]"),
        ("0", {"header": True, "row_labels": True}, "labels and no numbers"),
        ("a,b,c\n", {}, "no row of numbers"),
        ("# nothing\n\n", {}, "only empty lines and comments"),
        ("1.5,inf\n2,3\n", {}, "infinite value at row 0, column 1"),
        ("a,b\n" + "low,1\n" * 200 + "2,3\n", {"layout": "rows"}, "a number on line 202"),
    ],
)
def test_refusals_name_the_cause(parse, text, options, cause):
    with pytest.raises(InputError, match=cause):
        parse(text, **options)


@pytest.mark.parametrize(
    ("text", "layout", "option", "outcomes"),
    [
        (
            "1,234\t5\n7\t2,500\n",
            "columns",
            "decimal",
            {"comma": [[1.234, 5], [7, 2.5]], "point": [[1234, 5], [7, 2500]]},
        ),
        (
            "1.234;5\n7;2.500\n",
            "columns",
            "decimal",
            {"point": [[1.234, 5], [7, 2.5]], "comma": [[1234, 5], [7, 2500]]},
        ),
        (
            "0,1\n5,3\n2,9\n",
            "rows",
            "header",
            {"true": [[5, 2], [3, 9]], "false": [[0, 5, 2], [1, 3, 9]]},
        ),
        (
            "0,5,2\n1,3,9\n",
            "columns",
            "row_labels",
            {"true": [[5, 2], [3, 9]], "false": [[0, 5, 2], [1, 3, 9]]},
        ),
        (
            ",400,410,450\n0.5,7,2,3\n0.7,1,8,2\n",
            "columns",
            "header",
            {"true": [[7, 2, 3], [1, 8, 2]], "false": [[400, 410, 450], [7, 2, 3], [1, 8, 2]]},
        ),
        (
            "17,23,5\n1.5,2.5,0.5\n3.5,0.1,7.5\n",
            "rows",
            "header",
            {"true": [[1.5, 3.5], [2.5, 0.1], [0.5, 7.5]]},
        ),
    ],
)
def test_an_option_settles_what_is_ambiguous(parse, text, layout, option, outcomes):
    with pytest.raises(InputError, match=f"{option}=") as refusal:
        parse(text, layout=layout, missing="drop")
    assert refusal.value.field == option
    for value, matrix in outcomes.items():
        assert_array_equal(
            parse(text, layout=layout, missing="drop", **{option: value}).matrix(), matrix
        )


@pytest.mark.parametrize("cell", ["", "NA", "NaN", "null", "n/a", "#N/A", '""', "missing"])
@pytest.mark.parametrize("template", ["{},3,2,9\n", "1,{},3,9\n", "1,2,3,{}\n"])
@pytest.mark.parametrize("first", [True, False])
def test_missing_cells(parse, cell, template, first):
    gap, full = template.format(cell), "4.5,0,6,1\n7,8,2,2\n"
    text = gap + full if first else full + gap
    with pytest.raises(InputError, match=r"1 missing value.*missing=drop"):
        parse(text, layout="rows")
    matrix = parse(text, layout="rows", missing="drop").matrix()
    assert_array_equal(matrix.T, [[4.5, 0, 6, 1], [7, 8, 2, 2]])


@pytest.mark.parametrize(
    "column",
    [
        [0, "stim", 0, 0, "stim", 2],
        ["12%"] * 6,
        ["05.01.2024"] * 6,
        [f"10:00:0{second}" for second in range(6)],
        ["#REF!", 1, 2, 3, 4, np.inf],
    ],
)
@pytest.mark.parametrize("place", [0, 3])
def test_an_excluded_column_may_hold_anything(parse, column, place):
    frame = FRAME.copy()
    frame.insert(place, "Marker", column)
    for text in (frame.to_csv(index=False), inserted("# cell by cell")(frame.to_csv(index=False))):
        assert_array_equal(parse(text, layout="rows", exclude="marker").matrix(), X)


def test_the_layout_is_named_before_what_follows_from_it(parse):
    samples = np.random.default_rng(0).standard_normal((50, 3))
    samples[:, 0], samples[7, 2] = np.arange(50) / 100, np.nan
    with pytest.raises(InputError, match="layout=rows"):
        parse(savetxt(samples, delimiter=","), FactorizeOptions, rank=2)
