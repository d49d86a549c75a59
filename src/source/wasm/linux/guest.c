/* The source that samples the WebAssembly guests of a command. */
#include "source/wasm/guest.h"

#include "source/wasm/guest_stacks.h"
#include "source/wasm/sampler.h"

#include <time.h>

typedef struct guest_source {
    usp_source source;
    usp_guest_stacks stacks;
    usp_guest_sampler *sampler;
} guest_source;

static usp_status start(usp_source *source, usp_error *err) {
    guest_source *g = (guest_source *)source;
    const usp_guest_options *guest = source->options.guest;
    USP_TRY(usp_guest_stacks_init(&g->stacks, &source->options, err));
    usp_account_start_now(&source->account);
    source->account.measure = guest->samples_time ? &g->stacks.cpu : &g->stacks.allocations;
    usp_guest_sampler_options options = {
        .pid = source->options.pids[0],
        .mailbox = guest->mailbox,
        .code_offset = guest->code_offset,
        .interval_ns = guest->samples_time ? g->stacks.cpu.interval_ns : 0,
        .interval_bytes = guest->interval_bytes,
        .sees_frees = guest->sees_frees,
        .listener = usp_guest_stacks_listener(&g->stacks),
    };
    return usp_guest_sampler_create(usp_source_allocator(source), &options, &g->sampler, err);
}

/* A command can start another guest at any time, so the source never ends by itself. */
static usp_status poll_guests(usp_source *source, bool *has_ended, usp_error *err) {
    const usp_guest_options *guest = source->options.guest;
    uint64_t wait_ns = 0;
    *has_ended = false;
    USP_TRY(usp_guest_sampler_poll(((guest_source *)source)->sampler, &wait_ns, err));
    if (guest->wait)
        guest->wait(guest->wait_context, wait_ns);
    else if (wait_ns)
        nanosleep(&(struct timespec){.tv_nsec = (long)wait_ns}, NULL);
    return USP_OK;
}

static usp_status stop(usp_source *source, usp_error *err) {
    (void)err;
    if (usp_guest_sampler_count(((guest_source *)source)->sampler).timeouts)
        usp_account_warn(
            &source->account,
            "the guest could not wait for the profiler, so parts of its run are missing");
    return USP_OK;
}

static void deinit(usp_source *source) {
    guest_source *g = (guest_source *)source;
    usp_guest_sampler_destroy(g->sampler);
    usp_guest_stacks_deinit(&g->stacks);
}

const usp_source_kind usp_source_guest = {.size = sizeof(guest_source),
                                          .start = start,
                                          .poll = poll_guests,
                                          .stop = stop,
                                          .deinit = deinit};

const usp_measure *usp_guest_cpu_measure(const usp_source *source) {
    return &((const guest_source *)source)->stacks.cpu;
}

const usp_measure *usp_guest_allocation_measure(const usp_source *source) {
    return &((const guest_source *)source)->stacks.allocations;
}

uint64_t usp_guest_instance_count(const usp_source *source) {
    return usp_guest_sampler_count(((const guest_source *)source)->sampler).instances;
}
