"""The styles and scripts that our pages share. They need no build step and no network.

The scripts are classic ones, so they can be served or inlined. uPlot is its makers' release, unchanged.
"""

from pathlib import Path

_HERE = Path(__file__).parent
_UPLOT = _HERE / "uplot-1.6.32"

STYLES = (_UPLOT / "uPlot.min.css", _HERE / "theme.css")
SCRIPTS = (
    _UPLOT / "uPlot.iife.min.js",
    *(_HERE / name for name in ("dom.js", "format.js", "chart.js", "reasons.js")),
)


def joined(*paths: Path) -> str:
    return "\n".join(path.read_text("utf-8") for path in paths)
