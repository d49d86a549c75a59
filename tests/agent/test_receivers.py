"""Sending to Pyroscope and by OTLP. What an OTLP request holds is checked in .ci/test_otlp.py, with
the protocol's own classes."""

import base64
import re
import socket
import time
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from support.agent import ENVIRONMENT, Receiver, agent_of, profiles_in
from support.profiles import needs_perf_events
from support.run import run, unspool, wait_for
from support.saved_profiles import field, pprof_tool

pytestmark = needs_perf_events

PROTOCOLS = ["pyroscope", "otlp"]
SECRET = "s3cr3t-7c1f"


def labels_in(name):
    """The service and labels that Pyroscope's labelset.Parse finds. It allows these characters in
    the service and in keys, has no escapes, and ends a value at a comma or a closing brace."""
    service, rest = re.fullmatch(r"([\w./-]+)\{(.*)\}", name, re.A | re.S).groups()
    pairs = [re.fullmatch(r"([\w.]+)=([^}]*)", pair, re.A).groups() for pair in rest.split(",")]
    return service, {key: value.strip() for key, value in pairs}


def test_pyroscope_gets_each_file_as_its_handler_wants_it(service, tmp_path):
    labels = {"service_name": "shop front/v2", "region": "north & east=é", "odd": "a,b}"}
    options = [f"--label={key}={value}" for key, value in labels.items()]
    with Receiver().open() as receiver:
        with agent_of(service, "--dir", tmp_path, "--pyroscope", f"{receiver.url}/base/", *options,
                      variables={"PYROSCOPE_TENANT_ID": "team-a"}) as agent:
            agent.await_metric("unspool_profiles_total", 3)
    files = profiles_in(tmp_path)
    assert [request.body for request in receiver.requests] == [each.read_bytes() for each in files]
    for request in receiver.requests:
        url = urlsplit(request.path)
        query = dict(parse_qsl(url.query, strict_parsing=True))
        assert url.path == "/base/ingest" and request.headers["X-Scope-OrgID"] == "team-a"
        assert labels_in(query["name"]) == (
            "shop_front/v2", {"region": labels["region"], "hostname": socket.gethostname()})
        assert (query["format"], query["sampleRate"]) == ("pprof", "499")
        assert time.time() - 120 < int(query["from"]) < int(query["until"]) <= time.time() + 1
        # The handler takes a body for a form, or for another format, by these types.
        assert not re.search("multipart|trie|tree", request.headers["Content-Type"])
    # It files a profile under process_cpu by its types, and needs a period.
    raw = pprof_tool("-raw", files[1])
    assert re.search(r"PeriodType: cpu nanoseconds\nPeriod: 2004008\n", raw)
    assert re.search(r"samples/count\S* cpu/nanoseconds", raw) and "odd:[a,b}]" in raw


def test_the_service_is_named_after_the_process(service):
    with Receiver().open() as receiver, agent_of(service, "--pyroscope", receiver.url + "/ingest"):
        url = urlsplit(wait_for(lambda: receiver.requests)[0].path)
    assert url.path == "/ingest"
    assert labels_in(dict(parse_qsl(url.query))["name"])[0] == Path(
        f"/proc/{service}/comm").read_text().strip()


def test_each_protocol_retries_by_its_own_rules(service):
    """The first reply of each receiver is one of these. Those that pass are tried again."""
    passing = {"pyroscope": [408, 429, 502, 503, "hang up"],
               "otlp": [429, 502, 503, 504, "hang up"]}
    final = {"pyroscope": [301, 400, 401, 413, 422], "otlp": [307, 400, 401, 408, 500]}
    for replies, is_retried in ((passing, True), (final, False)):
        for firsts in zip(*replies.values()):
            with Receiver(firsts[0]).open() as pyroscope, Receiver(firsts[1]).open() as otlp:
                with agent_of(service, "--pyroscope", pyroscope.url, "--otlp", otlp.url,
                              "--frames", "native", "--debug-data", "1", interval=0.1) as agent:
                    wait_for(lambda: pyroscope.taken and otlp.taken)
                    for name in PROTOCOLS:
                        dropped = agent.metric("unspool_dropped_profiles_total", destination=name,
                                               reason="refused")
                        assert dropped == (not is_retried), firsts
            for first, second, *_ in (pyroscope.requests, otlp.requests):
                assert (first.body == second.body) == is_retried, firsts


def test_a_profile_that_makes_the_receiver_fail_holds_up_no_other(service):
    def reply(body):
        return 500 if not receiver.requests or body == receiver.requests[0].body else 200

    with Receiver(otherwise=reply).open() as receiver:
        with agent_of(service, "--pyroscope", receiver.url) as agent:
            agent.await_metric("unspool_dropped_profiles_total", 1, reason="refused")
    assert len({request.body for request in receiver.requests}) == len(receiver.taken) + 1 > 3


def test_a_pause_that_the_receiver_asks_for_is_kept(service):
    with Receiver((429, b"", {"Retry-After": "2"})).open() as receiver:
        with agent_of(service, "--otlp", receiver.url):
            wait_for(lambda: receiver.requests)
    first, second, *_ = receiver.requests
    assert second.time - first.time >= 2 and second.body == first.body


def test_a_partial_success_is_told_and_not_sent_again(service):
    warning = (200, field(1, field(2, b"the schema is old")), {})
    rejection = (200, field(1, field(1, 1) + field(2, b"too many\x1b labels")), {})
    with Receiver(warning, rejection).open() as receiver:
        with agent_of(service, "--otlp", receiver.url) as agent:
            agent.await_metric("unspool_delivered_profiles_total", 2)
            assert agent.metric("unspool_dropped_profiles_total", reason="refused") == 1
    assert len({request.body for request in receiver.requests}) == len(receiver.requests)
    assert "the schema is old" in agent.log and "too many� labels" in agent.log


def test_what_was_queued_arrives_in_order_once_the_receiver_is_back(service, tmp_path):
    with Receiver() as receiver:
        with agent_of(service, "--dir", tmp_path, "--pyroscope", receiver.url) as agent:
            agent.await_metric("unspool_queued_profiles", 4, destination="pyroscope")
            receiver.open()
            wait_for(lambda: "takes profiles again" in agent.log)
    assert [request.body for request in receiver.requests] == [
        path.read_bytes() for path in profiles_in(tmp_path)]
    assert agent.log.count("profiles wait in a queue") == 1


def test_a_stalled_receiver_holds_up_nothing_and_its_queue_is_bounded(service, tmp_path):
    with Receiver(otherwise="stall").open() as receiver:
        with agent_of(service, "--dir", tmp_path, "--otlp", receiver.url, "--queue", "4K",
                      interval=0.1) as agent:
            agent.await_metric("unspool_dropped_profiles_total", 5, destination="otlp",
                               reason="queue_full")
            assert agent.metric("unspool_queued_bytes", destination="otlp") <= 2 * 4096
            asked = time.monotonic()
    assert time.monotonic() - asked < 15
    dropped, made = map(int, re.search(r"(\d+) of (\d+) profiles were dropped", agent.log).groups())
    assert 5 < dropped == made <= len(profiles_in(tmp_path))


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """One file with a key and its certificate, for 127.0.0.1."""
    folder = tmp_path_factory.mktemp("tls")
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", "/CN=receiver", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout",
        folder / "key", "-out", folder / "public")
    (folder / "both").write_text((folder / "key").read_text() + (folder / "public").read_text())
    return folder / "both"


def test_tls_needs_a_certificate_that_is_trusted(service, certificate):
    with Receiver().open(certificate) as receiver:
        with agent_of(service, "--otlp", receiver.url) as agent:
            agent.await_metric("unspool_failed_deliveries_total", 1)
        assert "certificate" in agent.log and not receiver.requests
        with agent_of(service, "--pyroscope", receiver.url, "--ca-file", certificate):
            wait_for(lambda: receiver.taken)
        with agent_of(service, "--otlp", receiver.url,
                      variables={"OTEL_EXPORTER_OTLP_CERTIFICATE": str(certificate)}):
            wait_for(lambda: receiver.taken[-1].path == "/v1development/profiles")


BASIC = "Basic " + base64.b64encode(f"42:{SECRET}".encode()).decode()


@pytest.mark.parametrize("protocol, option, text, variables, header", [
    ("pyroscope", "token", f"\ufeff{SECRET}\r\n", {}, f"Bearer {SECRET}"),
    ("otlp", "headers", f"X-Other: 1\r\n\r\nAuthorization: Key {SECRET}",
     {"OTEL_EXPORTER_OTLP_HEADERS": "authorization=old"}, f"Key {SECRET}"),
    ("otlp", None, "", {"OTEL_EXPORTER_OTLP_HEADERS": f"a=b, Authorization=Key%20{SECRET}=,"},
     f"Key {SECRET}="),
    ("pyroscope", None, "", {"PYROSCOPE_AUTH_TOKEN": SECRET}, f"Bearer {SECRET}"),
    ("pyroscope", None, "",
     {"PYROSCOPE_BASIC_AUTH_USER": "42", "PYROSCOPE_BASIC_AUTH_PASSWORD": SECRET}, BASIC),
])
def test_secrets_reach_the_receiver_and_nothing_else(service, tmp_path, protocol, option, text,
                                                     variables, header):
    (tmp_path / "secret").write_text(text)
    options = [f"--{protocol}-{option}", tmp_path / "secret"] if option else []
    echo = field(2, header.encode()) if protocol == "otlp" else header.encode()
    with Receiver((401, echo, {})).open() as receiver:
        with agent_of(service, f"--{protocol}", receiver.url, *options,
                      variables=variables) as agent:
            wait_for(lambda: receiver.taken)
            shown = agent.get("/metrics").read().decode()
    assert receiver.taken[0].headers.get_all("Authorization") == [header]
    assert "HTTP status 401" in agent.log and header.split()[1] not in agent.log + shown


def test_a_token_may_be_replaced(service, tmp_path):
    token = tmp_path / "token"
    token.write_text("first")
    with Receiver().open() as receiver, agent_of(service, "--otlp", receiver.url, "--otlp-token",
                                                 token):
        wait_for(lambda: receiver.taken)
        token.write_text("second")
        wait_for(lambda: receiver.taken[-1].headers["Authorization"] == "Bearer second")
    assert {request.headers["Authorization"] for request in receiver.taken} == {
        "Bearer first", "Bearer second"}


def test_a_redirect_is_not_followed(service):
    with Receiver().open() as elsewhere:
        with Receiver((307, b"", {"Location": elsewhere.url})).open() as receiver:
            with agent_of(service, "--otlp", receiver.url):
                wait_for(lambda: receiver.taken)
    assert not elsewhere.requests


@pytest.mark.parametrize("url, text, variables, status, message", [
    (f"http://user:{SECRET}@127.0.0.1:1", "a: b", {}, 2, "without a user, a password or a query"),
    (f"http://127.0.0.1:1/?token={SECRET}", "a: b", {}, 2, "without a user, a password or a query"),
    ("127.0.0.1:1", "a: b", {}, 2, "starts with http://"),
    ("http://127.0.0.1:1", f"a: b\n{SECRET}\n", {}, 1, "headers: line 2: is not of the form"),
    ("http://127.0.0.1:1", "a: b", {"OTEL_EXPORTER_OTLP_HEADERS": f"a={SECRET}%0d%0aHost: x"}, 1,
     "OTEL_EXPORTER_OTLP_HEADERS: does not make a header"),
])
def test_mistakes_are_told_without_their_secrets(service, tmp_path, url, text, variables, status,
                                                 message):
    (tmp_path / "headers").write_text(text)
    errors = unspool("agent", "--pid", service, "--otlp", url, "--otlp-headers",
                     tmp_path / "headers", env={**ENVIRONMENT, **variables}, status=status).stderr
    assert message in errors and SECRET not in errors
