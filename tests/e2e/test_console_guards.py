"""What the console refuses."""

import json
import subprocess

import pytest

from stream_svdd_topology.console.guard import HEADER
from tests.e2e.consoles import console, request
from tests.e2e.harness import COMMAND, PATIENCE_S
from tests.e2e.operating import mistake

TOKEN = "correct horse battery staple"
OURS = {HEADER: "1"}
PATHS = "state", "search", "event", "order"


def test_only_its_own_page_under_a_loopback_name_is_answered(site):
    with console(site) as url:
        port = url.rpartition(":")[2]
        for host in ("localhost", "127.0.0.1", "[::1]"):
            own = {"Host": f"{host}:{port}", "Origin": f"http://{host}:{port}"}
            assert request(f"{url}/api/state", b"{}", **OURS, **own)[0] == 200
        for headers in (
            {},
            OURS | {"Origin": "http://other.example"},
            OURS | {"Origin": "http://127.0.0.1:1"},
            OURS | {"Origin": "null"},
            OURS | {"Host": f"other.example:{port}", "Origin": f"http://other.example:{port}"},
            OURS | {"Host": "127.0.0.1.other.example"},
        ):
            assert {request(f"{url}/api/{path}", b"{}", **headers)[0] for path in PATHS} == {403}, headers
        assert request(f"{url}/api/order", **OURS)[0] == 405
        for status, _, headers in (request(url), request(url, Host="other.example")):
            assert "default-src 'none'" in headers["Content-Security-Policy"], status
            assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
            assert "Access-Control-Allow-Origin" not in headers


def test_a_bad_request_is_answered_with_its_cause(site):
    site.create(site.output)
    with console(site) as url:
        for path, body, cause in (
            ("state", "{", "truncated"),
            ("search", '{"filter": {"until": "soon"}}', "'soon' is not a time"),
            ("event", '{"id": "x", "place": [9, 9]}', "no longer in topic"),
            ("event", '{"id": "x", "place": [0, -1]}', "place"),
            ("order", '{"action": "delete"}', "action"),
            ("order", '{"action": "unpin"}', "start a worker first"),
        ):
            status, text, _ = request(f"{url}/api/{path}", body.encode(), **OURS)
            assert (status, cause in text) == (400, True), text


def test_the_command_takes_its_token_from_a_file_and_never_prints_it(site, tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    arguments = [*COMMAND, "console", "--http", "127.0.0.1:0", "--token-file", tmp_path / "token"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(arguments, env=site.env, text=True, **pipes) as process:
        try:
            url = (first := process.stdout.readline()).split()[-1]
            forged = {"Cookie": f"stream-svdd-{url.rpartition(':')[2]}={'0' * 64}"}
            for headers in (OURS, OURS | forged):
                assert {request(f"{url}/api/{path}", b"{}", **headers)[0] for path in PATHS} == {401}
            for wrong in (b"", TOKEN[:-1].encode(), b"\xff"):
                assert request(f"{url}/api/sign-in", wrong, **OURS)[0] == 401
            named = OURS | {"Host": "console.example", "Origin": "https://console.example"}
            cookie = request(f"{url}/api/sign-in", TOKEN.encode(), **named)[2]["Set-Cookie"]
            assert "Secure" in cookie
            state = request(f"{url}/api/state", b"{}", Cookie=cookie.partition(";")[0], **named)[1]
            assert json.loads(state)["detector"]["name"] == site.name
            assert request(f"{url}/healthz")[:2] == (200, "ok\n")
        finally:
            process.terminate()
            output = first + "".join(process.communicate(timeout=PATIENCE_S))
    assert process.returncode == 0, output
    assert "horse" not in output


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--http", "0.0.0.0:0"), "not a loopback address, so the console needs a token"),
        (("--http", "[::]:0"), "needs a token"),
        (("--token", "horse"), "at least 16 characters"),
        (("--token-file", "horse"), "cannot read the --token-file: No such file"),
    ],
)
def test_an_unsafe_start_is_refused(new_site, flags, cause):
    line = mistake(new_site("127.0.0.1:0"), "console", *flags)
    assert cause in line
    assert "horse" not in line


def test_a_busy_port_is_named(site):
    with console(site) as url:
        assert "choose another with --http" in mistake(site, "console", "--http", url.removeprefix("http://"))
