#include "source/perf/linux/event.h"

#include "format/perf/registers.h"
#include "module/context.h"
#include "source/perf/linux/event_name.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* PERF_FORMAT_LOST, PERF_SAMPLE_CGROUP and PERF_PMU_TYPE_SHIFT, which older headers lack. */
enum { FORMAT_LOST = 1 << 4, SAMPLE_CGROUP = 1 << 21, COUNTERS_TYPE_SHIFT = 32 };

static const usp_named_event cycles = {.type = PERF_TYPE_HARDWARE,
                                       .config = PERF_COUNT_HW_CPU_CYCLES};
static const usp_named_event cpu_clock = {.type = PERF_TYPE_SOFTWARE,
                                          .config = PERF_COUNT_SW_CPU_CLOCK};

/* Where cores are of several kinds, an event of the hardware must say which kind counts it. */
int usp_event_open(struct perf_event_attr event, uint32_t thread, usp_host_cpu cpu) {
    if (event.type == PERF_TYPE_HARDWARE || event.type == PERF_TYPE_HW_CACHE)
        event.config |= (uint64_t)cpu.counters_type << COUNTERS_TYPE_SHIFT;
    else if (event.type == PERF_TYPE_RAW && cpu.counters_type)
        event.type = cpu.counters_type;
    return (int)syscall(SYS_perf_event_open, &event, (pid_t)thread, cpu.number, -1,
                        PERF_FLAG_FD_CLOEXEC);
}

int usp_event_open_wide(struct perf_event_attr event, int cgroup, usp_host_cpu cpu) {
    event.inherit = 0;
    event.exclude_idle = 1;
    return (int)syscall(SYS_perf_event_open, &event, cgroup, cpu.number, -1,
                        PERF_FLAG_FD_CLOEXEC | (cgroup >= 0 ? PERF_FLAG_PID_CGROUP : 0));
}

usp_status usp_event_fail(int system_error, usp_error *err) {
    switch (system_error) {
    case EACCES:
    case EPERM:
        return usp_fail_system(err, system_error,
                               "sampling needs the process to be yours, kernel.perf_event_paranoid "
                               "at 2 or less, and in a container the perf_event_open call allowed");
    case ESRCH:
        return usp_fail(err, USP_E_MISSING, "no such process");
    case EMFILE:
        return usp_fail_system(err, system_error,
                               "each thread needs a descriptor for each CPU; raise 'ulimit -n'");
    case ENOENT:
    case EOPNOTSUPP:
        return usp_fail(
            err, USP_E_UNSUPPORTED,
            "this machine cannot sample that event, as is usual for the hardware's events "
            "in a virtual machine; cpu-clock and page-faults work anywhere");
    case EINVAL:
        return usp_fail_system(err, system_error, "the kernel refuses the sampling event");
    default:
        return usp_fail_system(err, system_error, "perf events are not available");
    }
}

/* A clock's period never varies, so its samples need not carry it. */
static struct perf_event_attr best_event(const usp_source_options *options, usp_cpu machine,
                                         const usp_named_event *named) {
    bool is_clock = named->type == PERF_TYPE_SOFTWARE && named->config <= PERF_COUNT_SW_TASK_CLOCK;
    bool excludes_kernel = named->wants_user && !named->wants_kernel;
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = named->type,
        .config = named->config,
        .precise_ip = named->precision & 3U,
        .exclude_user = named->wants_kernel && !named->wants_user,
        .exclude_kernel = excludes_kernel,
        .exclude_callchain_kernel = excludes_kernel,
        .sample_freq = options->frequency,
        .freq = 1,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN |
                       PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
                       (is_clock ? 0 : PERF_SAMPLE_PERIOD),
        .sample_regs_user = usp_perf_register_mask(machine),
        .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | FORMAT_LOST,
        .disabled = 1,
        .enable_on_exec = options->waits_for_exec,
        .inherit = 1,
        .exclude_hv = 1,
        .exclude_guest = 1,
        .mmap = 1,
        .mmap2 = 1,
        .build_id = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
    };
}

/* Turns off one feature of the event that may have caused the error. False if none is left. */
static bool ask_for_less(struct perf_event_attr *event, int system_error) {
    if ((system_error == EACCES || system_error == EPERM) && !event->exclude_kernel) {
        event->exclude_kernel = 1;
        event->exclude_callchain_kernel = 1;
    } else if (system_error == EINVAL &&
               (event->read_format & FORMAT_LOST)) { /* before Linux 6.0 */
        event->read_format &= ~(uint64_t)FORMAT_LOST;
    } else if (system_error == EINVAL && event->build_id) { /* before 5.12 */
        event->build_id = 0;
    } else {
        return false;
    }
    return true;
}

void usp_event_ask_for_cgroups(struct perf_event_attr *event, usp_host_cpu cpu) {
    event->sample_type |= SAMPLE_CGROUP;
    int descriptor = usp_event_open(*event, 0, cpu);
    if (descriptor >= 0)
        close(descriptor);
    else
        event->sample_type &= ~(uint64_t)SAMPLE_CGROUP;
}

/* The event is opened on ourselves, so that the answer is about the event and not about the target.
 * Returns 0 or errno. */
static int negotiate(struct perf_event_attr *event, usp_host_cpu cpu) {
    for (;;) {
        int descriptor = usp_event_open(*event, 0, cpu);
        if (descriptor >= 0) {
            close(descriptor);
            return 0;
        }
        int system_error = errno;
        if (!ask_for_less(event, system_error))
            return system_error;
    }
}

static usp_status choose_named(const usp_source_options *options, usp_cpu machine, usp_host_cpu cpu,
                               struct perf_event_attr *event, usp_error *err) {
    usp_named_event named;
    USP_TRY(usp_parse_event_name(options->context->allocator, options->event, &named, err));
    *event = best_event(options, machine, &named);
    int system_error = negotiate(event, cpu);
    if (system_error)
        return usp_event_fail(system_error, err);
    if (event->exclude_kernel && (named.wants_kernel || named.occurs_only_in_kernel))
        return usp_fail(err, USP_E_UNSUPPORTED,
                        "this event is sampled in the kernel, which needs root or "
                        "kernel.perf_event_paranoid at 1 or less, and no :u");
    return USP_OK;
}

/* The cycles of different kinds of core do not add up to time, and ARM does not always say whether
 * its cores differ. */
static bool prefers_cycles(usp_cpu machine, usp_host_cpu cpu) {
    return (machine == USP_CPU_X86_64 || machine == USP_CPU_X86) && cpu.counters_type == 0;
}

usp_status usp_event_choose(const usp_source_options *options, usp_cpu machine, usp_host_cpu cpu,
                            struct perf_event_attr *event, usp_error *err) {
    if (!usp_arch_of(machine))
        return usp_fail(err, USP_E_UNSUPPORTED, "this machine's CPU is not supported");
    if (options->event) {
        usp_status status = choose_named(options, machine, cpu, event, err);
        if (status != USP_OK)
            usp_error_add_subject(err, "%s", options->event);
        return status;
    }
    *event = best_event(options, machine, &cycles);
    if (prefers_cycles(machine, cpu) && negotiate(event, cpu) == 0)
        return USP_OK;
    *event = best_event(options, machine, &cpu_clock);
    int system_error = negotiate(event, cpu);
    return system_error ? usp_event_fail(system_error, err) : USP_OK;
}

bool usp_events_are_forbidden(void) {
    struct perf_event_attr event =
        best_event(&(usp_source_options){.frequency = 1}, USP_CPU_X86, &cpu_clock);
    event.sample_type = PERF_SAMPLE_IP;
    event.sample_regs_user = 0;
    int system_error = negotiate(&event, (usp_host_cpu){.number = sched_getcpu()});
    return system_error == EACCES || system_error == EPERM || system_error == ENOSYS ||
           system_error == ENOENT || system_error == ENODEV;
}

usp_event_totals usp_event_read_totals(int descriptor) {
    struct {
        uint64_t count, running_ns, lost_samples;
    } totals = {0};
    if (read(descriptor, &totals, sizeof totals) < 0)
        return (usp_event_totals){0};
    return (usp_event_totals){totals.running_ns, totals.lost_samples};
}
