/* Spends its time in inlined calls, for a profiler to see. */
#include "inlined.h"

volatile int sink;

int main(void) {
    for (int i = 0; i < 1000; i++) {
        sink = 0;
        for (int j = 0; j < 50000; j++)
            sink = middle(1) & 0xff;
    }
    return 0;
}
