/* The handler runs with all signals blocked, and on a stack of its own: the alternate stack may be
 * one that the program chose, and tiny. It calls nothing that allocates or takes a lock. */
#include "crash/linux/handler.h"

#include "crash/report.h"
#include "self/host.h"
#include "self/linux/switch_stack.h"
#include "source/reason.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <unspool/self.h>

enum {
    REPORT_STACK_SIZE = 1 << 20,
    MAX_REPORTS_AT_ONCE = 4,
    PAUSE_MS = 2,
    LONGEST_WAIT_MS = 2 * USP_NAMING_TIMEOUT_MS,
    GRACE_MS = 1000,
    OUTPUT_TIMEOUT_MS = 5000,
    ATOMIC_WRITE_SIZE = 4096,
};

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};

static struct sigaction previous_actions[SIGSYS + 1];
static usp_namer_fn *fallback_namer;

static atomic_int unfinished_reports;
static atomic_flag is_reporting = ATOMIC_FLAG_INIT;

/* Guarded by `is_reporting`. Until a crash, none of its pages is touched. */
static struct {
    _Alignas(16) uint8_t stack[REPORT_STACK_SIZE];
    char record[USP_REPORT_SIZE];
    char text[USP_REPORT_SIZE];
    usp_frame few_frames[USP_BACKTRACE_MAX_SHOWN];
    usp_annotation_copy annotations;
} scratch;

typedef struct crash {
    const siginfo_t *info;
    const void *context;
} crash;

/* Gives up on a reader that has stalled, and takes back the signal from one that has gone. */
static void say(const usp_safe_text *text) {
    struct pollfd output = {STDERR_FILENO, POLLOUT, 0};
    for (size_t done = 0; done < text->size && poll(&output, 1, OUTPUT_TIMEOUT_MS) != 0;) {
        ssize_t count = write(STDERR_FILENO, text->data + done,
                              (size_t)usp_min(text->size - done, ATOMIC_WRITE_SIZE));
        if (count < 0 && errno == EPIPE) {
            sigset_t broken_pipe;
            sigemptyset(&broken_pipe);
            sigaddset(&broken_pipe, SIGPIPE);
            sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
        }
        if (count <= 0)
            return;
        done += (size_t)count;
    }
}

static bool has_address(const siginfo_t *info) {
    return usp_linux_signal_has_address((uint32_t)info->si_signo, (uint32_t)info->si_code) &&
           info->si_code != SI_KERNEL;
}

static void say_cause(const siginfo_t *info, const usp_registers *registers) {
    usp_safe_text text = USP_SAFE_TEXT_IN(scratch.text);
    const char *code = usp_linux_code_name((uint32_t)info->si_signo, (uint32_t)info->si_code);
    usp_safe_add(&text, "\nCrash: ");
    usp_safe_add(&text, usp_linux_signal_name((uint32_t)info->si_signo));
    usp_safe_add(&text, code ? " / " : "");
    usp_safe_add(&text, code ? code : "");
    if (has_address(info))
        usp_safe_add_hex(&text, " at 0x", (uintptr_t)info->si_addr, 0);
    if (info->si_code == SI_USER && info->si_pid != getpid())
        usp_safe_add_decimal(&text, ", sent by process ", (uint64_t)info->si_pid, 0);
    usp_report_add_registers(&text, registers);
    say(&text);
}

static void record_stack(const siginfo_t *info, const usp_registers *registers,
                         usp_safe_text *record) {
    const usp_arch *arch = usp_arch_of(registers->cpu);
    uint64_t pc = registers->values[arch->pc] & ~(uint64_t)arch->thumb_bit;
    bool is_wild = info->si_signo == SIGSEGV && has_address(info) && (uintptr_t)info->si_addr == pc;
    usp_own_walk walk = {registers, is_wild ? USP_START_WILD_JUMP : USP_START_INTERRUPTED,
                         scratch.few_frames, sizeof(usp_frame),
                         .capacity = USP_COUNT_OF(scratch.few_frames)};
    size_t size = USP_BACKTRACE_MAX_DEPTH * sizeof(usp_frame);
    void *many_frames = mmap(NULL, size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (many_frames != MAP_FAILED) {
        walk.frames = many_frames;
        walk.capacity = USP_BACKTRACE_MAX_DEPTH;
    }
    usp_own_walk_run(&walk);
    usp_safe_text text = USP_SAFE_TEXT_IN(scratch.text);
    usp_report_add_addresses(&text, &walk, (uint64_t)time(NULL));
    usp_annotations_copy(&scratch.annotations);
    usp_report_add_annotations(&text, &scratch.annotations);
    usp_report_add_heading(&text, (uint64_t)getpid(), (uint64_t)syscall(SYS_gettid));
    say(&text);
    usp_report_add_record(record, &walk, (uint64_t)getpid());
    if (many_frames != MAP_FAILED)
        munmap(many_frames, size);
}

static void report(void *argument) {
    const crash *c = argument;
    usp_registers registers;
    usp_own_context_read(c->context, &registers);
    say_cause(c->info, &registers);

    usp_safe_text record = USP_SAFE_TEXT_IN(scratch.record);
    usp_safe_text text = USP_SAFE_TEXT_IN(scratch.text);
    record_stack(c->info, &registers, &record);
    if (!usp_name_in_child(usp_safe_text_bytes(&record), fallback_namer, &text)) {
        text.size = 0;
        usp_report_add_unnamed(&text, usp_safe_text_bytes(&record));
        usp_safe_add(&text,
                     "      [no names: the unspool program gave none; see UNSPOOL_PROGRAM]\n");
    }
    say(&text);
}

/* False once it has waited too long. */
static bool pause_briefly(int *waited_ms) {
    poll(NULL, 0, PAUSE_MS);
    return (*waited_ms += PAUSE_MS) < LONGEST_WAIT_MS;
}

/* Threads that crash at once report in turn, and none ends the process before all have. */
static void report_in_turn(crash *c) {
    int rank = unfinished_reports++;
    int waited_ms = 0;
    bool has_turn = rank < MAX_REPORTS_AT_ONCE;
    while (has_turn && atomic_flag_test_and_set(&is_reporting))
        has_turn = pause_briefly(&waited_ms);
    if (has_turn) {
        usp_call_on_stack(report, c, scratch.stack + sizeof scratch.stack);
        atomic_flag_clear(&is_reporting);
    }
    unfinished_reports--;
    while (unfinished_reports > 0 && pause_briefly(&waited_ms))
        continue;
    if (rank > 0) /* the first crash is the one that should end it */
        poll(NULL, 0, GRACE_MS);
}

/* Whether the instruction will fault again when the handler returns to it. */
static bool recurs(const siginfo_t *info) {
    enum {
        BUS_FOUND_LATER = 5,  /* BUS_MCEERR_AO */
        SEGV_FOUND_LATER = 8, /* SEGV_MTEAERR */
    };
    return has_address(info) && !(info->si_signo == SIGBUS && info->si_code == BUS_FOUND_LATER) &&
           !(info->si_signo == SIGSEGV && info->si_code == SEGV_FOUND_LATER);
}

/* The signal then arrives once more, with the same details and registers, as if this handler had
 * never been there. */
static void on_fatal_signal(int number, siginfo_t *info, void *context) {
    int saved_errno = errno;
    report_in_turn(&(crash){info, context});
    sigaction(number, &previous_actions[number], NULL);
    if (!recurs(info) &&
        syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, info) != 0)
        raise(number);
    errno = saved_errno;
}

usp_status usp_crash_install(usp_namer_fn *own_namer, usp_error *err) {
    static atomic_flag is_installing = ATOMIC_FLAG_INIT;
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&action.sa_mask);
    while (atomic_flag_test_and_set(&is_installing))
        poll(NULL, 0, PAUSE_MS);
    fallback_namer = own_namer;
    for (size_t i = 0; i < USP_COUNT_OF(fatal_signals); i++) {
        struct sigaction current;
        int number = fatal_signals[i];
        /* An ignored signal stays ignored in the programs that this one starts. */
        if (sigaction(number, NULL, &current) != 0 || current.sa_handler == SIG_IGN ||
            current.sa_sigaction == on_fatal_signal)
            continue;
        previous_actions[number] = current;
        sigaction(number, &action, NULL);
    }
    atomic_flag_clear(&is_installing);
    return usp_crash_handler_prepare_thread(err);
}
