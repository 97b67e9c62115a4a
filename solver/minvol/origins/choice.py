"""Which components to remove."""

from collections.abc import Collection

from minvol.diagnostics.report import Diagnostics, Origin

ARTEFACTS = (Origin.EYE, Origin.MUSCLE, Origin.HEART, Origin.LINE, Origin.CHANNEL)
STRONG = 0.8  # the least probability at which an origin is acted on


def suggested(diagnostics: Diagnostics | None, origins: Collection[str] = ARTEFACTS) -> list[int]:
    """The components for which there is strong evidence of one of these origins."""
    return [
        j
        for j, component in enumerate(diagnostics.components if diagnostics else ())
        if component.origin in origins and (component.origin_probability or 0) >= STRONG
    ]
