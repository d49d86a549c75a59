"""fixed_python.py ROUNDS: does a fixed amount of ordinary work, and prints the seconds taken."""

import difflib
import inspect
import sys
import time

from busy import work

source = inspect.getsource(difflib)
work(source)
started = time.perf_counter()
for _ in range(int(sys.argv[1])):
    work(source)
print(time.perf_counter() - started)
