"""Which channels a recording is about, under the labels that recorders and archives give them."""

import edfio
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from minvol import InputError
from minvol_formats import FactorizeOptions
from tests.formats.writers import saved

RANDOM = np.random.default_rng(0)


def edf(*channels):
    """Each channel is a label, in uV at 100 Hz, or a label with its unit and perhaps its rate."""
    signals = []
    for label, unit, rate in (
        (*each.split("|"), *("uV", 100)[each.count("|") :]) for each in channels
    ):
        values = RANDOM.standard_normal(2 * int(rate))
        signals.append(edfio.EdfSignal(values, int(rate), label=label, physical_dimension=unit))
    return saved(edfio.Edf(signals).write)


# What is fitted; the references; the rest.
MONTAGES = {
    "typed": ("EEG Fp1,EEG Fp2", "ECG ECG1", "SaO2 X9|%"),
    "hospital": (
        "EEG FP1-REF,EEG C3-REF,EEG 26-REF",
        "EEG ROC-REF,EEG EKG1-REF",
        "PHOTIC-REF,IBI,BURSTS,EMG-REF,EEG RESP1-REF",
    ),
    "markers": ("Fp1,Cz,POL T1", "", "POL $A1|mV,POL DC01|mV,POL BN|mV"),
    "more said than not": ("EEG Fp1-Ref,EEG Cz-Ref,EEG O1-Ref", "", "POL X1,POL E"),
    "depth contacts": ("EEG A1-Ref,EEG A2-Ref,POL A3,POL A4,POL B1", "POL ECG", "POL DC03"),
    "bipolar": ("FP1-F7,F7-T7,FZ-CZ", "LOC-ROC,ECG1-ECG2", "VNS,EMG1-EMG2,DX1-DX2"),
    "sleep": (
        "F4-M1,C4-M1",
        "E1-M2,EKG|mV|200",
        "Chin1-Chin2,LAT,Thorax||10,Abdomen||10,Flow||10,Snore||10,Pleth||10",
    ),
    "sleep, in words": ("EEG(sec),EEG", "EOG(L)|uV|50", "H.R.||1,THOR RES||10,OX stat||1"),
    "headset": ("AF3,F7,O1", "", "COUNTER,RAW_CQ,GYROX,CQ_AF3,MARKER,acc1|G"),
    "numbered cap": ("A1,A2,C3,C4,D1,Nose", "HEOG", "EXG1,GSR1|nS,Erg1,Temp|°C,Status|Boolean"),
    "no names of sites": ("E1,E2,E3", "ECG", "tilt|deg"),
    "an abdomen": ("Direct_1,Abdomen_1,Abdomen_2", "", ""),
    "twelve leads": ("ECG I|mV,ECG II|mV,V1|mV", "", "Resp|Ohm"),
    "muscles": ("EMG biceps,EMG triceps,deltoid", "ECG", "force|N"),
    "words run together": (
        "Fp1,Cz,O1",
        "ECGII,EOGleft,RightEye",
        "EMGzygo,ChinL,Lleg,Therm,PTAF,TRG,Photodiode,StimTrak",
    ),
    "shafts named like other things": ("ACC1,ACC2,ACC3,ACC4,LOC1,LOC2,LOC3,LOC4,LH1", "EKG", "HR"),
    "leads, mostly bare": ("ECG I|mV,ECG II|mV,aVR|mV,V1|mV,V2|mV", "", "Resp|mV"),
    "muscles by name": ("Soleus,Gastroc,Tibialis,Leg ext", "ECG", ""),
    "a machine": ("flow|l/s,temp|K,O2|%,speed|rpm", "", "trigger|"),
}


@pytest.mark.parametrize("montage", MONTAGES)
def test_a_recording_is_about_one_kind_of_channel(parse, montage):
    groups = [[*filter(None, each.replace("°", "").split(","))] for each in MONTAGES[montage]]
    fitted, references, _ = ([each.partition("|")[0] for each in group] for group in groups)
    reading = parse(edf(*groups[2], *groups[1], *groups[0]))
    assert list(reading.source.channel_names) == fitted
    assert sorted(each.name for each in reading.source.references) == sorted(references)
    beside = reading.beside().get("references", np.zeros((0, 200)))
    assert beside.shape == (len(references), 200)
    for channel in groups[1] + groups[2]:
        assert repr(channel.partition("|")[0]) in " ".join(reading.source.notes)


def test_exclude_chooses_other_kinds_or_all(parse):
    content = edf("Fp1.", "EEG Cz-Ref", "O1..", "ECG", "Thorax||10", "Abdomen||10")
    assert parse(content, exclude="none").source.kinds == ("eeg", "eeg", "eeg", "ecg")
    assert parse(content, exclude="Fp1").source.channel_names == ("EEG Cz-Ref", "O1..")
    assert parse(content, exclude="fp1,cz,o1,ECG").source.channel_names == ("Thorax", "Abdomen")


def test_references_line_up_with_x(parse):
    def wave(rate):
        return np.sin(2 * np.pi * 3 * np.arange(4 * rate) / rate)

    signals = [edfio.EdfSignal(RANDOM.random(400), 100, label=name) for name in ("Fp1", "Cz", "O1")]
    signals += [
        edfio.EdfSignal(wave(rate), rate, label=name) for name, rate in (("EOG", 100), ("ECG", 250))
    ]
    references = parse(saved(edfio.Edf(signals).write)).beside()["references"]
    assert_allclose(references[:, 20:-20], [wave(100)[20:-20]] * 2, atol=0.01)


@pytest.mark.parametrize(
    ("fitted", "others"),
    [
        ("TP9,AF7,AF8,TP10", "Right AUX"),
        ("EXG Channel 0,EXG Channel 1", "Accel Channel 0,Other,Analog Channel 0"),
        ("ch1,ch2,ch3", "ECG"),
        ("acc_x,acc_y,gyro_x,temp", ""),
        ("P1,P2,T1,F1,flow", ""),
        ("left_eye x,leg x,chest x,nose x,tail x", ""),
    ],
)
def test_a_tables_columns_have_kinds_too(parse, fitted, others):
    names = f"{fitted},{others}".strip(",").split(",")
    text = pd.DataFrame(RANDOM.standard_normal((30, len(names))), columns=names).to_csv(index=False)
    assert ",".join(parse(text).source.channel_names) == fitted


def test_a_table_of_two_rates_gives_the_channels_of_one(parse):
    X, columns = RANDOM.standard_normal((3, 80)), []
    for j, x in enumerate(X):
        columns += [pd.Series(np.arange(80) / 1000, name="X[s]"), pd.Series(x, name=f"muscle {j}")]
    columns += [pd.Series(np.arange(50) / 625, name="X[s]"), pd.Series(X[0, :50], name="angle")]
    reading = parse(pd.concat(columns, axis=1).to_csv(index=False))
    assert_array_equal(reading.matrix(), X)
    assert reading.source.rate == 1000
    assert "('angle'): its rate is not 1000 Hz" in " ".join(reading.source.notes)


@pytest.mark.parametrize(
    "header",
    [
        "Trajectories,,,,,\n100,,,,,\n,,Knee,,Ankle,\nFrame,Sub Frame,X,Y,X,Y\n,,mm,mm,mm,mm\n",
        "id,Sub Frame,net,net,net,net\n,,Knee,Knee,Ankle,Ankle\nid,Sub Frame,X,Y,X,Y\n",
    ],
)
def test_a_header_of_several_rows_names_each_channel(parse, header):
    rows = (f"{i},0,{','.join(map(str, RANDOM.random(4)))}\n" for i in range(1, 30))
    names = parse(header + "".join(rows), FactorizeOptions).source.channel_names
    assert names == ("Knee X", "Knee Y", "Ankle X", "Ankle Y")


@pytest.mark.parametrize(
    ("start", "named"),
    [
        (b"XDF:\x01\x3a\x01\x00<?xml", "XDF"),
        (b"100 2 360 650000\n100.dat 212 200 11 1024 995 -22131 0 MLII\n", "WFDB"),
        (bytes(range(256)), r"\.fdt.*WFDB.*Give its \.set"),
        (b"FORM\0\0\1\0AIFFCOMM", "AIFF.*Convert it to WAV"),
        (b"Version 3.0\0" + bytes(900), "Neuroscan"),
    ],
)
def test_recordings_that_are_not_read_are_named(parse, start, named):
    with pytest.raises(InputError, match=named):
        parse(start)
