"""Scenes for the sampler that stops threads. The first argument names one, and the rest are its."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time

libc = ctypes.CDLL(None, use_errno=True)
TRACEME, ATTACH, DETACH = 0, 16, 17
PR_SET_DUMPABLE = 4
HANDLED = {signal.SIGURG, signal.SIGWINCH}


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(5000):
            pass


def tracer():
    with open("/proc/thread-self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("TracerPid"))


def await_tracer():
    """Without a profiler, there is none to wait for."""
    while "ALONE" not in os.environ and not tracer():
        assert time.thread_time() < 10
        burn(0.005)
    burn(0.03)


def in_child(work):
    pid = os.fork()
    if pid == 0:
        work()
        sys.stdout.flush()
        os._exit(0)
    return pid


def in_threads(work, count):
    threads = [threading.Thread(target=work) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def in_main():
    burn(0.3)


def in_a_fork():
    burn(0.2)


def in_many_threads():
    burn(0.02)


def in_a_short_thread():
    burn(0.001)


def after_exec():
    burn(0.2)


def family():
    await_tracer()
    in_main()
    os.waitpid(in_child(in_a_fork), 0)
    in_threads(in_many_threads, 20)
    for _ in range(400):
        in_threads(in_a_short_thread, 1)
    os.execv(sys.executable, [sys.executable, __file__, "exec_in_and_out"])


def exec_in_and_out():
    await_tracer()
    after_exec()
    subprocess.run(["grep", "TracerPid", "/proc/self/status"])
    os.execvp("grep", ["grep", "TracerPid", "/proc/self/status"])


def work():
    await_tracer()
    in_main()


def serve():
    """Works in a second thread until standard input ends, and may end its first thread."""
    def answer():
        print("ready", flush=True)
        for _ in sys.stdin:
            print(tracer(), flush=True)
        os._exit(5)

    def keep_busy():
        while True:
            in_many_threads()

    threading.Thread(target=keep_busy).start()
    threading.Thread(target=answer).start()


def serve_without_first_thread():
    serve()
    libc.pthread_exit(None)


def touch_pages(count):
    import mmap
    pages = mmap.mmap(-1, count * mmap.PAGESIZE)
    for offset in range(0, len(pages), mmap.PAGESIZE):
        pages[offset] = 1


def fault():
    await_tracer()
    for _ in range(100):
        touch_pages(400)


def read_zeros(zeros, buffer):
    zeros.readinto(buffer)


def read_random_bytes(random, buffer):
    random.readinto(buffer)


def long_calls():
    await_tracer()
    buffer = bytearray(b"x" * (128 << 20))
    with open("/dev/zero", "rb", 0) as zeros, open("/dev/urandom", "rb", 0) as random:
        end = time.thread_time() + 0.5
        while time.thread_time() < end:
            read_zeros(zeros, buffer)
            read_random_bytes(random, memoryview(buffer)[:4 << 20])


def everyday_calls(library, group):
    await_tracer()
    arguments = (ctypes.c_char_p * 2)(b"", group.encode())
    sys.exit(ctypes.CDLL(library).main(2, arguments))


def own_signals():
    await_tracer()
    seen = []
    for number in HANDLED:
        signal.signal(number, lambda number, _: seen.append(number))
    for number in 50 * sorted(HANDLED):
        os.kill(os.getpid(), number)
        burn(0.002)
    print(seen)


def while_blocked():
    burn(0.2)


def blocked_signals(which):
    await_tracer()
    blocked = signal.valid_signals() if which == "all" else {signal.SIGURG}
    signal.pthread_sigmask(signal.SIG_BLOCK, blocked)
    while_blocked()
    deadline = time.monotonic() + 10
    while signal.sigpending() and time.monotonic() < deadline:
        time.sleep(0.01)
    print(signal.sigpending(), sorted(signal.pthread_sigmask(signal.SIG_SETMASK, [])))
    in_main()


def start_threads():
    await_tracer()
    for _ in range(4000):
        in_threads(int, 1)


def poll_for_signals():
    """Prints how many it got. The pauses let a profiler that is short of CPU catch up."""
    await_tracer()
    signal.pthread_sigmask(signal.SIG_BLOCK, HANDLED)
    count, end = 0, time.thread_time() + 0.4
    while time.thread_time() < end:
        for _ in range(100):
            sum(range(100))
            if signal.sigtimedwait(HANDLED, 0):
                count += 1
                time.sleep(0.15)
    print(count)


def ignored_signals():
    """Waits that began anew with each signal would never end."""
    def pester():
        while True:
            time.sleep(0.02)
            os.kill(os.getppid(), signal.SIGWINCH)

    await_tracer()
    pest = in_child(pester)
    started = time.monotonic()
    print(libc.epoll_wait(libc.epoll_create1(0), ctypes.create_string_buffer(16), 1, 200))
    print(time.monotonic() - started >= 0.2)
    os.kill(pest, signal.SIGKILL)


def child_ends_late_in_a_wait():
    """Prints the share of its timeout that the wait took."""
    await_tracer()
    in_child(lambda: time.sleep(0.9))
    started = time.monotonic()
    assert libc.epoll_wait(libc.epoll_create1(0), ctypes.create_string_buffer(16), 1, 1000) == 0
    print(time.monotonic() - started)


def write_until_let_go():
    """Waits in one long write while unspool ends, and is sent an ignored signal as soon as unspool
    has closed one of the many idle threads' events. Prints whether the write was whole."""
    def pester_and_read():
        descriptors = sorted(os.listdir(f"/proc/{profiler}/fd"), key=int)
        time.sleep(0.05)
        os.kill(profiler, signal.SIGINT)
        while os.path.lexists(f"/proc/{profiler}/fd/{descriptors[-10]}"):
            pass
        os.kill(os.getppid(), signal.SIGWINCH)
        time.sleep(0.05)
        os.close(writer)
        while os.read(reader, size):
            pass

    print("ready", flush=True)
    profiler, size, (reader, writer) = int(input()), 1 << 20, os.pipe()
    await_tracer()
    for _ in range(900):
        threading.Thread(target=signal.pause, daemon=True).start()
    in_child(pester_and_read)
    print(os.write(writer, bytes(size)) == size)


def have_many_threads(count):
    """Each runs for a moment, since a thread that never runs may need no descriptor."""
    def run_and_stay():
        burn(0.015)
        has_run.release()
        signal.pause()

    await_tracer()
    has_run = threading.Semaphore(0)
    for _ in range(int(count)):
        threading.Thread(target=run_and_stay, daemon=True).start()
        has_run.acquire()
    ignored_signals()


def job_control():
    await_tracer()
    child = in_child(lambda: burn(60))
    for number in signal.SIGSTOP, signal.SIGCONT, signal.SIGSTOP, signal.SIGCONT, signal.SIGTERM:
        time.sleep(0.02)
        os.kill(child, number)
        print(os.waitpid(child, os.WUNTRACED | os.WCONTINUED)[1])


def trace_me():
    print(libc.ptrace(TRACEME, 0, 0, 0))


def attach_to(pid):
    result = libc.ptrace(ATTACH, pid, 0, 0)
    if result == 0:
        os.waitpid(pid, 0)
        libc.ptrace(DETACH, pid, 0, 0)
    print(result)


def let_anyone_attach():
    libc.prctl(int.from_bytes(b"Yama", "big"), ctypes.c_long(-1), 0, 0, 0)


def debug(way, *arguments):
    let_anyone_attach()
    await_tracer()
    pid = os.getpid()
    if way == "child asks to be traced":
        os.waitpid(in_child(trace_me), 0)
    elif way == "child attaches":
        os.waitpid(in_child(lambda: attach_to(pid)), 0)
    elif way == "attaches to child":
        child = in_child(signal.pause)
        attach_to(child)
        os.kill(child, signal.SIGKILL)
    elif way == "starts a debugger":
        subprocess.run(arguments)
    else:
        os.system(f"{arguments[0]} {pid}")


def debug_workers(debugger):
    """Starts one debugger straight after another, each for another child."""
    def be_worker():
        let_anyone_attach()
        os.write(writer, b"+")
        signal.pause()

    await_tracer()
    reader, writer = os.pipe()
    workers = [in_child(be_worker) for _ in range(4)]
    for _ in workers:
        os.read(reader, 1)
    for worker in workers:
        subprocess.run([debugger, str(worker)])
        os.kill(worker, signal.SIGKILL)


def hide_memory():
    await_tracer()
    libc.prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    in_main()


def start_privileged(way, program):
    await_tracer()
    if way == "subprocess":
        subprocess.run([program])
    elif way == "fork":
        os.waitpid(in_child(lambda: os.execv(program, [program])), 0)
    elif way == "exec":
        os.execv(program, [program])
    else:
        in_threads(lambda: os.execv(program, [program]), 1)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
