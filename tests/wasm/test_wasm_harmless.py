"""A guest's output and exit status are the same with and without `wasm record`."""

import os
import pty
import select
import signal
import socket
import stat
import subprocess
import termios
import time
from typing import NamedTuple

import pytest

from support import wasm
from support.run import UNSPOOL

MUCH = 8 << 20
INPUT = bytes(range(256)) * (MUCH // 256)
PATIENCE = 60  # seconds; only a hang takes so long


@pytest.fixture(scope="module")
def talker(tmp_path_factory):
    return wasm.build_c(tmp_path_factory.mktemp("talker") / "talker.wasm", source="talker.c")


class Ends(NamedTuple):
    """File descriptors: ours for the guest's input and output, and its own."""
    send: int
    receive: int
    stdin: int
    stdout: int


def pipes():
    (stdin, send), (receive, stdout) = os.pipe(), os.pipe()
    return Ends(send, receive, stdin, stdout)


def both_ways(ours, theirs):
    return Ends(ours, os.dup(ours), theirs, os.dup(theirs))


def sockets():
    return both_ways(*(end.detach() for end in socket.socketpair()))


def terminal():
    return both_ways(*pty.openpty())


class Conversation:
    """Our side of one run of the guest."""

    def __init__(self, ends, pid_file):
        self.ends, self.pid_file = ends, pid_file
        self.sender = open(ends.send, "wb")
        self.output = b""

    def read_more(self):
        assert select.select([self.ends.receive], [], [], PATIENCE)[0], self.output[-200:]
        try:
            part = os.read(self.ends.receive, 1 << 16)
        except OSError:  # how a terminal ends
            part = b""
        self.output += part
        return part

    def wait_for_prompt(self, count=1):
        while self.output.replace(b"\r", b"").count(b"waiting\n") < count:
            assert self.read_more(), self.output[-200:]

    def send(self, data):
        self.sender.write(data)
        self.sender.flush()

    def end_input(self):
        if stat.S_ISSOCK(os.fstat(self.ends.send).st_mode):
            with socket.socket(fileno=os.dup(self.ends.send)) as connection:
                connection.shutdown(socket.SHUT_WR)
        self.sender.close()

    def signal_engine(self, number):
        os.kill(int(self.pid_file.read_text()), number)


def converse(folder, prefix, engine, connect, talk):
    """Returns the output, and the status as a shell gives it."""
    ends = connect()
    conversation = Conversation(ends, folder / "pid")
    session = ["setsid", "--ctty"] if connect is terminal else ["setsid"]
    noting_pid = ["sh", "-c", 'echo $$ > "$0"; exec "$@"', conversation.pid_file]
    words = [str(word) for word in (*session, *prefix, *noting_pid, *engine)]
    with subprocess.Popen(words, stdin=ends.stdin, stdout=ends.stdout,
                          stderr=subprocess.DEVNULL) as process:
        try:
            os.close(ends.stdin)
            os.close(ends.stdout)
            talk(conversation)
            while conversation.read_more():
                pass
            status = process.wait(PATIENCE)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            conversation.sender.close()
            os.close(ends.receive)
    return conversation.output, status if status >= 0 else 128 - status


@pytest.fixture
def compare(talker, tmp_path):
    def compare(connect, steps, talk=lambda conversation: None, node_options=()):
        """Returns the output and status that both runs had."""
        engine = [wasm.NODE[0], *node_options, *wasm.NODE[1:], *steps.split()]
        plain = converse(tmp_path, [], wasm.command(engine, talker), connect, talk)
        profile = tmp_path / "p.folded"
        record = [UNSPOOL, "wasm", "record", "-F4000", "-o", profile, talker, "--"]
        recorded = converse(tmp_path, record, engine, connect, talk)
        assert (recorded[0][-200:], recorded[1]) == (plain[0][-200:], plain[1])
        is_same = recorded == plain  # apart, since pytest would take minutes to show a difference
        assert is_same
        assert ";compute " in profile.read_text()
        return plain
    return compare


@pytest.mark.parametrize("connect", [pipes, sockets])
def test_large_reads_and_writes(compare, connect):
    def talk(conversation):
        conversation.send(INPUT)
        conversation.end_input()
        time.sleep(0.3)  # so that the guest's write has to wait

    output, status = compare(connect, "read write write", talk)
    assert output.startswith(b"read %d with hash" % MUCH) and b"then 0, error 0" in output
    assert output.count(b"wrote %d, error 0" % MUCH) == 2 and status == wasm.GUEST_STATUS


def test_sleeps(compare):
    assert compare(pipes, "nap " * 8) == (b"slept: 0, in full\n" * 8, wasm.GUEST_STATUS)


def test_terminal(compare):
    def talk(conversation):
        for count, typed in enumerate((b"a typp\x7fo\n", b"\x04"), 1):
            conversation.wait_for_prompt(count)
            conversation.send(typed)

    output, status = compare(terminal, "line line", talk)
    assert b"terminal: 1 1" in output and b"got 7, error 0: a typo" in output
    assert b"got 0, error 0" in output and status == wasm.GUEST_STATUS


@pytest.mark.parametrize("step", ["line", "forever"])
def test_interrupt_from_the_terminal(compare, step):
    def talk(conversation):
        conversation.wait_for_prompt()
        settings = termios.tcgetattr(conversation.ends.send)
        settings[3] &= ~termios.ECHO  # the echo of the key would race with the guest's end
        termios.tcsetattr(conversation.ends.send, termios.TCSANOW, settings)
        conversation.send(b"\x03")

    assert compare(terminal, step, talk)[1] == 128 + signal.SIGINT


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda n: n.name)
def test_signal_that_ends_the_engine(compare, number):
    def talk(conversation):
        conversation.wait_for_prompt()
        conversation.signal_engine(number)

    assert compare(pipes, "forever", talk)[1] == 128 + number


def test_signal_from_the_guest(compare):
    assert compare(pipes, "nap raise nap") == (b"slept: 0, in full\n", 128 + signal.SIGTERM)


def test_signals_that_the_engine_survives(compare, tmp_path):
    handler = tmp_path / "handler.js"
    handler.write_text('process.on("SIGUSR2", () => {});\n')

    def talk(conversation):
        for count in range(1, 4):
            conversation.wait_for_prompt(count)
            for number in (signal.SIGUSR2, signal.SIGSTOP, signal.SIGCONT, signal.SIGWINCH):
                conversation.signal_engine(number)
                time.sleep(0.02)
            conversation.send(b"go on")

    output, status = compare(pipes, "line line line", talk, ["--require", handler])
    assert output.count(b"got 5, error 0: go on") == 3 and status == wasm.GUEST_STATUS
