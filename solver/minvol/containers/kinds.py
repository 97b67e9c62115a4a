"""What each channel of a recording measures, and which of them the recording is about.

Kinds have the names of MNE's channel types, with `unknown` where nothing tells.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence

UNKNOWN = "unknown"
REFERENCES = ("eog", "ecg")  # these tell which components are artefacts

_BRAIN = re.compile(r"eeg|seeg|ecog|dbs|csd|mag|grad|hb[or]|fnirs_\w+")
_BODY = ("bio", "emg", "ecg", "eog")  # potentials; `bio` is one that has no better name
_VOLTAGE = re.compile(r"(?i)(â?[mnuµμ]|micro|milli)?v(olts?)?")
_TRIGGER = re.compile(
    r"(?i)(.* )?(status|d?trig(ger)?s?|trg|din(?=\d)|markers?|mark(?=\d)|events?|annotations?|stim?"
    r"|\$[a-z]+)[ _]?\d*"
)
# Whole words of a label. The first that fits counts, so `EEG EKG1-Ref` is an ECG.
_WORDS = {
    kind: re.compile(rf"(?i)(?<![a-z])({words})(?![a-z])")
    for kind, words in {
        "misc": r"cq|eq|acc(el|elerometer)?[xyz]?|gyro(scope)?[xyz]?|[xyz]_dir|aux|analog|other"
        r"|ergo?|pow|mot|dc|battery|counter|interpolated|time_?stamp|sync|photic|photo(diode|cell)"
        r"|light|sound|audio|stim ?trak|mic|vns|ibi|bursts|suppr|position|body|s[ap]o2|pulse|hr"
        r"|h\.r|heart ?rate|pleth?|ppg|(et)?co2|bp",
        "eog": r"[hvlri]{0,2}eog[a-z]*|[lr]oc|[hv]eo[lru]?|eyes?"
        r"|^(io|so|lo)\d?$|e[12]-(m[12]|fpz)",
        "ecg": r"e[ck]g[a-z]*|heart",
        "emg": r"[a-z]?emg[a-z]*|chin|[lr]?legs?|tib(ial(is)?)?|^[lr]at$|[ds]x1-[ds]x2",
        "resp": r"resp\w*|thor(ax)?|chest|abdo?|abdomen(?!_\d)|(air|c)?flow|air|nasal|snor(e|ing)"
        r"|therm(istor)?|ptaf|cannula",
        "gsr": r"gsr|eda",
        "temperature": r"temp(erature)?",
        "bio": r"exg|bip",
        "seeg": r"seeg",
        "ecog": r"ecog",
        "eeg": r"eeg",
    }.items()
}
_HUMP = re.compile(r"(?<=[a-z]{3})(?=[A-Z])")  # between the words of `LeftEye`
_LEAD = re.compile(r"(?i)(ml)?i{1,3}|av[rlf]|v[1-9xyz]")
_SHAFT = re.compile(r"(?i)(?<![a-z])([lr]oc|acc|temp|mot|hr)(?= ?\d)")  # also places in the brain
_POTENTIAL = re.compile(r"E[CKMOX]G|(?<![a-z])e[ckmox]g(?![a-z])")
_ELECTRODE = re.compile(r"(?=[A-Z])(?i:(fp|af|f[ct]|[ct]p|po|[fctpo])(?:\d\d?|(z))(?![a-z\d]))")


def plain_name(label: str) -> str:
    """A label less what recorders add to it: `EEG FP1-Ref` and `Fp1.` are both `fp1`."""
    return re.sub(r"^(eeg|e[cmo]g|pol) +(?=\S)|-ref$|\.+$", "", label.strip().casefold())


def kinds_of(
    labels: Sequence[str],
    units: Sequence[str] | None = None,
    types: Sequence[str] | None = None,
    rates: Sequence[float] | None = None,
) -> tuple[str, ...]:
    """Each channel's kind. `types` are the file's own, and `units` are as it spells them.

    A stated type holds, except `eeg`, which readers give to whatever has none. A channel that
    nothing describes goes with the EEG if it was recorded like the EEG.
    """
    d = len(labels)
    units, types, rates = units or [""] * d, types or [""] * d, rates or [0] * d
    kinds = [
        (stated not in ("", "eeg") and stated) or said or stated or UNKNOWN
        for said, stated in zip(_of_labels(labels), types, strict=True)
    ]
    is_voltage = [bool(_VOLTAGE.fullmatch(unit)) for unit in units]
    sites = {
        i: site
        for i, label in enumerate(labels)
        if kinds[i] == UNKNOWN and (is_voltage[i] or not units[i])
        if (site := _ELECTRODE.match(label.removeprefix("POL ")))
    }
    # A table's P1, T1 and F1 are no electrodes: without a unit, it takes more letters than those.
    letters = {part.lower() for site in sites.values() for part in site.groups() if part}
    if len("".join(letters)) > 3 or any(is_voltage[i] for i in sites):
        kinds = ["eeg" if i in sites else kind for i, kind in enumerate(kinds)]

    ways = list(zip(units, rates, strict=True))
    brain = [i for i in range(d) if _BRAIN.fullmatch(kinds[i])]
    if len(brain) > 1:
        labelled = sum(label.startswith("EEG") for label in labels)
        is_all_said = labelled > kinds.count(UNKNOWN)
        alike = {} if is_all_said else {ways[i]: kinds[i] for i in brain}
    elif 2 * sum(bool(_VOLTAGE.fullmatch(unit)) for unit in units) > d:
        alike = {way: "bio" for way, is_so in zip(ways, is_voltage, strict=True) if is_so}
    elif any(map(_POTENTIAL.search, labels)):
        return tuple(kinds)
    else:  # `eye`, `leg` and `flow` may be anything, such as what a camera tracked
        pairs = zip(kinds, types, strict=True)
        return tuple(
            kind if stated or kind in ("stim", "eeg") else UNKNOWN for kind, stated in pairs
        )
    return tuple(
        alike.get(way, "misc") if kind == UNKNOWN else kind
        for kind, way in zip(kinds, ways, strict=True)
    )


def signal_channels(kinds: Sequence[str], unwanted: Collection[int] = ()) -> list[int]:
    """The channels to fit, of those that are not `unwanted`.

    They are the brain's; or else, in a recording of the body's potentials, the commonest kind and
    those of no known kind; or else all but the triggers.
    """
    left = {i: kind for i, kind in enumerate(kinds) if i not in unwanted and kind != "stim"}
    if len(brain := [i for i, kind in left.items() if _BRAIN.fullmatch(kind)]) > 1:
        return brain
    counts = Counter(left.values())
    main = max((UNKNOWN, *_BODY), key=counts.__getitem__)
    chosen = [i for i, kind in left.items() if kind in (main, "bio", UNKNOWN) or i in brain]
    is_of_body = any(counts[kind] for kind in _BODY)
    return chosen if is_of_body and len(chosen) > 1 else list(left)


def _of_labels(labels: Sequence[str]) -> list[str | None]:
    """What each label says, where a word's company can change its meaning."""
    said = [_of_label(label) for label in labels]
    shafts = [found and found[0].casefold() for found in map(_SHAFT.search, labels)]
    counts = Counter(filter(None, shafts))
    for i, shaft in enumerate(shafts):
        if shaft and counts[shaft] > 3:  # more than an accelerometer's axes: a depth electrode
            said[i] = None
    rest = [label for label, kind in zip(labels, said, strict=True) if kind is None]
    if "ecg" in said and all(map(_LEAD.fullmatch, rest)):
        return [kind or "ecg" for kind in said]
    is_sleep = "eeg" in said or any(_ELECTRODE.search(label) for label in rest)
    if not is_sleep and not re.search("(?i)emg|chin", " ".join(labels)):
        return [None if kind == "emg" else kind for kind in said]  # one muscle among others
    return said


def _of_label(label: str) -> str | None:
    if _TRIGGER.fullmatch(label):
        return "stim"
    words = _HUMP.sub(" ", label)
    return next((kind for kind, known in _WORDS.items() if known.search(words)), None)
