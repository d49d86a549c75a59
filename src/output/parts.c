/* No thread is set aside for writing: whichever finds the next part ready writes it. */
#include "output/parts.h"

#include "os/thread.h"
#include "os/workers.h"

enum { SLOTS_PER_WORKER = 4 };

typedef struct slot {
    usp_printer printer;
    bool is_ready;
} slot;

typedef struct job {
    FILE *out;
    const usp_parts *parts;
    slot *slots; /* a part's slot is its number modulo `slot_count` */
    size_t slot_count;

    usp_mutex lock; /* for the fields below, and for whether slots are ready */
    usp_condition changed;
    size_t started, written;
    bool is_writing, has_failed;
} job;

typedef struct worker {
    job *job;
    size_t number;
} worker;

/* Works on a copy of the printer, since neighbouring slots share cache lines. */
static bool call(usp_print_part_fn *function, const worker *w, size_t part, slot *s) {
    usp_printer printer = s->printer;
    bool has_memory = function(w->job->parts->context, w->number, part, &printer);
    s->printer = printer;
    return has_memory && !printer.is_out_of_memory;
}

/* print_next and write_next are called with the lock, and release it while they work. */
static void print_next(const worker *w) {
    job *j = w->job;
    size_t part = j->started++;
    slot *s = &j->slots[part % j->slot_count];
    usp_mutex_unlock(&j->lock);
    bool has_memory = call(j->parts->print, w, part, s);
    usp_mutex_lock(&j->lock);
    s->is_ready = true;
    j->has_failed |= !has_memory;
}

static void write_next(const worker *w, slot *s) {
    job *j = w->job;
    size_t part = j->written;
    j->is_writing = true;
    usp_mutex_unlock(&j->lock);
    bool has_memory = !j->parts->review || call(j->parts->review, w, part, s);
    if (has_memory && s->printer.size)
        fwrite(s->printer.text, 1, s->printer.size, j->out);
    s->printer.size = 0;
    usp_mutex_lock(&j->lock);
    s->is_ready = j->is_writing = false;
    j->has_failed |= !has_memory;
    j->written++;
    usp_condition_wake_all(&j->changed);
}

static void work(void *argument) {
    const worker *w = argument;
    job *j = w->job;
    usp_mutex_lock(&j->lock);
    while (!j->has_failed) {
        slot *next = &j->slots[j->written % j->slot_count];
        if (next->is_ready && !j->is_writing)
            write_next(w, next);
        else if (j->started == j->parts->count)
            break;
        else if (j->started - j->written < j->slot_count)
            print_next(w);
        else
            usp_condition_wait(&j->changed, &j->lock);
    }
    usp_condition_wake_all(&j->changed);
    usp_mutex_unlock(&j->lock);
}

bool usp_write_parts(FILE *out, const usp_parts *parts, const usp_allocator *allocator) {
    size_t worker_count = (size_t)usp_min(parts->worker_count, parts->count);
    job j = {.out = out, .parts = parts};
    j.slot_count = worker_count > 1 ? worker_count * SLOTS_PER_WORKER : 1;
    j.slots = usp_alloc(allocator, j.slot_count, sizeof *j.slots);
    if (!j.slots)
        return false;
    for (size_t i = 0; i < j.slot_count; i++)
        j.slots[i].printer = usp_printer_to_memory(allocator);
    worker workers[USP_MAX_WORKERS];
    for (size_t i = 0; i < worker_count; i++)
        workers[i] = (worker){&j, i};
    usp_mutex_init(&j.lock);
    usp_condition_init(&j.changed);
    usp_run_workers(work, workers, worker_count, sizeof *workers);
    usp_condition_deinit(&j.changed);
    usp_mutex_deinit(&j.lock);
    for (size_t i = 0; i < j.slot_count; i++)
        usp_printer_deinit(&j.slots[i].printer);
    usp_free(allocator, j.slots);
    return !j.has_failed;
}
