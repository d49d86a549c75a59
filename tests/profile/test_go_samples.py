"""A sample of Go holds one stack, while the runtime may be between two."""

from support import golang
from support.profiles import needs_perf_events, read_folded, samples_in
from support.run import PROGRAMS, unspool


@needs_perf_events
def test_samples_on_the_threads_stack_reach_the_goroutines_root(tmp_path):
    program, folded = tmp_path / "switches", tmp_path / "out.folded"
    golang.go("/usr/bin/go", "build", "-o", program, PROGRAMS / "switches.go", cwd=tmp_path)
    unspool("record", "-o", folded, "--", "sh", "-c", f"sleep 1 | {program}")
    stacks = read_folded(folded)
    for function, callers in [
        ("time.now", ("runtime.goexit", "main.tick", "main.readClock")),
        ("runtime.Stack.func1", ("runtime.goexit", "main.trace", "main.traceSelf")),
    ]:
        whole = {stack: count for stack, count in stacks.items() if stack[1:4] == callers}
        assert samples_in(whole, function) > 0.7 * samples_in(stacks, function) > 0
