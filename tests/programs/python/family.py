"""Threads, a fork and a subprocess, which each work under a function of their own."""

import os
import subprocess
import sys
import threading
import time

import bridge


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(5000))


def in_thread():
    burn(0.1)


def without_gil():
    bridge.spin(0.1)


def asleep():
    time.sleep(0.2)


def in_fork():
    burn(0.1)
    os._exit(0)


def in_subprocess():
    burn(0.1)


def deep(depth):
    if depth:
        deep(depth - 1)
    else:
        bridge.call_opaquely(in_callback)
        bridge.spin_opaquely(0.1)


def in_callback():
    burn(0.1)


def leapt_over():
    bridge.call(in_generated_code)


def in_generated_code():
    bridge.spin_generated(0.1)


def main():
    if os.fork() == 0:
        in_fork()
    os.wait()
    subprocess.run([sys.executable, __file__, "child"], check=True)
    threads = [threading.Thread(target=target) for target in (in_thread, without_gil, asleep)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    deep(300)
    bridge.call_with_frame_pointer(leapt_over)


if sys.argv[1:]:
    in_subprocess()
else:
    main()
