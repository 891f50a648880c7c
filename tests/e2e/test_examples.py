"""The examples' READMEs: their commands run, and what their tables promise comes true."""

import csv
import json
import re
import shutil
import tomllib
from pathlib import Path

import pytest

from tests.snippets import ROOT, blocks, live, shell

README = Path("README.md")


@pytest.fixture(params=["payments", "sensors", "network"], autouse=True)
def example(request, tmp_path, monkeypatch):
    for name in ("README.md", "generate.py", "settings.toml"):
        shutil.copy(ROOT / "examples" / request.param / name, tmp_path)
    monkeypatch.chdir(tmp_path)


def check_promises(alerts):
    """Each alert is its event's story and its first reason's field."""
    promised = set(re.findall(r"^\| ([a-z ]+) \|.*\| `(.+)` \|$", README.read_text("utf-8"), re.MULTILINE))
    assert promised <= alerts
    assert {story for story, _ in alerts} - {"normal"} == {story for story, _ in promised}


def test_the_backtest_reports_each_planted_problem_and_little_else():
    shell(blocks(README)[0])
    report = json.loads(re.search(r'id="data">(.*?)</script>', Path("report.html").read_text("utf-8"))[1])
    check_promises({(dict(a["event"])["story"], a["reasons"][0]["field"]) for a in report["alerts"]})
    (data,) = Path().glob("*.jsonl")
    stories = [json.loads(line)["story"] for line in data.read_text().splitlines()]
    verdicts = csv.DictReader(Path("verdicts.csv").read_text().splitlines())
    normal = [v["outlier"] == "true" for v, story in zip(verdicts, stories, strict=True) if story == "normal"]
    assert sum(normal) / len(normal) < 3 * report["rate"]


def test_the_worker_alerts_on_each_planted_problem(site):
    on_file, on_kafka = (block.splitlines() for block in blocks(README))
    shell(on_file[0])
    alerts = live(site, on_kafka)
    check_promises({(a["event"]["story"], a["reasons"][0]["field"]) for a in alerts if a["reasons"]})
    for name in tomllib.loads(Path("settings.toml").read_text()).get("private", []):
        assert f'"{name.rpartition(".")[2]}":' not in json.dumps(alerts)
