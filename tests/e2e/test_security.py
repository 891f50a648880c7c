import json
import re
from pathlib import Path

import pytest

from stream_svdd.errors import UserError
from stream_svdd_topology.broker import clients, topics
from stream_svdd_topology.settings import Settings
from tests.e2e import consoles
from tests.e2e.harness import PATIENCE_S, SPIKE, baseline, wait_until
from tests.e2e.operating import attempt, command, mistake
from tests.e2e.secured import PASSWORD, WAYS, secured_kafka

DOCS = (Path(__file__).parents[2] / "docs/security.md").read_text()
WORKER, EXACTLY_ONCE = "`worker`", "`worker --exactly-once`, in addition"
OPERATOR = "`status`, `models`, `feedback`"


@pytest.fixture(scope="module")
def cluster(kafka, tmp_path_factory):
    with secured_kafka(tmp_path_factory.mktemp("secured")) as cluster:
        (cluster.folder / "wrong").write_text("hunter2")
        yield cluster


@pytest.fixture
def site(cluster, new_site):
    return new_site(cluster.brokers)


@pytest.fixture
def spike_file(tmp_path):
    (tmp_path / "spike.jsonl").write_text(json.dumps(SPIKE))
    return tmp_path / "spike.jsonl"


def documented(site, *who):
    """The rights that the docs list for these clients."""
    rights = []
    for client, operation, resource, names in re.findall(
        r"^\| (.+) \| (\w+) \| (\w+) \| (.+) \|$", DOCS, re.M
    ):
        names = names.replace("NAME", site.name).replace("INPUT", site.input).replace("OUTPUT", site.output)
        rights += [(operation, resource, name) for name in re.findall("`(.+?)`", names) if client in who]
    assert rights
    return rights


def settings_of(site, **given):
    return Settings(name=site.name, input=site.input, output=site.output, **given)


def login(cluster, user):
    return *(
        flag.removeprefix("-X") for flag in cluster.flags("PLAIN", user)[2:]
    ), f"sasl.password={PASSWORD}"


def last_words(worker):
    assert worker.process.wait(PATIENCE_S) == 1
    assert "Traceback" not in worker.output
    return worker.output.splitlines()[-1]


def create_topics_as_told(site, cluster):
    """Let a worker fail for want of its topics, and make those that it names."""
    cluster.grant(documented(site, WORKER))
    told = last_words(site.worker(*cluster.flags("PLAIN", "limited"))).partition("allow access to: ")[2]
    for recipe in told.split("; "):
        site.create(recipe.split()[0], configs=dict(re.findall(r"([\w.]+)=(\w+)", recipe)))


@pytest.mark.parametrize("way", WAYS)
def test_every_command_logs_in(site, cluster, baseline_model, spike_file, way):
    flags = cluster.flags(way)
    command(site, "models", "publish", baseline_model, *flags)
    command(site, "send", spike_file, *flags)
    worker = site.worker(*flags, "--role", "scorer", "-X", "log_level=7", "-X", "debug=security,conf")
    worker.wait_for("alerts")
    alert = json.loads(command(site, "alerts", "--limit", 1, *flags))
    command(site, "feedback", "outlier", alert["id"], *flags)
    assert json.loads(command(site, "status", "--json", *flags))["marks"] == 1
    assert "security.protocol = " in worker.output
    assert PASSWORD not in worker.output


def test_a_failed_connection_names_its_cause_and_no_secret(site, cluster):
    tls, at = cluster.flags("TLS"), cluster.addresses
    for flags, cause in [
        (cluster.flags("PLAIN", secret="wrong"), "Invalid username or password"),
        (cluster.flags("SCRAM-SHA-512", secret="wrong"), "invalid credentials"),
        (cluster.flags("OAUTHBEARER", secret="wrong"), "invalid_client"),
        (cluster.flags("mutual TLS", secret="wrong"), "ssl.key.location failed"),
        (cluster.flags("PLAIN", secret="hunter2"), "--kafka-file for sasl.password: No such file"),
        ([*tls, f"-Xssl.ca.location={cluster.folder / 'root.pem'}"], "certificate could not be verified"),
        (["--brokers", at["SHUT"]], "Connection refused"),
        (["--brokers", at["ASTRAY"]], f"advertises {at['SHUT']}"),
        (["--brokers", at["TLS"]], "security.protocol"),
        (["-X", "sasl.pasword=hunter2"], 'No such configuration property: "sasl.pasword"'),
        (["-X", "hunter2"], "expected KEY=VALUE"),
    ]:
        line = mistake(site, "status", *flags)
        assert cause in line
        assert "hunter2" not in line
    worker = site.worker(*cluster.flags("PLAIN", secret="wrong"))
    assert "Invalid username or password" in last_words(worker)
    assert "hunter2" not in worker.output


def test_a_worker_needs_the_documented_acls_and_no_others(site, cluster):
    create_topics_as_told(site, cluster)
    flags, rights = cluster.flags("PLAIN", "limited"), documented(site, WORKER, EXACTLY_ONCE)

    def use_every_topic(worker, incidents):
        site.send([*baseline(2000, seed=incidents), b"broken"])
        worker.wait_for("model_version")
        site.wait_alerts(site.send([SPIKE] * 50 + baseline(1000))[:50])
        wait_until(lambda: len(site.incidents()) >= incidents)
        assert worker.stop() == 0
        assert "uthoriz" not in worker.output

    use_every_topic(site.worker(*flags, "--retrain-interval", "0s", "--no-retrain"), incidents=2)
    cluster.grant(rights)
    use_every_topic(site.worker(*flags, "--retrain-interval", "0s", "--no-retrain", "--exactly-once"), 4)
    assert len(site.rejects()) == 2
    assert site.records(f"{site.name}.state")

    settings = settings_of(site, brokers=cluster.addresses["SASL"], kafka=login(cluster, "limited"))
    admin = clients.admin(settings)
    for right in rights:
        _, resource, name = right
        cluster.grant([other for other in rights if other != right])
        if resource == "Topic":  # what a worker does first, without the seconds that a process takes
            with pytest.raises(UserError, match=re.escape(name)):
                topics.prepare(admin, settings)
        else:
            line = last_words(site.worker(*flags, "--exactly-once"))
            assert re.search(rf"{resource.removesuffix('Id')}.*authorization failed", line, re.IGNORECASE)


def test_each_command_needs_its_documented_acls_and_no_others(site, cluster, baseline_model, spike_file):
    site.create(site.input)
    site.create(site.output)
    command(site, "models", "publish", baseline_model)
    alert = {"id": f"{site.name}:{site.input}:0:0:0", "source": {"partition": 0, "offset": 0}, "event": SPIKE}
    site.send([alert], topic=site.output)
    flags = cluster.flags("PLAIN", "limited")
    for arguments, shared, own in [
        (("models", "list"), (), OPERATOR),
        (("status",), (OPERATOR,), "`status`, in addition"),
        (("models", "publish", baseline_model), (OPERATOR,), "`models`, to give orders"),
        (("feedback", "normal", alert["id"]), (OPERATOR,), "`feedback`, to make marks"),
        (("send", spike_file), (), "`send`"),
        (("alerts", "--limit", 1), (), "`alerts`"),
    ]:
        rights = documented(site, *shared, own)
        cluster.grant(rights)
        assert attempt(site, *arguments, *flags)[::2] == (0, "")
        for right in documented(site, own):
            cluster.grant([other for other in rights if other != right])
            line = mistake(site, *arguments, *flags)
            assert re.search("authorization failed|may see", line, re.IGNORECASE), (right, line)


def test_the_console_needs_no_more_than_its_documented_acls(site, cluster):
    settings = settings_of(site, brokers=cluster.addresses["SASL"], kafka=login(cluster, "root"))
    topics.prepare(clients.admin(settings), settings)
    site.send([consoles.alert(site, 0)], topic=site.output)
    cluster.grant(documented(site, "`console`"))
    with consoles.console(site, brokers=settings.brokers, kafka=login(cluster, "limited")) as url:
        (row,) = consoles.wait_state(url)["alerts"]["rows"]
        assert consoles.ask(url, "search")["rows"] == [row]
        order = b'{"action": "normal", "id": "%s", "place": [0, 0]}' % row["id"].encode()
        assert "lacks Write" in consoles.request(f"{url}/api/order", order, **{consoles.HEADER: "1"})[1]
        cluster.grant(documented(site, "`console`", "`console`, to give orders"))
        assert "Marked" in consoles.ask(url, "order", **json.loads(order))


@pytest.mark.parametrize(("suffix", "policy"), [(".models", "delete"), ("-outliers", "compact")])
def test_a_topic_that_would_lose_records_is_refused(site, suffix, policy):
    site.create(site.name + suffix, configs={"cleanup.policy": policy})
    settings = settings_of(site, brokers=site.client["bootstrap_servers"])
    with pytest.raises(UserError, match=f"{suffix}' has cleanup.policy={policy}"):
        topics.prepare(clients.admin(settings), settings)


def test_private_fields_reach_no_topic_and_no_log(site):
    site.create()
    flags = "--private", "user.email", "--private", "card", "--private", "notes", "--entity", "host"
    worker = site.worker(*flags)

    def planted(events):
        # One is a category that a model would store, one a number that it would learn, and one is a list.
        return [
            {"user": {"email": f"planted-{n % 3}", "age": 30 + n % 7}, "card": 4242424242 + n % 5}
            | {"notes": [{"text": "planted"}], "host": "a"}
            | event
            for n, event in enumerate(events)
        ]

    site.send(planted(baseline(2000)))
    odd = [SPIKE, SPIKE | {"user.email": "planted"}, SPIKE | {"card": "planted", "bytes": float("nan")}]
    alerts = site.wait_alerts(site.send(planted(odd)))
    site.send([b'{"card": "planted', b'"planted"', b'{"card": "planted\xff"}'], key=b"planted")
    site.wait_done()
    command(site, "feedback", "normal", alerts[0]["id"])
    worker.wait_for("model_version", 2)
    site.send(planted([SPIKE]))  # the mark works on an entity's redacted event too
    site.wait_done()
    assert site.alerts()[-1] == alerts[-1]
    page = worker.get("/metrics")[1]
    assert worker.stop() == 0

    assert alerts[0]["event"] == SPIKE | {"user": {"age": 30}, "host": "a"}
    assert [reject.keys() for reject in site.rejects()] == [{"schema", "source", "reason"}] * 3
    assert json.loads(command(site, "models", "show", "--json"))["numbers"] == [
        "user.age",
        "latency",
        "bytes",
    ]
    written = {"log": worker.output.encode(), "metrics": page.encode()}
    for topic in (
        site.output,
        *(f"{site.name}.{s}" for s in ("rejected", "samples", "models", "control", "state", "entities")),
    ):
        written[topic] = b"".join((r.key or b"") + (r.value or b"") for r in site.records(topic))
    for place, content in written.items():
        assert content, place
        assert not re.search(b"planted|42424242|card", content), place  # stored numbers show by name
