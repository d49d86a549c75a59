#include "inlined.h"

volatile int sink;

static __attribute__((noinline, cold)) void rarely(int value) {
    sink = leaf(value);
}

static __attribute__((noinline)) int first_unit(int value, int constant) {
    if (sink == 77) {
        rarely(middle(value));
        return leaf(sink);
    }
    return middle(value) + leaf(constant);
}

int main(void) {
    return first_unit(sink, 5) + second_unit(sink) + first_unit(sink + 1, 5) == -1;
}
