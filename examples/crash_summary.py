"""Says what went wrong in a dump, a core or a crash report, with the crashed thread's calls:

    python3 crash_summary.py FILE [SYMBOLS]...
"""

import sys

import unspool


def summarise(path: str, symbols: list[str]) -> None:
    with unspool.open_snapshot(path, symbols) as dump:
        print(f"Signature: {dump.signature}")
        if dump.cause:
            print(f"Cause: {dump.cause}")
        thread = dump.crashed_thread
        for frame in thread.frames if thread else ():
            print("=>" if frame.is_blamed else "  ", f"{frame.function or '?'}, line {frame.line}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        summarise(sys.argv[1], sys.argv[2:])
    except unspool.Error as error:
        sys.exit(str(error))
