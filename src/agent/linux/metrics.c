#include "agent/linux/metrics.h"

#include "base/text.h"
#include "os/folder.h"
#include "os/read_all.h"
#include "source/process/proc_text.h"

#include <inttypes.h>
#include <time.h>

/* A figure that each outbox has. */
typedef struct outbox_metric {
    const char *name;
    const char *help; /* NULL if the previous row has the same name */
    const char *more_labels;
    size_t offset;
} outbox_metric;

static const outbox_metric outbox_metrics[] = {
    {"unspool_delivered_profiles_total", "Profiles that a destination has taken.", "",
     offsetof(usp_outbox_counts, delivered_profiles)},
    {"unspool_delivered_bytes_total", "The size of those profiles.", "",
     offsetof(usp_outbox_counts, delivered_bytes)},
    {"unspool_failed_deliveries_total", "Attempts that have failed, and are made again.", "",
     offsetof(usp_outbox_counts, failed_attempts)},
    {"unspool_dropped_profiles_total", "Profiles that will never reach a destination.",
     ",reason=\"refused\"", offsetof(usp_outbox_counts, refused_profiles)},
    {"unspool_dropped_profiles_total", NULL, ",reason=\"queue_full\"",
     offsetof(usp_outbox_counts, overflowed_profiles)},
    {"unspool_queued_profiles", "Profiles that wait for a destination.", "",
     offsetof(usp_outbox_counts, queued_profiles)},
    {"unspool_queued_bytes", "The size of those profiles.", "",
     offsetof(usp_outbox_counts, queued_bytes)},
};

static void introduce(FILE *out, const char *name, const char *help) {
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
            usp_ends_with(name, "_total") ? "counter" : "gauge");
}

static void write_count(FILE *out, const char *name, const char *help, uint64_t count) {
    introduce(out, name, help);
    fprintf(out, "%s %" PRIu64 "\n", name, count);
}

static void write_seconds(FILE *out, const char *name, const char *help, uint64_t ns) {
    introduce(out, name, help);
    fprintf(out, "%s %" PRIu64 ".%09" PRIu64 "\n", name, ns / USP_NS_PER_SECOND,
            ns % USP_NS_PER_SECOND);
}

static void write_totals(FILE *out, const usp_agent_totals *totals, bool knows_cpu_time) {
    write_count(out, "unspool_profiles_total", "Intervals that have ended.", totals->profiles);
    write_count(out, "unspool_samples_total", "Samples in the profiles.", totals->samples);
    write_count(out, "unspool_incomplete_samples_total",
                "Samples whose stacks do not reach their thread's root.",
                totals->incomplete_samples);
    write_count(out, "unspool_lost_samples_total", "Samples that could not be taken in time.",
                totals->lost_samples);
    write_count(
        out, "unspool_torn_reads_total",
        "Samples whose Python frames were dropped, since they changed while they were read.",
        totals->torn_reads);
    write_seconds(out, "unspool_sampled_cpu_seconds_total",
                  "The CPU time that the samples stand for.", totals->sampled_cpu_ns);
    if (!knows_cpu_time)
        return;
    write_seconds(out, "unspool_watched_cpu_seconds_total",
                  "The CPU time that the watched processes have used.", totals->cpu_ns);
    write_seconds(out, "unspool_unsampled_cpu_seconds",
                  "The part of that time which no sample stands for.",
                  totals->cpu_ns - usp_min(totals->cpu_ns, totals->sampled_cpu_ns));
}

static void write_outboxes(FILE *out, const usp_outboxes *outboxes) {
    usp_outbox_counts counts[USP_MAX_OUTBOXES];
    for (size_t i = 0; i < outboxes->count; i++)
        counts[i] = usp_outbox_count(outboxes->items[i]);
    for (size_t row = 0; outboxes->count > 0 && row < USP_COUNT_OF(outbox_metrics); row++) {
        const outbox_metric *metric = &outbox_metrics[row];
        if (metric->help)
            introduce(out, metric->name, metric->help);
        for (size_t i = 0; i < outboxes->count; i++)
            fprintf(out, "%s{destination=\"%s\"%s} %" PRIu64 "\n", metric->name, counts[i].name,
                    metric->more_labels,
                    *(const uint64_t *)((const char *)&counts[i] + metric->offset));
    }
}

static bool count_entry(void *count, const char *name) {
    (void)name;
    ++*(uint64_t *)count;
    return true;
}

/* The process's metrics have the names that Prometheus' own libraries give them. */
static void write_process(FILE *out) {
    enum { BYTES_PER_KB = 1024 };
    struct timespec used = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    write_seconds(out, "process_cpu_seconds_total", "The CPU time that the agent has used.",
                  (uint64_t)used.tv_sec * USP_NS_PER_SECOND + (uint64_t)used.tv_nsec);
    usp_buffer status = {0};
    if (usp_read_all(NULL, "/proc/self/status", &status, NULL) == USP_OK)
        write_count(out, "process_resident_memory_bytes", "The agent's resident memory.",
                    usp_status_number(usp_buffer_bytes(&status), "VmRSS:") * BYTES_PER_KB);
    usp_vector_deinit(NULL, &status);
    uint64_t descriptors = 0;
    if (usp_folder_list("/proc/self/fd", count_entry, &descriptors))
        write_count(out, "process_open_fds", "The agent's open descriptors.", descriptors);
}

void usp_write_metrics(FILE *out, usp_publisher *publisher) {
    introduce(out, "unspool_build_info", "The agent's version.");
    fputs("unspool_build_info{version=\"" USP_VERSION "\"} 1\n", out);
    usp_agent_totals totals = usp_publisher_totals(publisher);
    write_totals(out, &totals, !publisher->options->source.is_machine_wide);
    write_outboxes(out, publisher->outboxes);
    write_process(out);
}
