"""``backtest --report``: the page, as a browser shows it."""

import json
import re

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from stream_svdd.errors import UserError
from stream_svdd.learning.job import Job, Refusal
from stream_svdd_topology.cli import root
from stream_svdd_topology.report.timeline import Timeline
from tests.traffic import baseline, shifted

START_S = 1_700_000_000
MARKUP = "</script><!--<script>window.ran=1</script><img src=x onerror=window.ran=1>\u2028"


def command(*arguments):
    result = CliRunner().invoke(root, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def write(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def backtest(data, *arguments):
    """The report's path and its data, and what the command printed."""
    report = data.with_suffix(".html")
    facts = json.loads(command("backtest", data, "--report", report, "--json", "--warmup", 1000, *arguments))
    inert = re.search(r'id="data">(.*?)</script>', report.read_text("utf-8"), re.DOTALL)[1]
    return report, json.loads(inert), facts


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """One long incident, two lone outliers that are milder than any of its rows, and one wrong time."""
    events = baseline(
        7000, label=0, at=lambda n: START_S + n, trace_id=lambda n: f"t{n}", user={"secret": "hunter2"}
    )
    events[3000:3300] = shifted(events[3000:3300], latency=5000, label=1)
    events[1500]["bytes"], events[1500]["label"] = 4000, 1
    events[6500]["latency"], events[6500]["label"] = 20, 1
    events[5000]["at"] = 0
    folder = tmp_path_factory.mktemp("report")
    options = "--label", "label", "--time", "at", "--private", "user.secret", "-o", folder / "verdicts.jsonl"
    return backtest(write(folder / "events.jsonl", events), *options)


def test_the_page_tells_what_the_run_found_and_fetches_nothing(labelled, page):
    report, _, facts = labelled
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())

    def part(name):
        return page.get_by_role("region", name=name)

    expect(part("Summary")).to_contain_text("It caught 3 of 3 labelled episodes")
    expect(part("Summary")).to_contain_text(
        f"{facts['outliers']} of 7,000 rows alerted in 118 min of traffic"
    )
    expect(part("Scores over time").locator("canvas")).to_have_count(2)
    expect(part("Precision and recall")).to_contain_text(f"{facts['average_precision']:.2f}")
    expect(part("Fields used").get_by_role("row", name="region")).to_contain_text("category")
    expect(part("Fields left out").get_by_role("row", name="trace_id")).to_contain_text("an identifier")
    expect(part("Incidents")).to_contain_text("2023-11-14 23:03:20")
    alert = part("Top alerts").locator("details", has_text="bytes is 4")
    alert.locator("summary").click()
    expect(alert.get_by_text("t1500")).to_be_visible()
    assert requests == [report.as_uri()]


def test_one_incident_does_not_fill_the_top_alerts(labelled):
    alerts = labelled[1]["alerts"]
    inside = [alert for alert in alerts if 3000 < alert["row"] <= 3400]
    assert 1 <= len(inside) <= 3
    (step,) = (alert for alert in inside if alert["reasons"][0]["value"] > 5000)
    assert (step["alike"] >= 290, step["incident"]) == (True, True)
    lone = {alert["row"]: alert["reasons"][0] for alert in alerts}
    assert (lone[1501]["field"], lone[1501]["value"]) == ("bytes", 4000)
    assert (lone[6501]["field"], lone[6501]["expected"]) == ("latency", pytest.approx(100, abs=10))


def test_the_figures_agree_with_the_verdicts(labelled):
    report, data, facts = labelled
    verdicts = [json.loads(line) for line in report.with_name("verdicts.jsonl").read_text().splitlines()]
    for budget in data["budgets"]:
        assert budget["alerts"] == sum(verdict["p_value"] < budget["rate"] for verdict in verdicts)
    (chosen,) = (budget for budget in data["budgets"] if budget["rate"] == 0.001)
    assert (chosen["precision"], chosen["recall"]) == (facts["precision"], facts["recall"])
    timeline = data["timeline"]
    assert (sum(timeline["alerts"]), sum(timeline["swaps"])) == (facts["outliers"], facts["models"] - 1)
    assert max(timeline["highest"]) == pytest.approx(max(v["score"] for v in verdicts), abs=1e-3)


def test_a_private_field_is_not_in_the_page(labelled):
    assert not re.search("hunter2|secret", labelled[0].read_text("utf-8"))


def test_nor_is_one_that_the_starting_model_knows_or_that_a_mixed_column_holds(tmp_path):
    events = baseline(
        1200, salary=lambda n: 7000 + n % 50, user=lambda n: [{"pin": "hunter2"}, "guest"][n % 2]
    )
    events[1100] |= {"salary": 987654321, "latency": 900}
    data = write(tmp_path / "events.jsonl", events)
    command("train", data, "-o", tmp_path / "model")
    private = "--private", "salary", "--private", "user.pin"
    report, found, _ = backtest(data, "--model-file", tmp_path / "model", *private)
    assert found["alerts"][0]["row"] == 1101
    assert not re.search(r"salary|987654321|hunter2|user\.pin", report.read_text("utf-8"))


def test_names_and_values_stay_text(tmp_path, page):
    events = [event | {MARKUP: "plain", "note": MARKUP} for event in baseline(1200)]
    events[1100] |= {MARKUP: MARKUP + "new", "bytes": 1e999, "serial": 2**62 + 1}
    page.goto(backtest(write(tmp_path / "<b>events.jsonl", events))[0].as_uri())
    expect(page.get_by_role("heading", level=1)).to_have_text("Backtest of <b>events.jsonl")
    expect(page.get_by_role("region", name="Fields used")).to_contain_text(MARKUP)
    expect(page.get_by_role("region", name="Top alerts")).to_contain_text(MARKUP + "new")
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [None, 2, 0]


def test_a_file_that_was_all_warm_up_gets_no_approval(tmp_path, page):
    page.goto(backtest(write(tmp_path / "events.jsonl", baseline(150)))[0].as_uri())
    expect(page.get_by_role("region", name="Summary")).to_contain_text("too short to tell")


def test_refused_candidates_are_shown_with_their_reason(tmp_path, page, monkeypatch):
    fit = Job.run
    monkeypatch.setattr(Job, "run", lambda job: Refusal("it collapsed") if job.serving else fit(job))
    report, data, facts = backtest(write(tmp_path / "events.jsonl", baseline(8000)))
    assert sum(data["timeline"]["refusals"]) == facts["models_refused"] > 1
    page.goto(report.as_uri())
    expect(page.get_by_role("region", name="Scores by row")).to_contain_text("Candidate refused")
    expect(page.get_by_role("row", name="it collapsed")).to_have_count(facts["models_refused"])


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        ("events.html", "also an input"),
        ("verdicts.csv", "ends in .html"),
        ("-", "ends in .html"),
        ("nowhere/report.html", "cannot write nowhere/report.html"),
        ("older.html", "cannot read"),
    ],
)
def test_a_bad_path_is_refused_before_any_row_is_read_and_no_file_is_harmed(
    tmp_path, monkeypatch, report, cause
):
    monkeypatch.chdir(tmp_path)
    before = dict.fromkeys(["events.html", "verdicts.csv", "older.html"], "{broken")
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=cause):
        command("backtest", "events.html", "-o", "verdicts.csv", "--report", report)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == before


@settings(max_examples=15)
@given(st.integers(0, 199_999), st.sampled_from([0, 2.5e14]), st.integers(1000, 50_000), st.booleans())
def test_a_lone_spike_keeps_its_place_in_a_long_timeline_despite_a_wrong_clock(spike, stray, size, shuffled):
    times, scores = 1000.0 * (START_S + np.arange(200_000)), np.full(200_000, 0.5)
    scores[spike], times[spike - 7] = 9, stray
    order = np.random.default_rng(0).permutation(len(times)) if shuffled else np.arange(len(times))
    timeline = Timeline()
    for rows in np.array_split(order, len(order) // size):
        none = np.zeros(len(rows))
        timeline.add(times[rows], scores[rows], labelled=none, version=none, swaps=none, refusals=none)
    data = timeline.data()
    assert 500 <= len(data["starts"]) <= 1000
    assert (sum(data["rows"]), sum(data["alerts"])) == (200_000, 1)
    assert 0 <= times[spike] - data["starts"][data["highest"].index(9)] < data["width"]


def test_a_field_that_is_named_like_a_label_is_pointed_out(tmp_path, page):
    data = write(tmp_path / "events.jsonl", baseline(150, anomaly=lambda n: int(n % 10 == 0)))
    for options, hints in ((), 1), (("--label", "anomaly"), 0):
        page.goto(backtest(data, *options)[0].as_uri())
        summary = page.get_by_role("region", name="Summary")
        expect(summary).to_be_visible()
        expect(summary.get_by_text("anomaly was used as a field")).to_have_count(hints)
