/* The linker drops `discarded`, whose debug entries then start at 0 and reach over the rest. */
volatile int sink;

static inline __attribute__((always_inline)) void in_discarded(int value) {
    sink += value;
}

#define TIMES_8(code) code code code code code code code code

/* NOLINTNEXTLINE(readability-function-size): it must be large */
void discarded(void) {
    TIMES_8(TIMES_8(TIMES_8(in_discarded(sink); in_discarded(1);)))
}

__attribute__((noinline)) int kept(int value) {
    return value * sink; /* the line of kept */
}

int main(void) {
    return kept(sink); /* the line of main */
}
