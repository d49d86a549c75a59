"""A known call graph through native code and back, while the collector runs and the interpreter
specialises its instructions. `heavy` takes three times the CPU time of `light`."""

import gc
import sys
from itertools import repeat
from time import thread_time

import bridge


def burn(seconds):
    end = thread_time() + seconds
    while thread_time() < end:
        sum(range(20000))  # the hot line


def heavy():
    burn(0.036)


def light():
    burn(0.012)


def called_back():
    heavy()


def produce():
    for number in range(20):
        yield Node(number)


class Node:
    def __init__(self, number):
        self.cycle = self
        self.order = sorted([number, 1.5], key=rank)


def rank(value):
    return value + value  # of both ints and floats, so that specialising fails again and again


class Pause:
    def __await__(self):
        yield


async def step():
    await Pause()


async def task():
    for _ in produce():
        await step()


def churn():
    end = thread_time() + 0.025
    while thread_time() < end:
        for _ in range(10):
            coroutine = task()
            for _ in range(15):
                coroutine.send(None)
            try:
                coroutine.throw(KeyError)
            except KeyError:
                pass
    gc.collect()


def count():
    for _ in repeat(None, 2_000_000):  # which allocates nothing, so the time is its own
        pass


def main(seconds):
    end = thread_time() + seconds
    while thread_time() < end:
        bridge.call(called_back)
        light()
        churn()
        count()
        bridge.spin(0.005)


print("ready", flush=True)
main(float(sys.argv[1]))
