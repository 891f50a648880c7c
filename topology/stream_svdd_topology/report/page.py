"""One HTML file that holds its own scripts, styles and data, and may fetch nothing."""

import base64
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from stream_svdd_topology import web

_HERE = Path(__file__).parent


def render(data: Mapping[str, object]) -> bytes:
    """The data is neither markup nor script, but inert JSON, of which the scripts make text."""
    style = web.joined(*web.STYLES, _HERE / "report.css")
    script = web.joined(*web.SCRIPTS, *(_HERE / name for name in ("summary.js", "charts.js", "report.js")))
    # Without a "<", nothing can end the element or open a comment in it.
    inert = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":")).replace(
        "<", r"\u003c"
    )
    policy = f"script-src {_hash(script)}; style-src {_hash(style)}; base-uri 'none'; form-action 'none'"
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; {policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>stream-svdd backtest</title>
<!-- The charts are drawn by uPlot.

{web.joined(web.SCRIPTS[0].with_name("LICENSE"))}
-->
<style>{style}</style>
</head>
<body>
<main class="page"><noscript>This report is drawn by JavaScript, which is turned off.</noscript></main>
<script type="application/json" id="data">{inert}</script>
<script>{script}</script>
</body>
</html>
""".encode(errors="replace")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
