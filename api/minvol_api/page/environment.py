"""The templates with their words and figures. A command loads these without the server's code."""

import jinja2

from minvol_api.page import wording
from minvol_plots import words

templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals |= {"wording": wording, "words": words}
templates.filters |= {
    show.__name__: show for show in (wording.number, wording.score, wording.percent, words.bound)
}
