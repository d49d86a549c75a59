#include "inlined.h"

INLINE int outer(int value) {
    return value > 9 ? middle(value) : leaf(value) - middle(sink);
}

int second_unit(int value) {
    return outer(value) * outer(sink);
}
