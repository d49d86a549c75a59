import os
import signal

# A shell starts a background job with these ignored, which the tested programs would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)

# A place that the developer's shell names must not reach into the tests.
for variable in list(os.environ):
    if variable.startswith("DEBUGINFOD_") or variable == "_NT_SYMBOL_PATH":
        del os.environ[variable]

# Status 1 means "bad input", so a sanitizer's finding gets another.
os.environ["ASAN_OPTIONS"] = "exitcode=99"
os.environ["UBSAN_OPTIONS"] = "exitcode=99:print_stacktrace=1"
