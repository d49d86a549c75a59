"""Does as many rounds of ordinary work as each line of input says, and prints the seconds taken."""

import bisect
import inspect
import sys
import time

from busy import work

source = inspect.getsource(bisect)
for line in sys.stdin:
    started = time.perf_counter()
    for _ in range(int(line)):
        work(source)
    print("seconds", time.perf_counter() - started, flush=True)
