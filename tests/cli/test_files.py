"""``train``, ``score`` and ``backtest``, and settings, as a user runs them."""

import csv
import json
import os
import subprocess
import sys

import pytest

from tests.traffic import baseline, shifted

START_S = 1_700_000_000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    events = baseline(3000, label=0, host=lambda n: ["prod-1", "test-1"][n % 2], at=lambda n: START_S + n)
    events[2500:2510] = shifted(events[2500:2510], latency=200, label=1)
    events[2700:2704] = shifted(events[2700:2704], latency=-80, label=1)
    with (folder / "events.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(events[0]))
        writer.writeheader()
        writer.writerows(events)
    run(folder, "train", "events.csv", "-o", "model", "--label", "label")
    return folder


def run(folder, *arguments, status=0, **environment):
    command = [sys.executable, "-m", "stream_svdd_topology", *arguments]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def facts(folder, *arguments, **environment):
    return json.loads(run(folder, *arguments, "--json", **environment).stdout)


def verdicts(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def flagged(path):
    return {number for number, row in enumerate(verdicts(path)) if float(row["score"]) > 1}


def test_score_gives_a_verdict_for_each_row_in_order(folder):
    result = facts(folder, "score", "model", "events.csv", "-o", "scored.csv", "--label", "label")
    rows = verdicts(folder / "scored.csv")
    assert list(rows[0]) == ["score", "p_value", "outlier", "model_version"]
    assert len(rows) == result["rows"] == 3000
    assert all((row["outlier"] == "true") == (float(row["score"]) > 1) for row in rows)
    assert flagged(folder / "scored.csv") >= {*range(2500, 2510), *range(2700, 2704)}
    assert (result["recall"], result["episodes_caught"], result["median_delay_events"]) == (1, 2, 0)


def test_a_backtest_repeats_itself_and_never_learns_the_label(folder):
    result = facts(folder, "backtest", "events.csv", "-o", "a.jsonl", "--label", "label", "--warmup", "1000")
    run(folder, "backtest", "events.csv", "-o", "b.jsonl", "--ignore", "label", "--warmup", "1000")
    assert (folder / "a.jsonl").read_bytes() == (folder / "b.jsonl").read_bytes()
    assert result["rows"] == 3000
    assert result["average_precision"] > 0.95
    assert result["incidents"] >= 1


def test_a_flag_beats_a_variable_which_beats_the_config_file(folder):
    (folder / "rate.toml").write_bytes(b"\xef\xbb\xbffalse-alarm-rate = 0.2\r\n")
    command = "score", "model", "events.csv", "--config", "rate.toml"
    by_file = facts(folder, *command)["outliers"]
    by_variable = facts(folder, *command, STREAM_SVDD_FALSE_ALARM_RATE="0.05")["outliers"]
    by_flag = facts(folder, *command, "--false-alarm-rate", "0.005", STREAM_SVDD_FALSE_ALARM_RATE="0.05")
    assert by_file > 2 * by_variable > 4 * by_flag["outliers"] > 0


@pytest.mark.parametrize(
    ("rules", "kept"),
    [
        ('[rules.fields.latency]\ndirection = "rises"', range(2500, 2510)),
        ('[rules.fields.latency]\ndirection = "falls"', range(2700, 2704)),
        ("[rules.fields.latency]\nleast_change = 150", range(2500, 2510)),
        ('entity = "host"\n[[rules.mute]]\nentity = "test-*"', [*range(2500, 2510, 2), 2700, 2702]),
        (
            'time = "at"\n[[rules.mute]]\nstart = 2023-11-14T22:50:00Z\nend = 2023-11-14T22:56:00Z',
            range(2700, 2704),
        ),
    ],
)
def test_rules_suppress_and_count_only_what_they_name(folder, rules, kept):
    (folder / "rules.toml").write_text(rules)
    result = facts(
        folder, "backtest", "events.csv", "-o", "ruled.csv", "--config", "rules.toml", "--label", "label"
    )
    assert flagged(folder / "ruled.csv") & {*range(2500, 2510), *range(2700, 2704)} == set(kept)
    assert result["suppressed_by_rules"] >= 14 - len(kept)


def test_a_private_field_stays_out_of_a_trained_model(folder):
    run(folder, "train", "events.csv", "-o", "discreet", STREAM_SVDD_PRIVATE="host")
    assert b"prod-1" in (folder / "model").read_bytes()
    assert b"prod-1" not in (folder / "discreet").read_bytes()


def test_rules_choose_fields_and_overrule_the_guess_at_a_type(folder):
    (folder / "use.toml").write_text(
        '[rules]\nuse = ["at", "label", "latency"]\nfields.at.type = "number"\nfields.label.type = "category"'
    )
    result = facts(folder, "train", "events.csv", "-o", "chosen", "--config", "use.toml")
    assert (result["numbers"], result["categories"]) == (["latency", "at"], ["label"])


@pytest.mark.parametrize(
    ("arguments", "config", "cause"),
    [
        ("backtest events.csv --warmup 3", "", "minimum is 100"),
        ("backtest events.csv --ignore latncy", "", "nearest is 'latency'"),
        ("score model events.csv --entity hots", "", "nearest is 'host'"),
        ("backtest events.csv --time region", "", "not ISO 8601"),
        ("backtest events.csv --retrain-interval soon", "", "not a duration"),
        ("backtest events.csv", "warmpu = 500", "nearest is 'warmup'"),
        ("backtest events.csv", "[rules.fields.latency]\ndirecton = 'rises'", "nearest is 'direction'"),
        ("backtest events.csv", "[rules.fields.latenzy]\ndirection = 'rises'", "nearest is 'latency'"),
        ("backtest events.csv", "[[rules.mute]]\nentity = 'test-*'", "no --entity"),
        ("score events.csv events.csv", "", "events.csv is cut off or is not a model file"),
        ("score model events.csv -o events.csv", "", "also an input"),
        ("train nothing.csv -o model", "", "nothing.csv"),
    ],
)
def test_a_mistake_gets_one_line_that_names_the_cause(folder, arguments, config, cause):
    (folder / "mistake.toml").write_text(config)
    command = [sys.executable, "-m", "stream_svdd_topology", *arguments.split(), "--config", "mistake.toml"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode in (1, 2)
    assert len(done.stderr.splitlines()) == 1
    assert cause in done.stderr


def test_a_backtest_warns_when_the_file_is_all_warm_up(folder):
    assert "a smaller --warmup" in run(folder, "backtest", "events.csv", "--warmup", "3000").stderr
    assert "--warmup" not in run(folder, "backtest", "events.csv").stderr


def test_the_list_of_commands_cuts_no_summary_short(folder):
    assert "..." not in run(folder, "--help", COLUMNS="80").stdout.partition("Commands:")[2]
