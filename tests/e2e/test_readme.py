"""The README's own commands. test_packaging.py covers ``pip install`` and the demo's run."""

import csv
import json
import re
from pathlib import Path

import pytest

from tests.e2e.harness import SPIKE, baseline
from tests.snippets import ROOT, blocks, live, shell

README = ROOT / "README.md"
EVENTS = [*baseline(3000), SPIKE]


@pytest.fixture(autouse=True)
def your_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Path("your-data.csv").open("w", newline="") as file:
        csv.writer(file).writerows([SPIKE.keys(), *(event.values() for event in EVENTS)])


def test_the_commands_for_kafka_give_an_alert_like_the_one_shown(site):
    (block,) = (block for block in blocks(README) if "stream-svdd worker" in block)
    alerts = live(site, [line for line in block.splitlines() if line.startswith("stream-svdd")])
    (alert,) = (alert for alert in alerts if alert["event"] == SPIKE)
    shown = json.loads(blocks(README, "json")[0])
    assert shown.keys() - {"..."} <= alert.keys()
    assert shown["model"].keys() == alert["model"].keys()
    assert shown["reasons"][0].keys() == alert["reasons"][0].keys()
    assert alert["reasons"][0]["field"] == shown["reasons"][0]["field"]


def test_the_backtest_gives_verdicts_and_a_report():
    shell(re.search(r"stream-svdd backtest [^`\n]+", README.read_text("utf-8"))[0])
    verdicts = list(csv.DictReader(Path("verdicts.csv").read_text().splitlines()))
    assert (len(verdicts), verdicts[-1]["outlier"]) == (len(EVENTS), "true")
    assert '"field":"latency","value":500' in Path("report.html").read_text("utf-8")


def test_each_make_target_and_each_link_is_there():
    text = README.read_text("utf-8")
    targets, links = re.findall(r"(?m)(?:^|`)make ([\w-]+)", text), re.findall(r"\]\((?!http)([^)#]+)", text)
    assert "demo" in targets
    assert set(targets) <= set(re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text()))
    assert "docs/settings.md" in links
    assert [link for link in links if not (ROOT / link).exists()] == []
