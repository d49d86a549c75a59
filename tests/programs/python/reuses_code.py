"""Makes and frees code objects of one shape, so that each takes the address of the one before.
The one called `made_N`, in the file `made_N.py`, is run by `runs_N` alone."""

import time

TEMPLATE = compile("burn()", "", "exec")


def burn():
    end = time.thread_time() + 0.01
    while time.thread_time() < end:
        sum(range(5000))


def make(number):
    names = {"co_name": f"made_{number}", "co_filename": f"made_{number}.py"}
    if hasattr(TEMPLATE, "co_qualname"):
        names["co_qualname"] = names["co_name"]
    return TEMPLATE.replace(**names)


def runs_0():
    exec(make(0))


def runs_1():
    exec(make(1))


for _ in range(12):
    runs_0()
    runs_1()
