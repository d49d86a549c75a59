/* Code in which the way to a return is hidden, false or absent. Like frame_shapes.c it needs no
 * library and no relocation. It ends by calling address 0. */
#define SHAPE __attribute__((noinline, used)) static
#define ENDS __attribute__((noreturn))

int start(void);

/* NOLINTNEXTLINE(bugprone-reserved-identifier): what EHABI expects of a library */
int __aeabi_unwind_cpp_pr0, __aeabi_unwind_cpp_pr1;

static inline __attribute__((always_inline)) int opaque(int value) {
    __asm__ volatile("" : "+r"(value));
    return value;
}

SHAPE int leaf(int x) {
    return opaque(x) * 3 + 1;
}

SHAPE int many(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j) {
    return opaque(a + b + c + d + e + f + g + h + i + j);
}

SHAPE ENDS void calls_null(int x) {
    void (*volatile nowhere)(int) = 0;
    nowhere(leaf(x)); /* NOLINT(clang-analyzer-core.CallAndMessage): that is how it ends */
    __builtin_unreachable();
}

/* What a path that goes on past the call above runs into. */
SHAPE int follows_dead_end(int x) {
    return leaf(leaf(x) + x) + x;
}

SHAPE ENDS void loops_forever(int x) {
    for (int turn = 0;; turn++) {
        x = many(x, 1, 2, 3, 4, 5, 6, 7, 8, turn);
        if (opaque(turn) == 2)
            calls_null(x);
    }
}

SHAPE ENDS void allocates_and_ends(int size) {
    volatile char *buffer = __builtin_alloca((unsigned)size);
    buffer[size - 1] = 1;
    loops_forever(buffer[size - 1] + follows_dead_end(size));
}

SHAPE int ends_on_a_rare_path(int x) {
    int first = leaf(x);
    if (__builtin_expect(opaque(x) > 2, 0))
        allocates_and_ends(first + 40);
    return leaf(first) + first;
}

/* With no default, nothing but the table leads to the cases. */
SHAPE int switches_blindly(int x, int y) {
    int kept = leaf(y);
    switch (x) {
    case 0:
        return leaf(kept) + y;
    case 1:
        return many(x, y, 1, 2, 3, 4, 5, 6, 7, kept) ^ kept;
    case 2:
        return leaf(y + 7) * kept;
    case 3:
        return follows_dead_end(kept) - y;
    case 4:
        return ends_on_a_rare_path(opaque(1)) + kept;
    case 5:
        loops_forever(ends_on_a_rare_path(opaque(3)) + kept);
    default:
        __builtin_unreachable();
    }
}

/* On ARM these become conditional returns and conditional tail calls. */
SHAPE int returns_if(int x) {
    int first = leaf(x);
    if (first > 4)
        return first;
    return leaf(first + x) + x;
}

SHAPE int jumps_if(int x) {
    return opaque(x) == 1 ? returns_if(x) : 0;
}

/* Large enough to be probed in a loop, where that is asked for. */
SHAPE int probes(int x) {
    volatile char buffer[300000];
    buffer[opaque(x)] = 1;
    return leaf(buffer[opaque(x)]) + 1;
}

int start(void) {
    int sum = probes(1);
    for (int i = 0; i < opaque(6); i++)
        sum += jumps_if(i) + returns_if(i) + switches_blindly(opaque(i), sum);
    return sum;
}
