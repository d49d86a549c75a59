/* Shared by the units of a program whose code is mostly inlined calls. It needs no C library. */
#ifndef INLINED_H
#define INLINED_H

#define INLINE static inline __attribute__((always_inline))

extern volatile int sink;

INLINE int leaf(int value) {
    sink = value;
    return sink * 3;
}

INLINE int middle(int value) {
    int total = 0;
    for (int i = 0; i < value; i++) {
        int doubled = i * 2;
        total += leaf(doubled + sink);
    }
    return total;
}

int second_unit(int value);

#endif
