#include "source/perf/linux/event_name.h"

#include "base/text.h"
#include "source/perf/linux/host.h"

#include <linux/perf_event.h>

enum { NAME_SIZE = 256, HIGHEST_PRECISION = 3 };

static bool find_common(const char *name, usp_named_event *event) {
    static const struct {
        const char *name, *alias;
        uint32_t type, config;
        bool occurs_only_in_kernel;
    } rows[] = {
        {"cpu-clock", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, false},
        {"task-clock", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, false},
        {"page-faults", "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, false},
        {"minor-faults", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, false},
        {"major-faults", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, false},
        {"alignment-faults", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS, false},
        {"emulation-faults", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS, false},
        {"context-switches", "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, true},
        {"cpu-migrations", "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS, true},
        {"cycles", "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, false},
        {"instructions", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, false},
        {"cache-references", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, false},
        {"cache-misses", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, false},
        {"branches", "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
         false},
        {"branch-misses", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, false},
        {"bus-cycles", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES, false},
        {"ref-cycles", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES, false},
        {"stalled-cycles-frontend", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND,
         false},
        {"stalled-cycles-backend", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND,
         false},
    };
    for (size_t i = 0; name[0] && i < USP_COUNT_OF(rows); i++) {
        if (strcmp(name, rows[i].name) == 0 || strcmp(name, rows[i].alias) == 0) {
            event->type = rows[i].type;
            event->config = rows[i].config;
            event->occurs_only_in_kernel = rows[i].occurs_only_in_kernel;
            return true;
        }
    }
    return false;
}

/* Both tables are in the kernel's order. The config has a byte each for the cache, the operation
 * and whether misses are counted. */
static bool find_cache(const char *name, usp_named_event *event) {
    static const char *const caches[] = {"L1-dcache-", "L1-icache-", "LLC-", "dTLB-",
                                         "iTLB-",      "branch-",    "node-"};
    static const char *const operations[][2] = {
        {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};
    for (uint64_t cache = 0; cache < USP_COUNT_OF(caches); cache++) {
        if (!usp_starts_with(name, caches[cache]))
            continue;
        for (uint64_t i = 0; i < 2 * USP_COUNT_OF(operations); i++) {
            if (strcmp(name + strlen(caches[cache]), operations[i / 2][i % 2]) == 0) {
                event->type = PERF_TYPE_HW_CACHE;
                event->config = cache | (i / 2) << 8 | (i % 2) << 16;
                return true;
            }
        }
    }
    return false;
}

static bool find_raw(const char *name, usp_named_event *event) {
    event->type = PERF_TYPE_RAW;
    return name[0] == 'r' && usp_parse_hex(usp_bytes_of_string(name + 1), &event->config);
}

/* Cuts the modifiers off the name, if it ends in some. */
static void take_modifiers(char *name, usp_named_event *event) {
    char *colon = strrchr(name, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "ukp")])
        return;
    for (const char *letter = colon + 1; *letter; letter++) {
        event->wants_user |= *letter == 'u';
        event->wants_kernel |= *letter == 'k';
        if (*letter == 'p' && event->precision < HIGHEST_PRECISION)
            event->precision++;
    }
    *colon = '\0';
}

static usp_status find_tracepoint(const usp_allocator *allocator, const char *system,
                                  const char *name, usp_named_event *event, usp_error *err) {
    event->type = PERF_TYPE_TRACEPOINT;
    /* The kernel gives the tracepoints of system calls the registers of user space. */
    event->occurs_only_in_kernel = strcmp(system, "syscalls") != 0;
    if (usp_host_find_tracepoint(allocator, system, name, &event->config))
        return USP_OK;
    return usp_fail(err, USP_E_MISSING,
                    "no such tracepoint can be seen under /sys/kernel/tracing, which must be "
                    "mounted and readable");
}

usp_status usp_parse_event_name(const usp_allocator *allocator, const char *name,
                                usp_named_event *event, usp_error *err) {
    char plain[NAME_SIZE];
    *event = (usp_named_event){0};
    if (usp_format(plain, sizeof plain, "%s", name) && !strchr(plain, '/')) {
        take_modifiers(plain, event);
        if (find_common(plain, event) || find_cache(plain, event) || find_raw(plain, event))
            return USP_OK;
        char *colon = strchr(plain, ':');
        if (colon) {
            *colon = '\0';
            return find_tracepoint(allocator, plain, colon + 1, event, err);
        }
    }
    return usp_fail(err, USP_E_ARG,
                    "no such event; name one such as cpu-clock, page-faults, context-switches, "
                    "cycles, instructions, cache-misses or sched:sched_switch");
}
