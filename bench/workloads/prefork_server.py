"""prefork_server.py SECONDS: starts gunicorn with a Flask application and four workers on a socket
in the current folder, and keeps sending it requests."""

import gzip
import json
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import flask

app = flask.Flask(__name__)
PAGE = "<ul>{% for name, size in rows %}<li>{{ name | title }}: {{ size }}{% endfor %}</ul>"


@app.route("/<int:count>")
def page(count: int) -> bytes:
    with closing(sqlite3.connect(":memory:")) as database:
        database.create_function("weigh", 1, lambda name: sum(map(ord, name)))
        database.execute("create table item (name)")
        database.executemany("insert into item values (?)", ((f"n{i}",) for i in range(count)))
        rows = database.execute("select name, weigh(name) from item order by 2").fetchall()
    return gzip.compress(json.dumps(flask.render_template_string(PAGE, rows=rows)).encode())


def send_requests(listener: socket.socket, seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(listener.getsockname())
            client.sendall(b"GET /1000 HTTP/1.0\r\n\r\n")
            if b" 200 OK" not in client.makefile("rb").read()[:32]:
                sys.exit("The server did not answer.")


if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
        listener.listen()
        command = [sys.executable, "-m", "gunicorn", "--workers=4", "--max-requests=500",
                   "--log-level=error", f"--bind=fd://{listener.fileno()}", "prefork_server:app"]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as server:
            try:
                send_requests(listener, float(sys.argv[1]))
            finally:
                server.terminate()
