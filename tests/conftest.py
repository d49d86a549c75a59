import os
import signal
import tempfile

# A shell starts a background job with these ignored, which the tested programs would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)

# A place that the developer's shell names must not reach into the tests.
for variable in list(os.environ):
    if variable.startswith(("DEBUGINFOD_", "UNSPOOL_CACHE_")) or variable == "_NT_SYMBOL_PATH":
        del os.environ[variable]

# The tests share a disk cache that starts empty, and leave the developer's alone.
DISK_CACHE = tempfile.TemporaryDirectory(prefix="unspool-cache-")
os.environ["UNSPOOL_CACHE_DIR"] = DISK_CACHE.name

# Status 1 means "bad input", so a sanitizer's finding gets another.
os.environ["ASAN_OPTIONS"] = "exitcode=99"
os.environ["UBSAN_OPTIONS"] = "exitcode=99:print_stacktrace=1"
