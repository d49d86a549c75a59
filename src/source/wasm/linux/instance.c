#include "source/wasm/linux/instance.h"

#include "base/error.h"
#include "os/thread.h"

#include <sys/uio.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the mailbox is read as a struct");

#define FIELD(name) offsetof(usp_mailbox, name)

/* In nanoseconds. */
enum {
    /* The time between stops that only check which thread runs the guest. */
    PROBE_PERIOD = 250 * 1000 * 1000,
    SPIN_TIME = 30 * 1000, /* a stop that comes this soon is not worth sleeping for */
    SHORTEST_WAIT = 20 * 1000,
    LONGEST_WAIT = 2 * 1000 * 1000,
    BACK_OFF = 16, /* a wait is this many times shorter than the quiet spell before it */
};

static const usp_allocator *allocator_of(const usp_guest_instance *instance) {
    return instance->thread.allocator;
}

static uint64_t mailbox_address(const usp_guest_instance *instance) {
    return instance->location.memory + instance->options->mailbox.address;
}

/* The engine may have freed the memory, so every write must closely follow a read of the
 * mailbox. */
static bool read_mailbox(usp_guest_instance *instance, usp_mailbox *box) {
    instance->is_gone |= !usp_live_read_memory(instance->location.pid, mailbox_address(instance),
                                               box, sizeof *box) ||
                         box->magic != USP_MAILBOX_MAGIC ||
                         box->module_id != instance->options->mailbox.module_id;
    return !instance->is_gone;
}

static void write_fields(usp_guest_instance *instance, usp_mailbox *box, size_t start, size_t end) {
    struct iovec local = {(uint8_t *)box + start, end - start};
    struct iovec remote = {(void *)(uintptr_t)(mailbox_address(instance) + start), end - start};
    instance->is_gone |=
        process_vm_writev((pid_t)instance->location.pid, &local, 1, &remote, 1, 0) < 0;
}

static void release(usp_guest_instance *instance, usp_mailbox *box) {
    box->released = box->stops;
    write_fields(instance, box, FIELD(released), FIELD(is_heard));
}

usp_guest_instance *usp_guest_instance_create(const usp_allocator *allocator,
                                              const usp_guest_sampler_options *options,
                                              usp_guest_location location) {
    usp_guest_instance *instance = usp_alloc(allocator, 1, sizeof *instance);
    if (!instance)
        return NULL;
    instance->options = options;
    instance->location = location;
    instance->thread = (usp_guest_thread){.allocator = allocator, .pid = location.pid};
    usp_guest_schedule_init(&instance->schedule, options->interval_ns, usp_monotonic_ns());
    usp_guest_heap_init(&instance->heap, allocator, options, usp_monotonic_ns());
    return instance;
}

void usp_guest_instance_destroy(usp_guest_instance *instance) {
    usp_mailbox box;
    if (read_mailbox(instance, &box)) {
        box.is_heard = box.wants_sample = false;
        write_fields(instance, &box, FIELD(is_heard), FIELD(unused));
        if (read_mailbox(instance, &box))
            release(instance, &box);
    }
    usp_guest_heap_deinit(&instance->heap);
    usp_guest_thread_deinit(&instance->thread);
    usp_vector_deinit(allocator_of(instance), &instance->calls);
    usp_free(allocator_of(instance), instance);
}

static bool read_guest(void *context, uint64_t address, void *buffer, size_t size) {
    usp_guest_instance *instance = context;
    usp_guest_location at = instance->location;
    if (address > UINT32_MAX || size > UINT32_MAX - address)
        return false;
    size_t offset = address % USP_GUEST_LINE_SIZE;
    if (offset + size > USP_GUEST_LINE_SIZE)
        return usp_live_read_memory(at.pid, at.memory + address, buffer, size);
    uint64_t number = address / USP_GUEST_LINE_SIZE + 1;
    usp_guest_line *line = &instance->lines[number % USP_GUEST_LINE_COUNT];
    if (line->number != number) {
        line->number = 0;
        if (!usp_live_read_memory(at.pid, at.memory + address - offset, line->bytes,
                                  sizeof line->bytes))
            return false;
        line->number = number;
    }
    memcpy(buffer, line->bytes + offset, size);
    return true;
}

/* Gives `stop` the guest's calls, innermost first. The caller has reserved `instance->calls`. */
static void read_calls(usp_guest_instance *instance, const usp_mailbox *box, usp_guest_stop *stop) {
    const usp_guest_sampler_options *options = instance->options;
    uint32_t *calls = instance->calls.items;
    uint32_t capacity = options->mailbox.call_capacity;
    size_t count = (size_t)usp_min(box->position / USP_MAILBOX_CALL_SIZE, capacity);
    if (capacity == 0 || !read_guest(instance, options->mailbox.address + sizeof *box, calls,
                                     count * sizeof *calls)) {
        stop->state.flags |= USP_GUEST_FEW_CALLS;
        count = 0;
    }
    stop->has_gap = count && count == capacity;
    calls[count++] = box->site & ~USP_MAILBOX_NO_FRAME;
    for (size_t low = 0, high = count - 1; low < high; low++, high--) {
        uint32_t swapped = calls[low];
        calls[low] = calls[high];
        calls[high] = swapped;
    }
    for (size_t i = 0; i < count; i++)
        calls[i] += options->code_offset;
    stop->state.calls = calls;
    stop->state.call_count = count;
}

static usp_status take_stack(usp_guest_instance *instance, const usp_mailbox *box, uint32_t *stack,
                             usp_error *err) {
    if (!usp_vector_reserve(allocator_of(instance), &instance->calls,
                            (size_t)instance->options->mailbox.call_capacity + 1))
        return usp_fail_memory(err);
    for (size_t i = 0; i < USP_GUEST_LINE_COUNT; i++)
        instance->lines[i].number = 0;
    usp_memory memory = {.read = read_guest, .context = instance};
    usp_guest_stop stop = {
        .pid = instance->location.pid,
        .state = {.size = sizeof stop.state,
                  .flags = box->site & USP_MAILBOX_NO_FRAME ? (uint32_t)USP_GUEST_NO_FRAME : 0U,
                  .memory = &memory,
                  .go_sp = box->position,
                  .go_g = box->anchor,
                  .memory_base = box->anchor},
    };
    read_calls(instance, box, &stop);
    const usp_guest_listener *listener = &instance->options->listener;
    return listener->take_stack(listener->context, &stop, stack, err);
}

static void ask(usp_guest_instance *instance, usp_mailbox *box) {
    box->is_heard = box->wants_sample = true;
    write_fields(instance, box, FIELD(is_heard), FIELD(unused));
    instance->is_asked = true;
    instance->asked_at = instance->active_at = instance->unstopped_at = usp_monotonic_ns();
}

/* The guest has no clock to tell us when it stopped. Most guests stop as soon as they are asked, so
 * the estimate is the middle of the doubtful time only for one that had long been going on. */
static uint64_t estimate_stop_time(const usp_guest_instance *instance, uint64_t now) {
    return instance->unstopped_at + usp_min((now - instance->unstopped_at) / 2,
                                            instance->unstopped_at - instance->active_at);
}

/* Keeps the time of a stop out of the schedule. */
static void skip_stop(usp_guest_instance *instance, uint64_t stopped_at) {
    usp_thread_status status;
    if (usp_guest_thread_confirm(&instance->thread, &status))
        usp_guest_schedule_skip_stop(&instance->schedule, status, stopped_at, usp_monotonic_ns());
    else
        usp_guest_schedule_restart(&instance->schedule, status, usp_monotonic_ns());
}

static bool add_owed_samples(usp_guest_instance *instance, uint32_t stack) {
    const usp_guest_listener *listener = &instance->options->listener;
    usp_guest_values change = {.of[USP_GUEST_SAMPLES] = (int64_t)instance->schedule.owed};
    instance->schedule.owed = 0;
    return change.of[USP_GUEST_SAMPLES] == 0 || listener->add(listener->context, stack, &change);
}

/* Takes what a stopped guest has to give, and releases the guest. An allocation is as good a place
 * for a sample as the next poll would have been. */
static usp_status serve(usp_guest_instance *instance, usp_mailbox *box, usp_error *err) {
    uint64_t stopped_at = estimate_stop_time(instance, usp_monotonic_ns());
    bool is_allocation = box->reason == USP_STOP_ALLOCATION && instance->is_counting &&
                         instance->options->interval_bytes;
    bool has_stack = box->reason == USP_STOP_SAMPLE || box->reason == USP_STOP_ALLOCATION;
    bool takes_stack = is_allocation || (has_stack && instance->schedule.owed);
    uint32_t stack = 0;
    if (takes_stack)
        USP_TRY(take_stack(instance, box, &stack, err));
    if (instance->options->interval_ns)
        skip_stop(instance, stopped_at);
    if ((takes_stack && !add_owed_samples(instance, stack)) ||
        (is_allocation && !usp_guest_heap_allocate(&instance->heap, stack, box->block,
                                                   box->block_size, &box->bytes_left)))
        return usp_fail_memory(err);

    if (is_allocation || !instance->is_counting) {
        if (!instance->is_counting)
            box->bytes_left = usp_guest_heap_restart(&instance->heap);
        instance->is_counting = true;
        memcpy(box->filter, instance->heap.filter, sizeof box->filter);
        write_fields(instance, box, FIELD(bytes_left), FIELD(freed));
    }
    instance->is_asked = false;
    if (instance->schedule.owed)
        ask(instance, box);
    release(instance, box);
    instance->active_at = instance->unstopped_at = usp_monotonic_ns();
    return USP_OK;
}

/* Passes the freed blocks on to the heap; false when memory runs out. The guest stops whenever the
 * ring is full, so it can overwrite unread entries only after it has timed out. */
static bool take_freed(usp_guest_instance *instance, const usp_mailbox *box) {
    usp_mailbox later;
    if (box->freed_count == instance->freed_count || !read_mailbox(instance, &later))
        return true;
    if (box->freed_count - instance->freed_count > USP_MAILBOX_FREED_COUNT)
        instance->freed_count = box->freed_count;
    for (; instance->freed_count != box->freed_count; instance->freed_count++)
        if (!usp_guest_heap_free(&instance->heap,
                                 later.freed[instance->freed_count % USP_MAILBOX_FREED_COUNT]))
            return false;
    return true;
}

/* Asks for a sample if one has fallen due. A request that is owed nothing is a probe. */
static void look_at_thread(usp_guest_instance *instance, usp_mailbox *box) {
    usp_thread_status status = usp_guest_thread_status(&instance->thread);
    uint64_t now = usp_monotonic_ns();
    usp_guest_schedule_advance(&instance->schedule, status, now);
    instance->missed += instance->schedule.has_lost_time;
    instance->schedule.has_lost_time = false;
    if (!instance->is_asked &&
        (instance->schedule.owed || now - instance->asked_at >= PROBE_PERIOD))
        ask(instance, box);
}

/* A stopped guest spins until we notice, so the mailbox is read often while a stop is expected. */
static uint64_t time_to_wait(const usp_guest_instance *instance) {
    uint64_t now = usp_monotonic_ns();
    uint64_t next_look = usp_guest_schedule_next_look(&instance->schedule);
    uint64_t wait =
        instance->options->interval_ns ? next_look - usp_min(next_look, now) : LONGEST_WAIT;
    if (!instance->is_asked && !instance->options->interval_bytes)
        return wait;
    uint64_t quiet = now - instance->active_at;
    return quiet < SPIN_TIME
               ? 0
               : usp_min(wait, usp_min(usp_max(quiet / BACK_OFF, SHORTEST_WAIT), LONGEST_WAIT));
}

usp_status usp_guest_instance_poll(usp_guest_instance *instance, uint64_t *wait_ns,
                                   usp_error *err) {
    usp_mailbox box;
    if (!read_mailbox(instance, &box))
        return USP_OK;
    /* The kernel copies the mailbox in no fixed order, so a report is taken from a second copy. */
    bool is_stopped = box.stops != box.released && box.is_heard;
    if (is_stopped && !read_mailbox(instance, &box))
        return USP_OK;
    if (!take_freed(instance, &box))
        return usp_fail_memory(err);
    if (box.timeouts != instance->timeouts) {
        instance->timeouts = box.timeouts;
        instance->missed++;
        instance->is_counting = false;
    }

    uint64_t now = usp_monotonic_ns();
    if (!box.is_heard) {
        usp_guest_schedule_restart(&instance->schedule, (usp_thread_status){0}, now);
        release(instance, &box);
        ask(instance, &box);
    } else if (is_stopped) {
        USP_TRY(serve(instance, &box, err));
    } else {
        instance->unstopped_at = now;
        if (instance->options->interval_ns &&
            now >= usp_guest_schedule_next_look(&instance->schedule))
            look_at_thread(instance, &box);
        else if (instance->is_asked && !box.wants_sample && now > instance->asked_at + PROBE_PERIOD)
            ask(instance, &box); /* the request was overwritten */
    }
    *wait_ns = usp_min(*wait_ns, time_to_wait(instance));
    return USP_OK;
}
