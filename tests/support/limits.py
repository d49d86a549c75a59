"""Runs unspool on a file that would take minutes or gigabytes if a limit were missing."""

from support.run import UNSPOOL, run

HANG_SECONDS = 20


def unspool_bounded(*arguments, **options):
    return run("prlimit", f"--cpu={HANG_SECONDS}", UNSPOOL, *arguments, **options)
