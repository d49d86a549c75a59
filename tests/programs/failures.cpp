// Fails in the way that its argument names. A comment marks the line that each way is blamed on.
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Windows has no preloading, so the program installs the handler itself.
#ifdef WITH_HANDLER
#include <unspool/self.h>
#endif

#ifdef IDLE_THREADS
#include <condition_variable>
#include <thread>

static void start_idle_threads() {
    static std::mutex lock;
    static std::condition_variable changed;
    static int waiting;
    for (int i = 0; i < IDLE_THREADS; i++) {
        std::thread([] {
            std::unique_lock<std::mutex> held(lock);
            waiting++;
            changed.notify_all();
            changed.wait(held, [] { return false; });
        }).detach();
    }
    std::unique_lock<std::mutex> held(lock);
    changed.wait(held, [] { return waiting == IDLE_THREADS; });
}
#endif

// Tests compare builds whose symbols do not tell of inlined calls, so each culprit keeps a frame.
#define CULPRIT __attribute__((noinline))

static int *volatile nowhere;
static volatile int zero, work;
static volatile size_t length = 64;
static char source[64];

struct bad_record {
    int number;
};

namespace shop {
namespace {

template <typename T> struct basket {
    CULPRIT void add(T item, const char *) {
        *nowhere = item; // null
        work = 1;
    }
};

CULPRIT void weigh(int grams) {
    assert(grams > 0); // assert
    work = 2;
}

} // namespace

CULPRIT void load(int number) {
    if (number == 0)
        throw bad_record{number}; // throw
    work = 3;
}

CULPRIT int share(int total, int people) {
    return total / people; // divide
}

} // namespace shop

static CULPRIT void give_up(int state) {
    if (state == 0)
        abort(); // abort
    work = 4;
}

// NOLINTBEGIN(misc-no-recursion, clang-analyzer-unix.Malloc): these are the bugs
static CULPRIT void release_twice() {
    void *volatile block = malloc(length);
    free(block);
    free(block); // free
    work = 5;
}

// It needs more stack than the recursion does, and has a short recursion of its own.
static CULPRIT void describe(int level) {
    volatile char text[600];
    text[0] = (char)level;
    if (level > 0)
        describe(level - 1);
    work = text[0] == 0;
}

static CULPRIT void parse_list(bool describes);

static CULPRIT void parse_value(bool describes) {
    if (describes)
        describe(3);
    if (zero == 0)
        parse_list(describes); // overflow
    work = 6;
}

static CULPRIT void parse_list(bool describes) {
    if (zero == 0)
        parse_value(describes); // overflow
    work = 7;
}
// NOLINTEND(misc-no-recursion, clang-analyzer-unix.Malloc)

static CULPRIT void copy_name() {
    memcpy(nowhere, source, length); // name
    work = 8;
}

static CULPRIT void copy_address() {
    memcpy(nowhere, source + 1, length - 1); // address
    work = 9;
}

static CULPRIT void die(int code) {
    work = code;
    abort();
}

static CULPRIT void open_config() {
    if (zero == 0)
        die(1);
}

static CULPRIT void open_log() {
    if (zero == 0)
        die(2);
}

static CULPRIT void visit_all() {
    auto visit = [](int item) CULPRIT {
        *nowhere = item; // lambda
    };
    visit(zero);
    work = 10;
}

static CULPRIT void crash_handler(int number) {
    work = -number;
    abort();
}

static void fail(const char *way) {
    auto is = [way](const char *name) { return strcmp(way, name) == 0; };
    if (is("handled"))
        signal(SIGSEGV, crash_handler);
    if (is("null") || is("handled"))
        shop::basket<int>().add(zero, way);
    else if (is("assert"))
        shop::weigh(zero);
    else if (is("throw"))
        shop::load(zero);
    else if (is("divide"))
        work = shop::share(work + 2, zero);
    else if (is("abort"))
        give_up(zero);
    else if (is("free"))
        release_twice();
    else if (is("overflow") || is("overflow-in-leaf"))
        parse_list(is("overflow-in-leaf"));
    else if (is("overflow-shifted"))
        parse_value(false);
    else if (is("name"))
        copy_name();
    else if (is("address"))
        copy_address();
    else if (is("config"))
        open_config();
    else if (is("log"))
        open_log();
    else if (is("lambda"))
        visit_all();
}

// NOLINTNEXTLINE(bugprone-exception-escape): that is one of the bugs
int main(int argc, char **argv) {
    if (argc < 2)
        return 2;
#ifdef WITH_HANDLER
    usp_crash_options options = {};
    options.size = sizeof options;
    options.dump_folder = argv[2];
    if (usp_crash_handler_install_with(&options, nullptr) != USP_OK)
        return 2;
#endif
#ifdef IDLE_THREADS
    start_idle_threads();
#endif
    fail(argv[1]);
    return 0;
}
