/* A freestanding program for phones' crash reports. It is never run: tests take the addresses of
 * its calls from a disassembler. The code after each call is on another line. */
#define KEPT __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

#ifndef STEP
#define STEP 1 /* another value makes another build */
#endif

volatile int total;

KEPT int load(const volatile int *pointer) {
    return *pointer;
}

INLINED void check(const int *pointer) {
    load(pointer);
}

KEPT void parse(const int *pointer) {
    check(pointer);
    total += STEP;
}

KEPT void start(const int *pointer) {
    parse(pointer);
    total += 2;
}
