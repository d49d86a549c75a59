/* A service that works for two seconds. After the first, a setting changes, and each request then
 * loads the tariff again. docs/guides/fleet.md finds that afterwards. */
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

enum { RATES = 4096, BATCH = 100 };

unsigned tariff[RATES], last_quote;

/* Real functions of this kind are too large to be inlined. */
static __attribute__((noinline)) void load_tariff(void) {
    for (unsigned i = 0; i < RATES; i++)
        for (unsigned round = 0; round < 16; round++)
            tariff[i] = tariff[i] * 1103515245 + i;
}

static __attribute__((noinline)) void compute_quote(unsigned request) {
    for (unsigned i = 0; i < RATES; i++)
        request = (request ^ tariff[i]) * 16777619U;
    last_quote = request;
}

int main(void) {
    load_tariff();
    while (clock() < 2 * CLOCKS_PER_SEC) {
        bool keeps_tariff = clock() < CLOCKS_PER_SEC;
        for (unsigned request = 0; request < BATCH; request++) {
            if (!keeps_tariff)
                load_tariff();
            compute_quote(request);
        }
    }
    return EXIT_SUCCESS;
}
