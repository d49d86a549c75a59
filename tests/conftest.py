import os

# A place that the developer's shell names must not reach into the tests.
for variable in ("DEBUGINFOD_URLS", "_NT_SYMBOL_PATH"):
    os.environ.pop(variable, None)

# Status 1 means "bad input", so a sanitizer's finding gets another.
os.environ["ASAN_OPTIONS"] = "exitcode=99"
os.environ["UBSAN_OPTIONS"] = "exitcode=99:print_stacktrace=1"
