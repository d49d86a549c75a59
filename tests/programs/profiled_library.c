/* A library whose inner function's name and frame size are chosen when it is built. */
#ifndef INNER
#define INNER inner
#define FRAME_SIZE 16
#endif

static __attribute__((noinline)) int INNER(void (*callback)(void)) {
    volatile char padding[FRAME_SIZE];
    padding[0] = 1;
    callback();
    return padding[0];
}

int enter(void (*callback)(void)) {
    return INNER(callback) + 1;
}
