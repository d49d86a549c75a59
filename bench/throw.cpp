/* bench_throw DEPTH DISTANCE: prints the nanoseconds that a throw takes from about DEPTH frames
 * deep to a catch DISTANCE frames above it. It is built with and without UNSPOOL_TRACE_THROWS. */
#include <unspool/unspool.hpp>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

enum { THROWS = 2000, ROUNDS = 15 };

static volatile int sink;

/* NOLINTNEXTLINE(misc-no-recursion) */
static __attribute__((noinline)) void descend_and_throw(int distance) {
    if (distance == 1)
        throw std::runtime_error("failed");
    if (distance > 1)
        descend_and_throw(distance - 1);
    sink = distance;
}

static double time_throws(int distance) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < THROWS; i++) {
        try {
            descend_and_throw(distance);
        } catch (const std::exception &) {
            sink = i;
        }
    }
    std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
    return taken.count() / THROWS;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static __attribute__((noinline)) double time_at_depth(int depth, int distance) {
    double time = depth > 0 ? time_at_depth(depth - 1, distance) : time_throws(distance);
    sink = depth;
    return time;
}

static size_t traced_frames(int distance) {
    try {
        descend_and_throw(distance);
    } catch (const std::exception &) {
        return unspool::trace::of_current_exception().size();
    }
    return 0;
}

int main(int argc, char **argv) { /* NOLINT(bugprone-exception-escape) */
    if (argc != 3)
        return 2;
    int distance = std::atoi(argv[2]);
    int depth = std::atoi(argv[1]) - distance;
    double best = time_at_depth(depth, distance);
    for (int round = 1; round < ROUNDS; round++)
        best = std::min(best, time_at_depth(depth, distance));
    std::printf("%.0f %zu\n", best, traced_frames(distance));
}
