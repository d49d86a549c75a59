"""Runs agents, and the receivers that they send to."""

import contextlib
import gzip
import os
import re
import shlex
import signal
import ssl
import subprocess
import threading
import time
import urllib.request
from collections import Counter, namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families
from support.profiles import started
from support.run import UNSPOOL, wait_for
from support.saved_profiles import pprof_tool, stacks_of
from support.stacks import build

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
# The developer's own settings must not reach an agent.
ENVIRONMENT = {name: value for name, value in os.environ.items()
               if not re.match(r"OTEL_|PYROSCOPE_|SSL_CERT|CURL_CA|\w+_proxy$", name, re.I)}

Request = namedtuple("Request", "path headers body status time")


def busy_service(**options):
    """A process whose grandchild works in `serve` for a minute."""
    return started(build("shares.c", "x86_64"), "prefork", **options)


class Agent:
    def __init__(self, process):
        self.process, self.lines = process, []
        self._reader = threading.Thread(target=lambda: self.lines.extend(process.stderr))
        self._reader.start()

    @property
    def log(self):
        return "".join(self.lines)

    @property
    def url(self):
        return wait_for(lambda: re.search(r"Serving (\S+)/\n", self.log))[1]

    def get(self, path):
        return DIRECT.open(self.url + path, timeout=60)

    def metric(self, name, **labels):
        """As Prometheus' own library parses it."""
        families = text_string_to_metric_families(self.get("/metrics").read().decode())
        (value,) = [sample.value for family in families for sample in family.samples
                    if sample.name == name and labels.items() <= sample.labels.items()]
        return value

    def await_metric(self, name, least, **labels):
        wait_for(lambda: self.metric(name, **labels) >= least)

    def status_mb(self, key):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{key}:\s+(\d+)", status)[1]) * 1024 / 1e6

    def end(self, how=signal.SIGTERM, status=0):
        """`how` is None for an agent that ends by itself."""
        if how and self.process.poll() is None:
            self.process.send_signal(how)
        self.process.wait(timeout=60)
        self._reader.join()
        assert self.process.returncode == (-how if how == signal.SIGKILL else status), self.log


@contextlib.contextmanager
def agent_of(pid, *options, interval=0.2, hz=499, program=UNSPOOL, variables=None, **run_options):
    """An agent that also serves, so that its metrics can be read. It must end well."""
    command = [program, "agent", "--pid", pid, "--interval", interval, "-F", hz, "--http", ":0",
               *options]
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stderr=subprocess.PIPE,
                          text=True, env={**ENVIRONMENT, **(variables or {})},
                          **run_options) as process:
        agent = Agent(process)
        try:
            wait_for(lambda: "Serving" in agent.log or process.poll() is not None)
            assert process.poll() is None, agent.log
            yield agent
            if process.returncode is None:
                agent.end()
        finally:
            process.kill()


def run_watched(folder, script, *options, env=None, **agent_options):
    """Runs a script in a shell that is watched to its end, with the profiles in folder/profiles.
    Returns the agent and the script's output."""
    with started("bash", "-c", f"echo ready; read -r; {script}", stdin=subprocess.PIPE,
                 cwd=folder, env=env) as shell:
        with agent_of(shell.pid, "--dir", folder / "profiles", *options, **agent_options) as agent:
            output, _ = shell.communicate("\n")
            agent.end(None)
    return agent, output


def profile_with_agent(folder, *command, options=(), **agent_options):
    """Returns the stacks of a command, over several intervals, and the agent's log."""
    agent, _ = run_watched(folder, shlex.join(map(str, command)), *options, interval=0.5,
                           **agent_options)
    return stacks_of(folder / "profiles"), agent.log


def profiles_in(folder):
    return sorted(Path(folder).glob("*.pb.gz"))


def labelled_stacks(*paths):
    """Sample counts by labels and stack, outermost first, as `go tool pprof` reads them."""
    stacks = Counter()
    traces = pprof_tool("-traces", "-sample_index=0", *paths)
    for text in re.split(r"^-+\+-+\n", traces, flags=re.M)[1:-1]:
        labels = frozenset(re.findall(r"^ *([\w.]+):  (.*)$", text, re.M))
        count, frames = re.search(r"^ +(\d+)   (.*)", text, re.M | re.S).groups()
        stack = [line.strip().removesuffix(" (inline)") for line in frames.splitlines()]
        stacks[labels, tuple(reversed(stack))] += int(count)
    return stacks


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        reply = self.server.replies.pop(0) if self.server.replies else self.server.otherwise
        reply = reply(body) if callable(reply) else reply
        status, answer, headers = reply if isinstance(reply, tuple) else (reply, b"", {})
        request = Request(self.path, self.headers, body, status, time.monotonic())
        self.server.requests.append(request)
        if status in ("stall", "hang up"):
            self.server.ending.wait(None if status == "stall" else 0)
            self.close_connection = True
            return
        self.send_response(status)
        for name, value in {"Content-Length": len(answer), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *arguments):
        pass


class Receiver(ThreadingHTTPServer):
    """Refuses connections until it is opened. A reply is a status, or a status with a body and
    headers, or "stall" or "hang up", or a function of the body that gives one of those. `replies`
    go to the first requests, and `otherwise` to the rest."""

    def __init__(self, *replies, otherwise=200):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.replies, self.otherwise, self.requests = list(replies), otherwise, []
        self.ending, self.is_open = threading.Event(), False
        self.url = f"http://127.0.0.1:{self.server_port}"

    def open(self, certificate=None):
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
            self.url = self.url.replace("http", "https")
        self.server_activate()
        self.is_open = True
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    @property
    def taken(self):
        return [request for request in self.requests if request.status == 200]

    def handle_error(self, request, client_address):
        """An agent may hang up, and says so itself."""

    def __exit__(self, *exception):
        self.ending.set()
        if self.is_open:
            self.shutdown()
        self.server_close()
