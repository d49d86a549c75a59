/* compared STEPS PARSE: does a fixed amount of work, in short steps of a random order. Of every
 * 800 + PARSE steps, PARSE are in parse(), 400 in render(), 250 in encode() and 150 in flush().
 * With -DCALLS_HELPER, the helper that encode() otherwise inlines is called. */
#include <stdint.h>
#include <stdlib.h>

static volatile uint64_t sink;

#define WORK(factor)                                                                               \
    do {                                                                                           \
        uint64_t value = sink;                                                                     \
        for (int i = 0; i < 10000; i++)                                                            \
            value = (value ^ value >> 7) * (factor);                                               \
        sink = value + 1;                                                                          \
    } while (0)

#ifdef CALLS_HELPER
#define HELPER __attribute__((noinline))
#else
#define HELPER inline __attribute__((always_inline))
#endif

static HELPER void helper(void) {
    WORK(1000003);
}

static __attribute__((noinline)) void parse(void) {
    WORK(1000033);
}

static __attribute__((noinline)) void render(void) {
    WORK(1000037);
}

static __attribute__((noinline)) void encode(void) {
    helper();
    sink++;
}

/* It is inlined in one place, and called in another. */
static inline __attribute__((always_inline)) void write_out(void) {
    WORK(1000039);
}

static void (*volatile const write_by_call)(void) = write_out;

static __attribute__((noinline)) void flush(uint64_t choice) {
    if (choice % 2)
        write_out();
    else
        write_by_call();
    sink++;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    uint64_t choices = 800 + strtoull(argv[2], NULL, 10);
    uint64_t random = 1;
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        uint64_t choice = (random >> 33) % choices;
        if (choice < 400)
            render();
        else if (choice < 650)
            encode();
        else if (choice < 800)
            flush(choice);
        else
            parse();
    }
    return 0;
}
