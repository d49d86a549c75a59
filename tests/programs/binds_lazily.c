/* Faults while the loader binds a function. With LIBRARY, this is the function's library. */
int chosen_late(void);

#ifdef LIBRARY
static int (*volatile *volatile choices)(void);

static __attribute__((used)) int (*choose(void))(void) {
    return *choices;
}

int chosen_late(void) __attribute__((ifunc("choose")));
#else
static __attribute__((noinline)) int first_call(void) {
    return chosen_late() + 1;
}

int main(void) {
    return first_call() + 1;
}
#endif
