"""Brings threads to rest in many kinds of place. Each prints its own account, as a line."""

import asyncio
import os
import threading

import account
import bridge


def rest(name):
    bridge.rest(account.of_caller(name))


def in_callback():
    bridge.call(lambda: sorted([1], key=lambda _: rest("callback")))


def in_generator():
    def inner():
        yield rest("generator")

    def outer():
        yield from inner()

    return [item for item in outer()]


def in_coroutine():
    async def inner():
        try:
            asyncio.current_task().cancel()
            await asyncio.sleep(100)
        finally:
            rest("coroutine")

    async def outer():
        await inner()

    asyncio.run(outer())


class Café:
    def __init__(self, is_last):
        if is_last:
            self.λ()

    def λ(self):
        return self.𠀀

    @property
    def 𠀀(self):
        return rest("constructor")


def in_constructor():
    for count in range(1000, -1, -1):  # until the call is specialised
        Café(count == 0)


def in_long_function():
    """Its line table needs its longest forms, and its line goes backwards."""

    class Path(str):
        pass

    source = "max(\n" + "len(''),\n" * 300 + "\n" * 400 + "[1],\nkey=lambda _: rest('long'))"
    exec(compile(source, Path("made up.py"), "exec"))


def in_recursion(depth=150):
    return in_recursion(depth - 1) if depth else rest("recursion")


def beyond_the_walk():
    bridge.call_opaquely(lambda: rest("opaque"))


def in_subinterpreter():
    source = ("import sys; sys.path.insert(0, {!r}); import account, bridge\n"
              "bridge.rest(account.of_caller('subinterpreter', {!r}))")
    enter, folder = bridge.enter_subinterpreter, os.path.dirname(account.__file__)
    enter(source.format(folder, account.of_caller("")))


PLACES = [in_callback, in_generator, in_coroutine, in_constructor, in_long_function, in_recursion,
          beyond_the_walk, in_subinterpreter]

print(len(PLACES) + 3, flush=True)
threading.stack_size(1 << 20)  # for a small core
for place in PLACES:
    threading.Thread(target=place).start()
bridge.start_thread(lambda: rest("native thread"))
bridge.start_stranger()
rest("main")
