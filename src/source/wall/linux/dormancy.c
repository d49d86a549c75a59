#include "source/wall/linux/dormancy.h"

enum {
    /* Opening and closing a perf event costs about as much as looking at a thread in this many
     * rounds. */
    ROUNDS_FOR_AN_EVENT = 16,
    MOST_NEW_EVENTS = 256, /* in one round, so that the next is not late */
    /* Each record costs the thread some time, so a thread with more in a round loses its watch. */
    MOST_SWITCHES = 32,
};

void usp_dormancy_init(usp_dormancy *dormancy, usp_family *family, uint64_t interval_ns) {
    *dormancy = (usp_dormancy){.family = family, .interval_ns = interval_ns};
    usp_switch_log_init(&dormancy->log, family->allocator);
}

void usp_dormancy_deinit(usp_dormancy *dormancy) {
    usp_switch_log_deinit(&dormancy->log);
}

static void end_watch(usp_family *family, usp_member *member) {
    usp_switch_watch_end(&member->watch, family->allocator, &family->spare_descriptors);
}

static void rouse(usp_dormancy *dormancy, usp_member *member) {
    usp_family *family = dormancy->family;
    usp_member *last = family->dormant.items[--family->dormant.count];
    last->dormant_index = member->dormant_index;
    family->dormant.items[last->dormant_index] = last;
    family->members.items[family->members.count++] = member;
    member->standing.rounds +=
        (dormancy->round_time - member->dormant_since) / dormancy->interval_ns;
    member->dormant_since = 0;
}

void usp_dormancy_rouse_all(usp_dormancy *dormancy) {
    while (dormancy->family->dormant.count > 0)
        rouse(dormancy, dormancy->family->dormant.items[0]);
}

static void take_switch(void *context, uint32_t tid) {
    usp_dormancy *dormancy = context;
    usp_member *member = usp_family_find(dormancy->family, tid);
    if (member && member->dormant_since)
        rouse(dormancy, member);
    if (member && ++member->switch_count > MOST_SWITCHES)
        end_watch(dormancy->family, member);
}

/* A watch falls silent if an exec gives the thread's id to another thread, or if the thread moves
 * to a CPU that has just come online. Each round asks one dormant thread, to find those cases. */
static void audit_one(usp_dormancy *dormancy) {
    usp_family *family = dormancy->family;
    if (family->dormant.count == 0)
        return;
    usp_member *member = family->dormant.items[dormancy->audit_count++ % family->dormant.count];
    if (usp_member_read_schedule(member) == member->schedule)
        return;
    end_watch(family, member);
    rouse(dormancy, member);
}

void usp_dormancy_rouse_changed(usp_dormancy *dormancy) {
    if (!usp_switch_log_read(&dormancy->log, take_switch, dormancy))
        usp_dormancy_rouse_all(dormancy);
    audit_one(dormancy);
}

/* A thread is retired only in a round after its watch has started, so that no run falls between
 * the last look at it and the first record. Nor is it retired before the family has looked for the
 * threads and processes that it has started. */
void usp_dormancy_retire_unchanged(usp_dormancy *dormancy, uint64_t next_round_time) {
    usp_family *family = dormancy->family;
    size_t cpu_count = dormancy->log.buffers.count;
    size_t kept = 0;
    size_t new_events = 0;
    dormancy->round_time = next_round_time;
    for (size_t i = 0; i < family->members.count; i++) {
        usp_member *member = family->members.items[i];
        bool is_unchanged = member->unchanged_rounds > 0 && !member->is_held && !member->has_run;
        member->switch_count = 0;
        if (is_unchanged && member->watch.count > 0) {
            member->dormant_since = next_round_time;
            member->dormant_index = family->dormant.count;
            family->dormant.items[family->dormant.count++] = member;
            continue;
        }
        family->members.items[kept++] = member;
        if (is_unchanged && member->unchanged_rounds > ROUNDS_FOR_AN_EVENT * cpu_count &&
            new_events < MOST_NEW_EVENTS) {
            usp_switch_watch_start(&member->watch, &dormancy->log, member->tid,
                                   &family->spare_descriptors);
            member->unchanged_rounds = 0;
            new_events += cpu_count;
        }
    }
    family->members.count = kept;
}
