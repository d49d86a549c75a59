"""Crashes in an extension, below so many calls through native code, and prints its own account."""

import sys

import account
import bridge


def descend(depth):
    if depth:
        bridge.call(lambda: descend(depth - 1))
    bridge.crash(account.of_caller("crash"))


descend(int(sys.argv[1]))
