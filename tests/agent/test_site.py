"""What an agent serves."""

import contextlib
import re
import socket
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.agent import DIRECT, agent_of
from support.profiles import needs_perf_events, own_part
from support.run import run, unspool, wait_for
from support.saved_profiles import stacks_of

pytestmark = needs_perf_events


@pytest.fixture(scope="module")
def agent(service):
    """No interval ends, so all that it serves is of the open one."""
    with agent_of(service, interval=3600) as running:
        yield running


def connect(agent, request=b""):
    connection = socket.create_connection(("127.0.0.1", int(agent.url.split(":")[-1])), timeout=30)
    connection.sendall(request)
    return connection


def status_of(agent, path, **options):
    try:
        return DIRECT.open(urllib.request.Request(agent.url + path, **options), timeout=30).status
    except urllib.error.HTTPError as refusal:
        return refusal.code


def test_the_page_shows_the_open_interval(agent, tmp_path):
    def page():
        reply = agent.get("/")
        assert reply.headers["Content-Type"] == "text/html; charset=utf-8"
        (tmp_path / "page.html").write_bytes(reply.read())
        return stacks_of(tmp_path / "page.html")

    assert own_part(wait_for(page), "serve") == ["main", "prefork", "serve"]


def test_pprof_scrapes_the_seconds_that_it_asks_for(agent, tmp_path):
    agent.get("/").read()  # the first naming is slow, and would delay the start
    top = run("go", "tool", "pprof", "-symbolize=none", "-top", "-cum", "-seconds=2",
              f"{agent.url}/debug/pprof/profile",
              env={"PPROF_TMPDIR": tmp_path, "HOME": tmp_path, "PATH": "/usr/bin"}).stdout
    assert 1.5 < float(re.search(r"Duration: ([\d.]+)s", top)[1]) < 3
    assert re.search(r"(100|9\d\.\d+)% +serve\n", top), top


def test_the_metrics_count_what_has_happened(agent):
    agent.get("/").read()
    assert agent.get("/metrics").headers["Content-Type"].startswith("text/plain; version=0.0.4")
    samples = agent.metric("unspool_samples_total")
    sampled = agent.metric("unspool_sampled_cpu_seconds_total")
    assert sampled == pytest.approx(samples / 499, rel=0.1)
    assert agent.metric("unspool_watched_cpu_seconds_total") > 0
    assert agent.metric("process_resident_memory_bytes") == pytest.approx(
        agent.status_mb("VmRSS") * 1e6, rel=0.2)
    assert agent.metric("unspool_build_info", version=unspool("--version").stdout.split()[1]) == 1


def test_it_listens_on_loopback_unless_told_otherwise(agent, service):
    assert agent.url.startswith("http://127.0.0.1:")
    with agent_of(service, "--http", "127.0.0.2:0") as other:
        assert other.url.startswith("http://127.0.0.2:") and other.get("/metrics").status == 200
    taken = agent.url.removeprefix("http://")
    errors = unspool("agent", "--pid", service, "--http", taken, status=1).stderr
    assert f"{taken}: cannot be listened on" in errors


@pytest.mark.parametrize("path, options, status", [
    ("/debug/pprof/", {}, 200),
    ("/debug/pprof/heap", {}, 404),
    ("/../etc/passwd", {}, 404),
    ("/debug/pprof/profile?seconds=0", {}, 400),
    ("/debug/pprof/profile?seconds=601", {}, 400),
    ("/?seconds=<script>", {}, 400),
    ("/metrics", {"headers": {"Host": "localhost:1"}}, 200),
    ("/metrics", {"headers": {"Host": "localhost.example.com"}}, 403),
    ("/metrics", {"method": "POST"}, 405),
    ("/metrics", {"headers": {"X-Long": "x" * 20000}}, 431),
])
def test_requests_are_limited(agent, path, options, status):
    assert status_of(agent, path, **options) == status


def test_a_bare_port_is_for_localhost_too(service):
    with agent_of(service, "--http", "0") as other:
        assert status_of(other, "/metrics") == 200
        assert status_of(other, "/metrics", headers={"Host": "example.com"}) == 403


def test_stalled_clients_hold_up_nobody(agent):
    with contextlib.ExitStack() as stack:
        for request in (b"", b"GET /met", b"GET / HTTP/1.1\r\n", b"\xff" * 100) * 40:
            stack.enter_context(connect(agent, request))
        before = agent.metric("unspool_samples_total")
        agent.get("/debug/pprof/profile?seconds=1").read()
        assert agent.metric("unspool_samples_total") > before
        assert agent.metric("process_open_fds") < 100


def test_waiting_clients_are_limited_and_those_that_leave_make_room(agent):
    request = b"GET /debug/pprof/profile?seconds=600 HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with contextlib.ExitStack() as stack:
        for _ in range(32):
            stack.enter_context(connect(agent, request))
        assert status_of(agent, "/metrics") == 200
        assert status_of(agent, "/") == 429
    assert status_of(agent, "/") == 200


def test_a_waiting_client_gets_what_there_is_at_the_end(service, tmp_path):
    with ThreadPoolExecutor() as pool, agent_of(service) as agent:
        descriptors = agent.metric("process_open_fds")
        reply = pool.submit(lambda: agent.get("/debug/pprof/profile?seconds=600").read())
        agent.await_metric("process_open_fds", descriptors + 1)
        agent.await_metric("unspool_profiles_total", agent.metric("unspool_profiles_total") + 3)
    (tmp_path / "last.pb.gz").write_bytes(reply.result())
    assert own_part(stacks_of(tmp_path / "last.pb.gz"), "serve")
