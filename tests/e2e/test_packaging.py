import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_wheel_runs_the_demo_with_its_declared_dependencies_alone(tmp_path):
    uv = (sys.executable, "-m", "uv", "--system-certs")
    run(*uv, "build", "--out-dir", tmp_path, cwd=ROOT)  # by way of the source archive
    (wheel,) = tmp_path.glob("*.whl")
    run(*uv, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    run(*uv, "pip", "install", "--python", "venv", "-c", ROOT / "constraints.txt", wheel, cwd=tmp_path)
    assert not list(tmp_path.glob("venv/lib/*/site-packages/torch"))

    helt = ["train", "data", "-o", "model", "--model", "helt", "--spark", "local"]
    done = subprocess.run(
        [tmp_path / "venv/bin/stream-svdd", *helt], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stderr == "error: HELT-SVDD needs pyspark: install stream-svdd with its 'spark' extra\n"

    summary = run(tmp_path / "venv/bin/stream-svdd", "demo", "--events", "20000", cwd=tmp_path)
    assert re.search(r"^events +20,?000$", summary, re.MULTILINE), summary
    assert re.search(r"^alerts +[1-9]", summary, re.MULTILINE), summary
