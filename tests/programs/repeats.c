/* Crashes in a recursion of the shape that its argument names, while other threads wait. */
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { READERS = 8, DEPTH = 600 };

static pthread_barrier_t all_started;
static int *volatile nowhere;
static volatile int sink;

/* NOLINTBEGIN(misc-no-recursion) */
static void pong(int depth);

static void ping(int depth) {
    if (depth == 0)
        *nowhere = 1;
    pong(depth - 1);
}

static void pong(int depth) {
    ping(depth - 1);
}

static void parse_list(int depth);

static void parse_item(int depth, int nesting) {
    if (nesting > 0)
        parse_item(depth, nesting - 1);
    else
        parse_list(depth - 1);
}

static void parse_list(int depth) {
    if (depth == 0)
        *nowhere = 1;
    parse_item(depth, 12);
}

/* The Thue-Morse sequence repeats no part of itself three times in a row. */
static void wander(unsigned depth) {
    if (depth == 0) {
        *nowhere = 1;
    } else if (__builtin_parity(depth)) {
        wander(depth - 1);
        sink = 1;
    } else {
        wander(depth - 1);
        sink = 2;
    }
}
/* NOLINTEND(misc-no-recursion) */

static void *reader(void *unused) {
    pthread_barrier_wait(&all_started);
    pause();
    return unused;
}

static void *writer(void *unused) {
    pthread_barrier_wait(&all_started);
    sleep(1000);
    return unused;
}

int main(int argc, char **argv) {
    pthread_barrier_init(&all_started, NULL, READERS + 2);
    for (int i = 0; i <= READERS; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, i == READERS / 2 ? writer : reader, NULL);
    }
    pthread_barrier_wait(&all_started);
    if (argc > 1 && strcmp(argv[1], "mutual") == 0)
        ping(DEPTH);
    else if (argc > 1 && strcmp(argv[1], "nested") == 0)
        parse_list(DEPTH);
    else
        wander(DEPTH);
}
