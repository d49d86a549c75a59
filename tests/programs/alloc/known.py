"""Allocates known amounts from Python functions that all have the same native stack."""

import threading

kept = []


def make(size):
    return bytearray(size)


def often():
    make(30_000)


def seldom():
    make(10_000)


def holder():
    kept.append(make(5_000_000))


def in_thread():
    for _ in range(200):
        make(1_000_000)


def one_after_another():
    """Each function is freed before the next is made, which so gets the same addresses."""
    for number in range(20):
        scope = {"make": make}
        exec(f"def made_{number:02}(): make({(number + 1) * 1_000_000})", scope)
        scope[f"made_{number:02}"]()
        scope.clear()


for _ in range(12_000):
    often()
    seldom()
holder()
one_after_another()
thread = threading.Thread(target=in_thread)
thread.start()
thread.join()
