"""Runs the commands that a Markdown page shows, as a reader would."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def blocks(page, language="sh"):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def shell(script):
    """With this environment's programs first on the path."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def live(site, lines):
    """Run ``stream-svdd`` commands against a site's own broker and topics, and return the alerts shown."""
    shown = []
    for line in lines:
        line = line.replace("localhost:9092", site.client["bootstrap_servers"])
        program, command, *arguments = shlex.split(line, comments=True)
        assert program == "stream-svdd"
        if command == "worker":
            site.worker(*arguments)
        elif command == "alerts":  # a reader waits for them, and then presses Ctrl-C
            site.workers[-1].wait_ready()
            site.wait_done()
            limit = len({alert["id"] for alert in site.alerts()})
            shown += map(json.loads, site.run(command, *arguments, "--limit", limit).stdout.splitlines())
        else:
            site.run(command, *arguments)
    return shown
