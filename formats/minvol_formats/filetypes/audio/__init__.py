"""WAV, FLAC and Ogg, through soundfile. Full scale is 1, whatever the number of bits."""

from minvol_formats.filetypes.audio.reading import read_audio
from minvol_formats.format import Format

FORMATS = [
    Format("wav", [".wav"], "audio/wav", rb"(RIFF|RIFX|RF64).{4}WAVE", read_audio),
    Format("flac", [".flac"], "audio/flac", rb"fLaC[\0\x80]", read_audio),
    Format("ogg", [".ogg", ".opus"], "audio/ogg", rb"OggS\0", read_audio),
]
