/* Throws in the way that its argument names, and prints the functions and lines of the trace that
 * it finds. A line that ends in a comment with a name is looked for by the tests. */
#include <unspool/unspool.hpp>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <future>
#include <map>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define FRAME __attribute__((noinline))

static std::atomic<int> living;
static volatile int count;

struct counted {
    counted() {
        living++;
    }
    counted(const counted &) {
        living++;
    }
    virtual ~counted() {
        living--;
    }
};

/* Its std::exception is not at the start of the object. */
struct failure : counted, std::exception {};

static void print(const unspool::trace &trace) {
    for (const usp_trace_frame &frame : trace)
        std::printf("%s:%u\n", frame.function ? frame.function : "?", frame.line);
    std::puts(trace.is_whole() ? "whole" : "not whole");
}

static void print_current() {
    print(unspool::trace::of_current_exception());
}

extern "C" {

FRAME void fail() {
    if (count >= 0)
        throw failure(); /* fail */
}

FRAME void fail_with_number() {
    if (count >= 0)
        throw 7; /* number */
}

FRAME void work() {
    fail(); /* work */
    count = 1;
}

FRAME void caught() {
    try {
        work();
    } catch (const std::exception &) {
        print_current();
    }
}

FRAME void rethrown() {
    try {
        try {
            work();
        } catch (...) {
            throw;
        }
    } catch (...) {
        print_current();
    }
}

/* The second exception comes and goes while the first is being handled. */
FRAME void nested() {
    try {
        work();
    } catch (...) {
        try {
            fail_with_number();
        } catch (int) {
            print_current();
        }
        print_current();
    }
}

FRAME void from_thread() {
    try {
        std::async(std::launch::async, work).get();
    } catch (...) {
        print_current();
    }
}

FRAME void from_runtime() {
    try {
        count = std::vector<int>().at(static_cast<size_t>(count)); /* at */
    } catch (const std::out_of_range &) {
        print_current();
    }
}

FRAME void uncaught() {
    std::set_terminate([] {
        print_current();
        std::fflush(stdout);
        _exit(0);
    });
    work();
}

/* The second exception was never thrown, and is likely to get the address of the first. */
FRAME void never_thrown() {
    try {
        work();
    } catch (...) {
        count = 0;
    }
    print(unspool::trace::of(std::make_exception_ptr(failure())));
    print_current();
}

FRAME void current() {
    print(unspool::trace::current()); /* current */
}

/* NOLINTNEXTLINE(misc-no-recursion) */
FRAME void descend(int depth) {
    if (depth > 0)
        descend(depth - 1);
    else
        print(unspool::trace::current());
    count = depth;
}

FRAME void deep() {
    descend(1000);
    print(unspool::trace::current(SIZE_MAX));
}

/* Each child may inherit a lock that the other thread holds. */
FRAME void forks() {
    std::atomic<bool> is_done{false};
    unspool::trace::current();
    std::thread other([&] {
        while (!is_done)
            unspool::trace::current();
    });
    for (int i = 0; i < 10; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(unspool::trace::current().is_whole() ? 0 : 1);
        int status = 1;
        waitpid(child, &status, 0);
        std::printf("%d\n", status);
    }
    is_done = true;
    other.join();
}

FRAME void after_dlopen() {
    dlopen("/absent.so", RTLD_NOW);
    try {
        work();
    } catch (...) {
        std::puts(dlerror() ? "the error is kept" : "the error is lost");
    }
}

/* Far more exceptions live at once than can have notes. None may get another's. */
FRAME void many() {
    enum { EXCEPTIONS = 20000, SAMPLES = 100 };
    std::vector<std::exception_ptr> kept;
    for (int i = 0; i < EXCEPTIONS; i++) {
        try {
            i % 2 ? fail() : fail_with_number();
        } catch (...) {
            kept.push_back(std::current_exception());
        }
    }
    for (size_t i = 0; i < kept.size(); i += EXCEPTIONS / SAMPLES + 1) {
        unspool::trace trace = unspool::trace::of(kept[i]);
        std::printf("%s %s\n", i % 2 ? "odd" : "even", trace.empty() ? "none" : trace[0].function);
    }
    kept.clear();
    caught();
}

FRAME void in_threads() {
    auto throw_often = [] {
        for (int i = 0; i < 5000; i++) {
            try {
                work();
            } catch (...) {
                if (i % 1000 == 0 && unspool::trace::of_current_exception().size() < 2)
                    std::abort();
            }
        }
    };
    std::thread first(throw_often);
    std::thread second(throw_often);
    throw_often();
    first.join();
    second.join();
}

#ifdef STARVES
static bool is_starving;
void *real_realloc(void *block, size_t size) __asm__("__real_realloc");
void *starving_realloc(void *block, size_t size) __asm__("__wrap_realloc");

void *starving_realloc(void *block, size_t size) {
    if (!is_starving)
        return real_realloc(block, size);
    errno = ENOMEM;
    return nullptr;
}

FRAME void starved() {
    try {
        errno = EPIPE;
        is_starving = true;
        work();
    } catch (...) {
        is_starving = false;
        std::puts(errno == EPIPE ? "errno is kept" : "errno has changed");
        print_current();
    }
}
#endif

/* The C API's failures become exceptions, and its objects are freed as they pass. */
FRAME void owning() {
    try {
        auto context = unspool::context::create(usp_context_create, nullptr);
        auto module = unspool::module::create(usp_module_open, context.get(), "/proc/self/exe",
                                              USP_CPU_UNKNOWN);
        std::puts(usp_module_name(module.get()));
        unspool::snapshot::create(usp_snapshot_open, context.get(), "/absent.dmp");
    } catch (const unspool::error &problem) {
        std::puts(problem.status() == USP_E_MISSING ? problem.what() : "another status");
    }
}
}

int main(int argc, char **argv) { /* NOLINT(bugprone-exception-escape) */
    const std::map<std::string, void (*)()> ways = {
        {"caught", caught},
        {"rethrown", rethrown},
        {"nested", nested},
        {"from_thread", from_thread},
        {"from_runtime", from_runtime},
        {"uncaught", uncaught},
        {"never_thrown", never_thrown},
        {"current", current},
        {"many", many},
        {"in_threads", in_threads},
        {"owning", owning},
        {"deep", deep},
        {"forks", forks},
        {"after_dlopen", after_dlopen},
#ifdef STARVES
        {"starved", starved},
#endif
    };
    ways.at(argc == 2 ? argv[1] : "")();
    return living;
}
