#include "source/perf/linux/tripwires.h"

#include "module/exports.h"
#include "source/perf/linux/trigger.h"

#include <linux/hw_breakpoint.h>
#include <unistd.h>

static const char *const functions[USP_TRIPWIRE_COUNT] = {"ptrace", "execve"};

static bool find_in_module(const usp_address_space *space, const usp_mapping *mapping,
                           usp_tripwire_places *places) {
    usp_tripwire_places found;
    for (size_t i = 0; i < USP_TRIPWIRE_COUNT; i++) {
        usp_definition function;
        if (!usp_module_find_export(mapping->module, functions[i], &function))
            return false;
        found.addresses[i] = usp_address_space_load_address(space, mapping) + function.offset;
    }
    *places = found;
    return true;
}

void usp_tripwires_find_places(const usp_address_space *space, usp_tripwire_places *places) {
    for (const usp_mapping *mapping = NULL;
         !places->addresses[0] && (mapping = usp_address_space_next_mapping(space, mapping));)
        if (mapping->module)
            find_in_module(space, mapping, places);
}

static int open_breakpoint(uint32_t tid, uint64_t address) {
    struct perf_event_attr event = {.size = sizeof event,
                                    .type = PERF_TYPE_BREAKPOINT,
                                    .bp_type = HW_BREAKPOINT_X,
                                    .bp_addr = address,
                                    .bp_len = sizeof(long),
                                    .sample_period = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
    return usp_event_open_sparingly(event, tid);
}

bool usp_tripwires_lay(usp_tripwires *wires, const usp_tripwire_places *places, uint32_t tid,
                       int signal) {
    while (wires->count < USP_TRIPWIRE_COUNT) {
        uint64_t address = places->addresses[wires->count];
        int descriptor = address ? open_breakpoint(tid, address) : -1;
        if (descriptor < 0)
            break;
        wires->descriptors[wires->count++] = descriptor;
    }
    bool is_complete = wires->count == USP_TRIPWIRE_COUNT;
    for (size_t i = 0; i < wires->count; i++)
        is_complete &= usp_event_signal_thread(wires->descriptors[i], tid, signal);
    return is_complete;
}

void usp_tripwires_remove(usp_tripwires *wires) {
    while (wires->count > 0) {
        wires->removed = wires->descriptors[--wires->count];
        close(wires->removed);
    }
}

bool usp_tripwires_have_sent(const usp_tripwires *wires, const siginfo_t *info) {
    for (size_t i = 0; i < wires->count; i++)
        if (usp_event_has_sent(wires->descriptors[i], info))
            return true;
    return wires->removed && usp_event_has_sent(wires->removed, info);
}
