"""The console in Chromium, on Apache Kafka."""

import json
import re
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from playwright.sync_api import expect

from deploy.kafka.local import LocalKafka
from stream_svdd import wire
from stream_svdd.learning.learner import Verdict
from stream_svdd_topology.broker import clients, topics
from stream_svdd_topology.broker.records import Checkpoint
from stream_svdd_topology.settings import Settings
from tests.e2e.consoles import alert, ask, console, wait_state, write
from tests.e2e.harness import COMMAND, PATIENCE_S, SPIKE, baseline
from tests.e2e.operating import command

expect.set_options(timeout=1000 * PATIENCE_S)
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def tab(page):
    page.set_default_timeout(1000 * PATIENCE_S)
    return page


def press(place, name):
    place.get_by_role("button", name=name, exact=True).first.click()


def filter_by(tab, **fields):
    for name in ("entity", "field", "since", "until"):
        tab.locator(f"#filter [name={name}]").fill(fields.get(name, ""))
    tab.keyboard.press("Enter")


def create_topics(site):
    own = {"name": site.name, "input": site.input, "output": site.output}
    settings = Settings(brokers=site.client["bootstrap_servers"], **own)
    topics.prepare(clients.admin(settings), settings)


def test_a_detector_is_watched_and_operated_from_before_its_first_worker(site, tab):
    rows, detail, models = tab.locator("#rows tbody tr"), tab.locator("#detail"), tab.locator("#models li")
    with console(site) as url:
        tab.goto(url)
        expect(tab.locator("#waiting")).to_contain_text("start a worker first")
        site.create()
        worker = site.worker("--entity", "@key", "--false-alarm-rate", 1e-6)
        site.send(baseline(500))
        expect(tab.locator("#tiles")).to_contain_text("500 of 2,000 events")
        expect(tab.locator("#rows")).to_contain_text("No alerts yet")
        site.send(baseline(1500, 1))
        expect(models).to_have_text([re.compile("v1serving.*passed the gate")])
        expect(tab.locator("#tiles")).to_contain_text("1 scorer, 1 trainer")

        site.send([SPIKE | {"note": MARKUP, "serial": 2**70 + 1}], key=MARKUP.encode())
        site.send([*baseline(500, 2), {"latency": 100, "bytes": 9000, "region": "eu"}])
        expect(rows.filter(has_text="bytes is 9000")).to_have_count(1)
        filter_by(tab, field="latency", entity=MARKUP)
        expect(rows).to_have_text([re.compile(f"{re.escape(MARKUP)}latency is 500, expected (9|10)")])
        rows.get_by_role("button").press("Enter")
        expect(detail.locator(".reasons tbody tr").first).to_contain_text("latency500")
        expect(detail.locator("pre")).to_contain_text(f'"note": "{MARKUP}",\n  "serial": {2**70 + 1}')
        assert tab.locator("main img, dialog img").count() == 0

        press(detail, "Mark as normal")
        expect(models.first).to_contain_text("v2serving")
        worker.wait_for("model_version", 2)
        site.send(baseline(5, 3))  # a scorer swaps between batches
        site.wait_done()
        (place,) = site.send([SPIKE])
        site.wait_done()
        assert place[1] not in [found["source"]["offset"] for found in site.alerts()]
        tab.keyboard.press("Escape")
        expect(rows.get_by_role("button")).to_be_focused()

        press(models, "Roll back")
        press(tab.locator("#confirm"), "Cancel")
        press(models, "Roll back")
        press(tab.locator("#confirm"), "Roll back")
        expect(models).to_contain_text(["v2rolled back", "v1pinned"])
        worker.wait_until(lambda: worker.metric("model_version") == 1)
        press(tab.locator("#marks"), "Undo")
        expect(tab.locator("#marks")).to_be_hidden()

        site.send([SPIKE | {"latency": 500 + number} for number in range(80)])
        incident = tab.locator("#incidents li")
        expect(incident).to_contain_text(re.compile(r"open8\d alerts"))
        press(incident, "Alerts")
        expect(rows.filter(has_text="latency is 579")).to_have_count(1)
        press(incident, "Mark as normal")
        expect(tab.locator("#marks")).to_contain_text("Incidentnormal")
        assert ":incident:" in command(site, "feedback", "list")
        press(tab.locator("#banners"), "Unpin")
        expect(models.first).to_contain_text("v3serving")

        def charted(state):  # a point is two seconds
            return 2 * sum(filter(None, state["series"]["events"])) == worker.metric("events_scored")

        series = wait_state(url, charted)["series"]
        alerts = sum(
            2 * rate * share for rate, share in zip(series["events"], series["share"], strict=True) if share
        )
        assert round(alerts) == worker.metric("alerts")
        assert min(filter(None, series["p50"])) < 1 < max(filter(None, series["p999"]))

        tab.set_viewport_size({"width": 360, "height": 700})
        tab.emulate_media(color_scheme="dark")
        expect(tab.locator("body")).to_have_css("background-color", "rgb(13, 16, 22)")
        expect(tab.locator("html")).to_have_js_property("scrollWidth", 360)


def test_a_flood_is_skipped_in_the_live_list_and_reached_by_a_search(site, tab):
    site.create(site.output, partitions=3)
    create_topics(site)
    write(site, [alert(site, 0), alert(site, 0), {"id": 5}, alert(site, 1, id="another:events:0:1:0")])
    rows = tab.locator("#rows tbody tr")
    with console(site) as url:
        tab.goto(url)
        expect(rows).to_have_count(1)
        expect(tab.locator("#banners")).to_contain_text("No scorer is running")
        write(site, [alert(site, number) for number in range(1, 149_999)], partitions=3)
        write(site, [alert(site, 149_999)])
        expect(rows.first).to_contain_text("2020-01-02 17:39:59")
        expect(rows).to_have_count(50)
        live = ask(url, "state")["alerts"]
        assert live["looked_at"] <= 10_000
        assert 0 < live["skipped"] <= 150_000 - live["looked_at"]
        expect(tab.locator("#flood")).to_be_visible()

        filter_by(tab, since="2020-01-01 10:00:00", until="2020-01-01 10:01:29")
        expect(rows).to_have_count(90)
        expect(rows.first).to_contain_text("2020-01-01 10:01:29")
        filter_by(tab, since="yesterday")
        expect(tab.locator("#toast")).to_contain_text("'yesterday' is not a time")
        press(tab, "Go live")
        press(tab, "Search older alerts")
        expect(tab.locator("#mode")).to_have_text("From the topic")
        expect(rows.nth(99)).to_be_attached()

        def search(**wanted):
            pages = [ask(url, "search", filter=wanted)]
            while pages[-1]["rest"]:
                pages.append(ask(url, "search", filter=wanted, rest=pages[-1]["rest"]))
            assert max(len(found["rows"]) for found in pages) <= 100
            found = [row for found in pages for row in found["rows"]]
            return found, sorted(row["source"]["offset"] for row in found), sum(p["looked_at"] for p in pages)

        found, numbers, looked_at = search(since="2020-01-01T10:00:00Z", until="2020-01-01T10:09:59Z")
        assert numbers == list(range(36_000, 36_600))
        assert looked_at < 90_000
        assert search(entity="host-7")[1] == list(range(7, 150_000, 1000))
        place = found[0]["partition"], found[0]["offset"]
        assert json.loads(ask(url, "event", id=found[0]["id"], place=place)["text"]) == SPIKE
        assert "Marked" in ask(url, "order", action="normal", id=found[0]["id"], place=place)

        ranges = [{"topic": site.input, "partition": 0, "first": 1000, "last": 140_000}]
        period = {"start": alert(site, 1000)["time"], "end": alert(site, 140_000)["time"], "ranges": ranges}
        incident = {
            "id": f"{site.name}:incident:0:1000:0",
            "state": "closed",
            "events": 9,
            "alerts": 9,
            "epoch": 1,
        }
        site.send([incident | period], topic=f"{site.name}.incidents")
        assert "Marked" in ask(url, "order", action="normal", id=incident["id"])


def test_an_outage_is_shown_and_recovered_from(kafka, new_site, tab):
    rows = tab.locator("#rows tbody tr")
    with LocalKafka(heap_mb=256) as broker:
        site = new_site(broker.brokers)
        create_topics(site)
        write(site, [alert(site, 0)])
        with console(site) as url:
            tab.goto(url)
            expect(rows).to_have_count(1)
            broker.kill()
            expect(tab.locator("#health")).to_have_text("Not updating")
            expect(rows).to_have_count(1)
            broker.start()
            write(site, [alert(site, 1)])
            expect(rows).to_have_count(2)
            expect(tab.locator("#health")).to_have_text("No scorer")
        expect(tab.locator("#health")).to_have_text("Disconnected")


def test_the_token_is_asked_for_once_and_no_script_can_read_its_cookie(site, tab):
    create_topics(site)
    with console(site, console_token="correct horse battery staple") as url:
        tab.goto(url)
        for token, place, text in (
            ("wrong", "#toast", "not the token"),
            ("correct horse battery staple", "#name", site.name),
        ):
            tab.get_by_label("token").fill(token)
            tab.keyboard.press("Enter")
            expect(tab.locator(place)).to_contain_text(text)
        tab.reload()
        expect(tab.locator("#rows")).to_contain_text("No alerts yet")
        (cookie,) = tab.context.cookies()
        assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")
        assert "horse" not in cookie["value"]


def test_the_gates_verdicts_are_listed_newest_first(site, tab):
    create_topics(site)
    saved = wire.unpack((Path(__file__).parents[1] / "stored/v1/checkpoint.msgpack").read_bytes(), Checkpoint)
    saved.memory.verdicts = [
        Verdict(outcome="passed", time_ms=1000, events=0, version=4),
        Verdict(outcome="rolled back", time_ms=2000, events=0, version=4, reason="it flooded"),
        Verdict(outcome="refused", time_ms=3000, events=0, reason=f"no field but {MARKUP}"),
    ]
    site.send([wire.pack(saved)], topic=f"{site.name}.state", key=b"trainer:1")
    with console(site) as url:
        tab.goto(url)
        expect(tab.locator("#models li")).to_have_text(
            [
                f"Candidaterefused1970-01-01 00:00:03 · no field but {MARKUP}",
                "v4rolled back1970-01-01 00:00:01 · passed the gate; then it flooded",
            ]
        )


def test_status_shows_a_model_file_and_a_trainer_that_does_not_retrain(site, baseline_model):
    site.create()
    worker = site.worker(
        "--model-file", baseline_model, "--no-retrain", "--false-alarm-rate", 0.01
    ).wait_ready()

    def told():
        status = json.loads(command(site, "status", "--json"))
        return status["model_source"] and status

    status = worker.wait_until(told)
    assert (status["model"], status["model_version"], status["model_source"]) == ("elt", 1, "--model-file")
    assert (status["training"], status["false_alarm_rate"]) == (
        "off: the trainer runs with --no-retrain",
        0.01,
    )


def test_the_demo_serves_a_console_that_takes_orders_though_its_port_is_busy():
    with ExitStack() as stack:
        with suppress(OSError):  # then it is busy already
            stack.enter_context(socket.create_server(("127.0.0.1", 6067)))
        demo = subprocess.Popen(
            [*COMMAND, "demo"],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
        )
        try:
            url = next(line.split()[-1] for line in demo.stderr if "console is at" in line)
            assert not url.endswith(":6067")
            row = wait_state(url, lambda state: state["alerts"]["rows"])["alerts"]["rows"][0]
            ask(url, "order", action="normal", id=row["id"], place=(row["partition"], row["offset"]))
            wait_state(url, lambda state: state["fleet"]["status"]["model_version"] > 1)
            for _ in range(2):  # a second click does no more
                assert "Withdrew model 2. Pinned model 1." in ask(url, "order", action="rollback", version=2)
            wait_state(url, lambda state: state["fleet"]["status"]["model_version"] == 1)
        finally:
            demo.send_signal(signal.SIGINT)
            summary, errors = demo.communicate(timeout=PATIENCE_S)
    assert demo.returncode == 0, errors
    assert "Traceback" not in errors
    assert re.search(r"^alerts +[1-9]", summary, re.MULTILINE)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_demo_that_is_told_to_end_takes_its_worker_along(ending):
    demo = subprocess.Popen(
        [*COMMAND, "demo"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL),
    )
    assert any("until Ctrl-C" in line for line in demo.stderr)
    demo.send_signal(ending)
    summary, errors = demo.communicate(timeout=PATIENCE_S)  # a worker left behind would hold the pipes open
    assert demo.returncode == 0, errors
    assert re.search(r"^events +[1-9]", summary, re.MULTILINE)
