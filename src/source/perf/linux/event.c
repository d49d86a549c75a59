#include "source/perf/linux/event.h"

#include "format/perf/registers.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* PERF_FORMAT_LOST, which older headers lack. */
enum { FORMAT_LOST = 1 << 4 };

int usp_event_open(struct perf_event_attr *event, uint32_t thread, int cpu) {
    return (int)syscall(SYS_perf_event_open, event, (pid_t)thread, cpu, -1, PERF_FLAG_FD_CLOEXEC);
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
    case EINVAL:
        return usp_fail_system(err, system_error,
                               "the kernel refuses the sampling event; the frequency may be above "
                               "kernel.perf_event_max_sample_rate");
    default:
        return usp_fail_system(err, system_error, "perf events are not available");
    }
}

static struct perf_event_attr best_event(const usp_source_options *options, usp_cpu machine) {
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .sample_freq = options->frequency,
        .freq = 1,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = usp_perf_register_mask(machine),
        .read_format = FORMAT_LOST,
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

/* Gives up one wish that the error may be about. False if none is left. */
static bool ask_for_less(struct perf_event_attr *event, int system_error) {
    if ((system_error == EACCES || system_error == EPERM) && !event->exclude_kernel) {
        event->exclude_kernel = 1;
        event->exclude_callchain_kernel = 1;
    } else if (system_error == EINVAL && event->read_format) { /* before Linux 6.0 */
        event->read_format = 0;
    } else if (system_error == EINVAL && event->build_id) { /* before 5.12 */
        event->build_id = 0;
    } else {
        return false;
    }
    return true;
}

/* On ourselves, so that the answer is about the event and not the target. Returns 0 or errno. */
static int negotiate(struct perf_event_attr *event) {
    for (;;) {
        int descriptor = usp_event_open(event, 0, sched_getcpu());
        if (descriptor >= 0) {
            close(descriptor);
            return 0;
        }
        int system_error = errno;
        if (!ask_for_less(event, system_error))
            return system_error;
    }
}

/* Where cores are of several kinds, one cycle event counts on one kind only. ARM does not say. */
static bool has_uniform_cores(usp_cpu machine) {
    return (machine == USP_CPU_X86_64 || machine == USP_CPU_X86) &&
           usp_path_kind("/sys/bus/event_source/devices/cpu_atom") == USP_FILE_ABSENT;
}

usp_status usp_event_choose(const usp_source_options *options, usp_cpu machine,
                            struct perf_event_attr *event, usp_error *err) {
    if (!usp_arch_of(machine))
        return usp_fail(err, USP_E_UNSUPPORTED, "this machine's CPU is not supported");
    *event = best_event(options, machine);
    event->type = PERF_TYPE_HARDWARE;
    event->config = PERF_COUNT_HW_CPU_CYCLES;
    if (has_uniform_cores(machine) && negotiate(event) == 0)
        return USP_OK;

    *event = best_event(options, machine);
    event->type = PERF_TYPE_SOFTWARE;
    event->config = PERF_COUNT_SW_CPU_CLOCK;
    int system_error = negotiate(event);
    return system_error ? usp_event_fail(system_error, err) : USP_OK;
}

bool usp_events_are_forbidden(void) {
    struct perf_event_attr event = best_event(&(usp_source_options){.frequency = 1}, USP_CPU_X86);
    event.type = PERF_TYPE_SOFTWARE;
    event.config = PERF_COUNT_SW_CPU_CLOCK;
    event.sample_type = PERF_SAMPLE_IP;
    event.sample_regs_user = 0;
    int system_error = negotiate(&event);
    return system_error == EACCES || system_error == EPERM || system_error == ENOSYS ||
           system_error == ENOENT || system_error == ENODEV;
}

uint64_t usp_event_lost(int descriptor) {
    uint64_t count_and_lost[2];
    ssize_t size = read(descriptor, count_and_lost, sizeof count_and_lost);
    return size == (ssize_t)sizeof count_and_lost ? count_and_lost[1] : 0;
}
