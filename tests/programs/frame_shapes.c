/* One function for each shape of frame that compilers make. It needs no library and no relocation,
 * so that it runs in an emulator on every platform. */
#include <stdarg.h>

#define SHAPE __attribute__((noinline, used)) static

#if defined(_WIN32) && defined(__i386__)
#define POPS_ARGUMENTS __attribute__((stdcall))
#else
#define POPS_ARGUMENTS
#endif

int start(void);

/* NOLINTNEXTLINE(bugprone-reserved-identifier): what the MSVC ABI and EHABI expect of a library */
int _fltused, __aeabi_unwind_cpp_pr0, __aeabi_unwind_cpp_pr1;

/* Hides a value from the optimiser. */
static inline __attribute__((always_inline)) int opaque(int value) {
    __asm__ volatile("" : "+r"(value));
    return value;
}

SHAPE int leaf(int x) {
    return opaque(x) * 3 + 1;
}

SHAPE int leaf_with_locals(int x) {
    volatile int locals[48];
    locals[x & 7] = x;
    return locals[x & 7];
}

SHAPE int fill(volatile char *buffer, int size) {
    buffer[0] = 1;
    buffer[size - 1] = 2;
    return leaf(size);
}

SHAPE int saves_every_register(int x) {
    int a = leaf(x), b = leaf(a), c = leaf(b), d = leaf(c), e = leaf(d), f = leaf(e);
    int g = leaf(f), h = leaf(g), i = leaf(h), j = leaf(i), k = leaf(j & 1);
    return opaque(a) ^ opaque(b) ^ opaque(c) ^ opaque(d) ^ opaque(e) ^ opaque(f) ^ opaque(g) ^
           opaque(h) ^ opaque(i) ^ opaque(j) ^ k;
}

SHAPE int saves_floating_point(int x) {
    double a = leaf(x) * 0.5, b = leaf(x + 1) * a, c = leaf(x + 2) * b;
    return (int)(leaf(x + 3) * a + b + c);
}

SHAPE int large_frame(int x) {
    volatile char buffer[5000];
    return fill(buffer, opaque(sizeof buffer)) + x;
}

SHAPE int huge_frame(int x) {
    volatile char buffer[70000];
    return fill(buffer, opaque(sizeof buffer)) + x;
}

SHAPE int aligned_frame(int x) {
    _Alignas(64) volatile char buffer[64];
    return fill(buffer, opaque(sizeof buffer)) + x;
}

SHAPE int variable_frame(int size) {
    volatile char *buffer = __builtin_alloca((unsigned)size);
    return fill(buffer, size) + saves_every_register(1);
}

SHAPE int variadic(int count, ...) {
    va_list arguments;
    va_start(arguments, count);
    int sum = 0;
    while (count-- > 0)
        sum += leaf(va_arg(arguments, int));
    va_end(arguments);
    return sum;
}

SHAPE int POPS_ARGUMENTS many_arguments(int a, int b, int c, int d, int e, int f, int g, int h,
                                        int i, int j) {
    return leaf(a + b + c + d + e) + f + g + h + i + j;
}

SHAPE int returns_early(int x) {
    if (x == 0)
        return 7;
    int first = leaf(x);
    if (first == 4)
        return first;
    return leaf(first) + first + x;
}

SHAPE int calls_in_tail(int x) {
    return returns_early(leaf(x) + x);
}

/* NOLINTNEXTLINE(misc-no-recursion): it is one of the shapes */
SHAPE int recurses(int depth) {
    return depth ? opaque(recurses(depth - 1)) + depth : leaf_with_locals(depth);
}

SHAPE int switches(int x) {
    switch (x) {
    case 0:
        return leaf(5) + 1;
    case 1:
        return leaf_with_locals(x) + 2;
    case 2:
        return recurses(2) * 3;
    case 3:
        return calls_in_tail(x);
    case 4:
        return returns_early(x) ^ 9;
    case 5:
        return leaf(leaf(x)) - 4;
    default:
        return 0;
    }
}

SHAPE int calls_through_pointer(int (*volatile function)(int)) {
    return function(2) + 1;
}

int start(void) {
    int one = opaque(1);
    int sum = saves_floating_point(one) + large_frame(one) + huge_frame(one) + aligned_frame(one);
    sum += variable_frame(opaque(100)) + variadic(opaque(3), 1, 2, 3);
    sum += many_arguments(one, 2, 3, 4, 5, 6, 7, 8, 9, sum);
    for (int i = 0; i < opaque(7); i++)
        sum += switches(i) + returns_early(i);
    return opaque(sum + calls_through_pointer(calls_in_tail));
}
