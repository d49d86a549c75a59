/* damage_guest MODULE ROUNDS: walks a guest, through the public API, over memory that is noise.
 * A crash, a hang or a sanitizer's finding is the failure. Prints how many frames were found. */
#include "support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <unspool/unspool.h>

enum {
    MEMORY_SIZE = 16 << 20,
    FIRST_GO_PC = 0x1000 << 16,
};

/* Words that look in turn like pointers, Go's pcs, small numbers and the state of a string. */
static bool read_noise(void *context, uint64_t address, void *buffer, size_t size) {
    if (address > MEMORY_SIZE || size > MEMORY_SIZE - address)
        return false;
    uint8_t *bytes = buffer;
    for (size_t i = 0; i < size; i++) {
        uint64_t seed = (*(uint64_t *)context + (address + i) / 4) * 0x9e3779b97f4a7c15 | 1;
        uint64_t random = next_random(&seed) >> 8;
        const uint64_t words[] = {random % MEMORY_SIZE & ~0xffU, FIRST_GO_PC + (random & 0x3ff0003),
                                  0, (random & 0x1f00) | 0x24};
        bytes[i] = (uint8_t)(words[random >> 40 & 3] >> (address + i) % 4 * 8);
    }
    return true;
}

static size_t walk_once(usp_guest_unwinder *unwinder, uint64_t *seed) {
    usp_memory memory = {.read = read_noise, .context = seed};
    uint32_t call = (uint32_t)(next_random(seed) % (1 << 20));
    usp_guest_state state = {
        .size = sizeof state, .memory = &memory, .calls = &call, .call_count = 1};
    state.go_sp = next_random(seed) % MEMORY_SIZE & ~7U;
    state.go_g = next_random(seed) % MEMORY_SIZE & ~7U;
    const uint32_t *sites = NULL;
    size_t count = 0;
    usp_end end = USP_END_ROOT;
    if (usp_guest_unwinder_walk(unwinder, &state, &sites, &count, &end, NULL) != USP_OK)
        abort();
    for (size_t i = 0, calls = 0; i < count; i++)
        if (usp_guest_unwinder_lookup(unwinder, sites[i], &calls, NULL) != USP_OK ||
            usp_guest_unwinder_result(unwinder, calls))
            abort();
    return count;
}

int main(int argc, char **argv) {
    usp_context *context = NULL;
    usp_module *module = NULL;
    usp_guest_unwinder *unwinder = NULL;
    if (argc != 3 || usp_context_create(NULL, &context, NULL) != USP_OK ||
        usp_module_open(context, argv[1], USP_CPU_UNKNOWN, &module, NULL) != USP_OK ||
        usp_guest_unwinder_create(module, NULL, &unwinder, NULL) != USP_OK)
        return 2;
    uint64_t seed = 1;
    size_t frames = 0;
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
        frames += walk_once(unwinder, &seed);
    printf("%zu\n", frames);
    usp_guest_unwinder_destroy(unwinder);
    usp_module_release(module);
    usp_context_destroy(context);
    return 0;
}
