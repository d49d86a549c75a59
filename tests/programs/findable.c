/* A program with no C library, for any platform. Each value of BUILD gives it another identity. */
#ifndef BUILD
#define BUILD 1
#endif

volatile int counter;

__attribute__((noinline)) int add_build(int value) {
    return value + counter + BUILD;
}

void start(void) {
    for (;;)
        counter = add_build(counter);
}
