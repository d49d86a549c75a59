#include "agent/linux/outbox.h"

#include "base/text.h"
#include "os/thread.h"
#include "output/linux/encoding.h"

#include <inttypes.h>

enum {
    FIRST_PAUSE_MS = 500,
    LONGEST_PAUSE_MS = 30 * 1000,
    LONGEST_ASKED_PAUSE_SECONDS = 60 * 60,
    LAST_CHANCE_SECONDS = 5,
    MOST_LONE_FAILURES = 3,
    /* A destination's explanations may differ for each request, and must not flood the log. */
    SECONDS_BETWEEN_NOTES = 60,
    MESSAGE_SIZE = 1024,
};

static const usp_destination_kind *const kinds[USP_MAX_OUTBOXES] = {
    &usp_destination_folder, &usp_destination_pyroscope, &usp_destination_otlp};

struct usp_outbox {
    const usp_destination_kind *kind;
    usp_destination *destination;
    usp_task task;

    usp_mutex lock; /* for the fields below */
    usp_condition changed;
    usp_parcel *first, *last; /* without the one that is being delivered */
    usp_outbox_counts counts;
    bool is_closing;

    /* The thread's own. */
    uint64_t pause_ns;         /* after the last failure; 0 if the last delivery did not fail */
    uint64_t retry_time;       /* by our own choice */
    uint64_t asked_retry_time; /* as the destination has asked */
    usp_delivery last_told;
    uint64_t last_told_time;
};

static void say(const usp_outbox *outbox, bool is_warning, const char *text, const char *sequel) {
    char message[MESSAGE_SIZE];
    usp_format(message, sizeof message, "%s: %s%s", outbox->destination->place, text, sequel);
    outbox->destination->options->say(is_warning, message);
}

static void destroy_parcel(usp_parcel *parcel) {
    usp_vector_deinit(NULL, &parcel->body);
    usp_free(NULL, parcel);
}

/* The caller holds the lock, here and in the next four functions. */
static usp_parcel *take_first(usp_outbox *outbox) {
    usp_parcel *parcel = outbox->first;
    outbox->first = parcel->next;
    return parcel;
}

static void dispose_of(usp_outbox *outbox, usp_parcel *parcel, uint64_t *count) {
    ++*count;
    outbox->counts.queued_profiles--;
    outbox->counts.queued_bytes -= parcel->body.count;
    destroy_parcel(parcel);
}

/* The latest parcel always stays, however large it is. */
static void keep_within_size(usp_outbox *outbox) {
    while (outbox->counts.queued_bytes > outbox->destination->options->queue_size &&
           outbox->first && outbox->first->next)
        dispose_of(outbox, take_first(outbox), &outbox->counts.overflowed_profiles);
}

static void put_last(usp_outbox *outbox, usp_parcel *parcel) {
    parcel->next = NULL;
    *(outbox->first ? &outbox->last->next : &outbox->first) = parcel;
    outbox->last = parcel;
}

static void put_first(usp_outbox *outbox, usp_parcel *parcel) {
    if (!outbox->first)
        outbox->last = parcel;
    parcel->next = outbox->first;
    outbox->first = parcel;
}

/* Says when things change for the better or the worse, and not for each parcel. */
static void tell_of(usp_outbox *outbox, const usp_delivery *delivery) {
    static const char *const sequels[] = {
        [USP_DELIVERED] = "",
        [USP_DELIVERY_FAILED] = "; profiles wait in a queue meanwhile",
        [USP_DELIVERY_REFUSED] = "; it is dropped",
    };
    uint64_t now = usp_monotonic_ns();
    bool has_other_note = strcmp(delivery->note, outbox->last_told.note) != 0 &&
                          now - outbox->last_told_time > SECONDS_BETWEEN_NOTES * USP_NS_PER_SECOND;
    bool is_first_note = delivery->note[0] && outbox->last_told_time == 0;
    if (delivery->outcome == outbox->last_told.outcome && !has_other_note && !is_first_note)
        return;
    if (delivery->note[0])
        say(outbox, true, delivery->note, sequels[delivery->outcome]);
    else if (outbox->last_told.outcome != USP_DELIVERED)
        say(outbox, false, "takes profiles again", "");
    outbox->last_told = *delivery;
    outbox->last_told_time = now;
}

/* A random part of the pause spreads the retries of many machines, which would otherwise all come
 * back at once. */
static void plan_retry(usp_outbox *outbox, const usp_delivery *delivery) {
    uint64_t now = usp_monotonic_ns();
    outbox->pause_ns = usp_min(usp_max(2 * outbox->pause_ns, FIRST_PAUSE_MS * USP_NS_PER_MS),
                               LONGEST_PAUSE_MS * USP_NS_PER_MS);
    outbox->retry_time = now + outbox->pause_ns / 2 + usp_hash_u64(now) % (outbox->pause_ns / 2);
    outbox->asked_retry_time =
        now +
        usp_min(delivery->retry_after_seconds, LONGEST_ASKED_PAUSE_SECONDS) * USP_NS_PER_SECOND;
    if (delivery->retry_after_seconds)
        outbox->retry_time = outbox->asked_retry_time;
}

/* Counts a failure. A parcel that keeps failing while others succeed will never be taken. */
static bool is_hopeless(usp_parcel *parcel, uint64_t deliveries) {
    parcel->lone_failures += deliveries > parcel->deliveries_at_failure;
    parcel->deliveries_at_failure = deliveries;
    return parcel->lone_failures == MOST_LONE_FAILURES;
}

/* Releases the lock during the delivery. Returns false if the parcel has gone back to the queue. */
static bool deliver_first(usp_outbox *outbox) {
    usp_parcel *parcel = take_first(outbox);
    usp_outbox_counts *counts = &outbox->counts;
    uint64_t deliveries = counts->delivered_profiles;
    usp_mutex_unlock(&outbox->lock);
    usp_delivery delivery = outbox->kind->deliver(outbox->destination, parcel);
    if (delivery.may_be_parcels_fault && is_hopeless(parcel, deliveries))
        delivery.outcome = USP_DELIVERY_REFUSED;
    tell_of(outbox, &delivery);
    usp_mutex_lock(&outbox->lock);
    if (delivery.outcome == USP_DELIVERY_FAILED) {
        counts->failed_attempts++;
        plan_retry(outbox, &delivery);
        if (delivery.may_be_parcels_fault)
            put_last(outbox, parcel);
        else
            put_first(outbox, parcel);
        keep_within_size(outbox);
        return false;
    }
    outbox->pause_ns = 0;
    bool is_delivered = delivery.outcome == USP_DELIVERED;
    counts->delivered_bytes += is_delivered ? parcel->body.count : 0;
    dispose_of(outbox, parcel,
               is_delivered ? &counts->delivered_profiles : &counts->refused_profiles);
    return true;
}

static void wait_until(usp_outbox *outbox, uint64_t time, uint64_t now) {
    usp_condition_wait_for(&outbox->changed, &outbox->lock,
                           (uint32_t)usp_min((time - now) / USP_NS_PER_US + 1, UINT32_MAX));
}

/* When the agent ends, the parcels go without our own pauses. The first failure ends the attempts,
 * unless the destination has named a time for the next one that comes before the deadline. */
static void empty_queue(usp_outbox *outbox) {
    for (uint64_t now = usp_monotonic_ns(), deadline = outbox->destination->deadline;
         outbox->first && usp_max(now, outbox->asked_retry_time) < deadline;
         now = usp_monotonic_ns()) {
        if (now < outbox->asked_retry_time)
            wait_until(outbox, outbox->asked_retry_time, now);
        else if (!deliver_first(outbox) && outbox->asked_retry_time <= usp_monotonic_ns())
            return;
    }
}

static void run(void *argument) {
    usp_outbox *outbox = argument;
    usp_mutex_lock(&outbox->lock);
    while (!outbox->is_closing) {
        uint64_t now = usp_monotonic_ns();
        if (!outbox->first)
            usp_condition_wait(&outbox->changed, &outbox->lock);
        else if (now < outbox->retry_time)
            wait_until(outbox, outbox->retry_time, now);
        else
            deliver_first(outbox);
    }
    empty_queue(outbox);
    usp_mutex_unlock(&outbox->lock);
}

static usp_status open_outbox(usp_outbox *outbox, const usp_agent_options *options,
                              usp_error *err) {
    outbox->destination->options = options;
    outbox->destination->deadline = UINT64_MAX;
    usp_status status = outbox->kind->open(outbox->destination, err);
    if (status == USP_E_ARG)
        usp_error_add_subject(err, "--%s", outbox->kind->name);
    if (status == USP_OK && !usp_task_try_start(&outbox->task, run, outbox))
        return usp_fail(err, USP_E_LIMIT, "a thread to deliver profiles cannot be started");
    return status;
}

usp_status usp_outboxes_open(usp_outboxes *outboxes, const usp_agent_options *options,
                             usp_error *err) {
    for (size_t i = 0; i < USP_COUNT_OF(kinds); i++) {
        if (!kinds[i]->is_wanted(options))
            continue;
        usp_outbox *outbox = usp_alloc(NULL, 1, sizeof *outbox);
        if (!outbox || !(outbox->destination = usp_alloc(NULL, 1, kinds[i]->size))) {
            usp_free(NULL, outbox);
            return usp_fail_memory(err);
        }
        outbox->kind = kinds[i];
        outbox->counts.name = kinds[i]->name;
        usp_mutex_init(&outbox->lock);
        usp_condition_init(&outbox->changed);
        outboxes->items[outboxes->count++] = outbox;
        USP_TRY(open_outbox(outbox, options, err));
    }
    return USP_OK;
}

static void tell_of_losses(const usp_outbox *outbox) {
    const usp_outbox_counts *counts = &outbox->counts;
    uint64_t lost =
        counts->refused_profiles + counts->overflowed_profiles + counts->queued_profiles;
    char text[MESSAGE_SIZE];
    usp_format(text, sizeof text,
               "%" PRIu64 " of %" PRIu64 " profiles were dropped: %" PRIu64 " refused, %" PRIu64
               " from a full queue, %" PRIu64 " still queued at the end",
               lost, lost + counts->delivered_profiles, counts->refused_profiles,
               counts->overflowed_profiles, counts->queued_profiles);
    if (lost > 0)
        say(outbox, true, text, "");
}

static void destroy(usp_outbox *outbox) {
    usp_task_await(&outbox->task);
    tell_of_losses(outbox);
    while (outbox->first)
        destroy_parcel(take_first(outbox));
    outbox->kind->close(outbox->destination);
    usp_condition_deinit(&outbox->changed);
    usp_mutex_deinit(&outbox->lock);
    usp_free(NULL, outbox->destination);
    usp_free(NULL, outbox);
}

void usp_outboxes_close(usp_outboxes *outboxes) {
    uint64_t deadline = usp_monotonic_ns() + LAST_CHANCE_SECONDS * USP_NS_PER_SECOND;
    for (size_t i = 0; i < outboxes->count; i++) {
        usp_outbox *outbox = outboxes->items[i];
        usp_mutex_lock(&outbox->lock);
        outbox->destination->deadline = deadline;
        outbox->is_closing = true;
        usp_condition_wake_all(&outbox->changed);
        usp_mutex_unlock(&outbox->lock);
    }
    for (size_t i = 0; i < outboxes->count; i++)
        destroy(outboxes->items[i]);
    outboxes->count = 0;
}

static void enqueue(usp_outbox *outbox, usp_parcel *parcel) {
    usp_mutex_lock(&outbox->lock);
    put_last(outbox, parcel);
    outbox->counts.queued_profiles++;
    outbox->counts.queued_bytes += parcel->body.count;
    bool had_room = outbox->counts.overflowed_profiles == 0;
    keep_within_size(outbox);
    bool is_first_overflow = had_room && outbox->counts.overflowed_profiles > 0;
    usp_condition_wake_all(&outbox->changed);
    usp_mutex_unlock(&outbox->lock);
    if (is_first_overflow)
        say(outbox, true, "the queue is full, so its oldest profiles are dropped", "");
}

static usp_status encode(const usp_outbox *outbox, const usp_profile *profile, usp_buffer *pprof,
                         usp_buffer *body, usp_error *err) {
    if (outbox->kind->encode)
        return outbox->kind->encode(outbox->destination->options, profile, body, err);
    if (pprof->count == 0)
        USP_TRY(usp_encode_pprof(profile, pprof, err));
    return usp_vector_append(NULL, body, pprof->items, pprof->count) ? USP_OK
                                                                     : usp_fail_memory(err);
}

static usp_status add(usp_outbox *outbox, const usp_profile *profile, usp_buffer *pprof,
                      usp_error *err) {
    usp_parcel *parcel = usp_alloc(NULL, 1, sizeof *parcel);
    if (!parcel)
        return usp_fail_memory(err);
    *parcel = (usp_parcel){.start_calendar_ns = profile->start_calendar_ns,
                           .duration_ns = profile->duration_ns,
                           .sample_interval_ns = profile->interval_ns};
    usp_status status = encode(outbox, profile, pprof, &parcel->body, err);
    if (status == USP_OK && parcel->body.count > 0)
        enqueue(outbox, parcel);
    else
        destroy_parcel(parcel);
    return status;
}

usp_status usp_outboxes_add(const usp_outboxes *outboxes, const usp_profile *profile,
                            usp_buffer *pprof, usp_error *err) {
    for (size_t i = 0; i < outboxes->count; i++)
        USP_TRY(add(outboxes->items[i], profile, pprof, err));
    return USP_OK;
}

usp_outbox_counts usp_outbox_count(usp_outbox *outbox) {
    usp_mutex_lock(&outbox->lock);
    usp_outbox_counts counts = outbox->counts;
    usp_mutex_unlock(&outbox->lock);
    return counts;
}
