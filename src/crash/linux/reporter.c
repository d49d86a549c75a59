/* The steps go from the safest to the most demanding, so that whatever ends the process on the way
 * costs the least: the frames' addresses, the last words, the dump, the names. */
#include "crash/linux/reporter.h"

#include "crash/linux/dump.h"
#include "crash/linux/output.h"
#include "crash/linux/sandbox.h"
#include "crash/report.h"
#include "runtime/last_words/last_words.h"
#include "self/cpu.h"
#include "self/linux/auxiliary.h"
#include "self/rules.h"

#include <sys/mman.h>
#include <time.h>

enum { SMALL_TEXT_SIZE = 64 << 10 };

/* This static space is small, since it counts against the program's limits from the start. Larger
 * buffers are mapped after a crash, if they can be. */
static struct {
    char record[SMALL_TEXT_SIZE];
    char text[SMALL_TEXT_SIZE];
    char dump_remark[USP_DUMP_REMARK_SIZE];
    char last_words[USP_LAST_WORDS_SIZE];
    usp_frame frames[USP_BACKTRACE_MAX_SHOWN];
    usp_annotation_copy annotations;
} scratch;

typedef struct reporter {
    const usp_own_crash *crash;
    usp_registers registers;
    usp_own_walk walk;
    uint64_t time;
    bool has_explored, knows_sandbox;
} reporter;

static void explore_sandbox(reporter *r) {
    if (!r->has_explored)
        r->knows_sandbox = usp_sandbox_explore();
    r->has_explored = true;
}

/* The vDSO of some CPUs makes a system call to tell the time. */
static uint64_t current_time(void) {
    const usp_call_list *confinement = usp_calls_confine(NULL);
    bool may_ask = USP_OWN_ARCH.cpu == USP_CPU_X86_64 || USP_MAY_CALL(SYS_clock_gettime, 0);
    usp_calls_confine(confinement);
    return may_ask ? (uint64_t)time(NULL) : 0;
}

static void map_more_frames(usp_own_walk *walk) {
    for (size_t count = USP_BACKTRACE_MAX_DEPTH; count > walk->capacity; count /= 2) {
        usp_frame *frames = usp_call_map(count * sizeof *frames, MAP_PRIVATE);
        if (frames) {
            walk->frames = frames;
            walk->capacity = count;
        }
    }
}

/* Most stacks can be walked with no calls but the tests of pages. A very deep one needs memory,
 * and some C libraries make it necessary to read /proc. */
static void walk_stack(reporter *r) {
    const siginfo_t *info = r->crash->info;
    const usp_arch *arch = &USP_OWN_ARCH;
    uint64_t pc = r->registers.values[arch->pc] & ~(uint64_t)arch->thumb_bit;
    bool is_wild = info->si_signo == SIGSEGV && usp_crash_has_address(r->crash) &&
                   (uintptr_t)info->si_addr == pc;
    r->walk =
        (usp_own_walk){&r->registers, is_wild ? USP_START_WILD_JUMP : USP_START_INTERRUPTED,
                       scratch.frames, sizeof(usp_frame), .capacity = USP_COUNT_OF(scratch.frames)};
    usp_own_walk_run(&r->walk);
    if (r->walk.end == USP_END_ROOT)
        return;
    explore_sandbox(r);
    map_more_frames(&r->walk);
    usp_own_walk_run(&r->walk);
}

static bool is_from_another_process(const usp_own_crash *crash) {
    long own_id = usp_call_process_id();
    if (!usp_crash_has_sender(crash))
        return false;
    return own_id ? crash->info->si_pid != own_id : crash->info->si_code == SI_USER;
}

static void add_cause(usp_safe_text *text, const usp_own_crash *crash) {
    const siginfo_t *info = crash->info;
    const char *code = usp_linux_code_name((uint32_t)info->si_signo, (uint32_t)info->si_code);
    usp_safe_add(text, "\nCrash: ");
    usp_safe_add(text, usp_linux_signal_name((uint32_t)info->si_signo));
    usp_safe_add(text, code ? " / " : "");
    usp_safe_add(text, code ? code : "");
    if (usp_crash_has_address(crash))
        usp_safe_add_hex(text, " at 0x", (uintptr_t)info->si_addr, 0);
    if (is_from_another_process(crash))
        usp_safe_add_decimal(text, ", sent by process ", (uint64_t)info->si_pid, 0);
}

/* Adds the last words as the annotation USP_ANNOTATION_MESSAGE, unless the program has set that
 * annotation itself. */
static void add_last_words(const reporter *r, usp_annotation_copy *annotations) {
    if (usp_annotations_have(annotations, USP_ANNOTATION_MESSAGE))
        return;
    usp_minidump_exception exception = {.code = (uint32_t)r->crash->info->si_signo};
    usp_dying_process process = {.memory = &usp_own_memory,
                                 .registers = &r->registers,
                                 .os = USP_OS_LINUX,
                                 .exception = &exception,
                                 .image_start = usp_own_image_start,
                                 .thread_pointer = (uintptr_t)__builtin_thread_pointer(),
                                 .loader = usp_auxiliary_value(AT_BASE)};
    if (!is_from_another_process(r->crash) &&
        usp_find_last_words(&process, &USP_SAFE_TEXT_IN(scratch.last_words)))
        annotations->items[annotations->count++] =
            (usp_annotation){USP_ANNOTATION_MESSAGE, scratch.last_words};
}

static const char *why_no_names(const reporter *r) {
    if (!r->knows_sandbox)
        return "      [no names and no dump: a seccomp filter may forbid them; see "
               "UNSPOOL_CRASH_SECCOMP]\n";
    if (usp_sandbox_has_filter())
        return "      [no names: a seccomp filter forbids them, or the unspool program gave none; "
               "see UNSPOOL_PROGRAM]\n";
    return "      [no names: the unspool program gave none; see UNSPOOL_PROGRAM]\n";
}

static void say_frames(const reporter *r, usp_namer_fn *own_namer) {
    usp_safe_text record = USP_SAFE_TEXT_IN(scratch.record);
    usp_safe_text text = USP_SAFE_TEXT_IN(scratch.text);
    char *room = usp_call_map(2 * (size_t)USP_REPORT_SIZE, MAP_PRIVATE);
    if (room) {
        record = (usp_safe_text){room, USP_REPORT_SIZE, 0};
        text = (usp_safe_text){room + USP_REPORT_SIZE, USP_REPORT_SIZE, 0};
    }
    usp_report_add_record(&record, &r->walk, (uint64_t)usp_call_process_id());
    if (!usp_name_in_child(usp_safe_text_bytes(&record), own_namer, &text)) {
        text.size = 0;
        usp_report_add_unnamed(&text, usp_safe_text_bytes(&record));
        usp_safe_add(&text, why_no_names(r));
    }
    usp_crash_say(&text);
    if (room)
        usp_call_unmap(room, 2 * (size_t)USP_REPORT_SIZE);
}

void usp_crash_report(const usp_own_crash *crash, usp_namer_fn *own_namer) {
    reporter r = {.crash = crash, .time = current_time()};
    usp_safe_text text = USP_SAFE_TEXT_IN(scratch.text);
    usp_own_context_read(crash->context, &r.registers);
    walk_stack(&r);
    if (usp_crash_has_sender(crash) && crash->info->si_code != SI_TKILL)
        explore_sandbox(&r); /* to learn whether the sender is this process */
    add_cause(&text, crash);
    usp_report_add_registers(&text, &r.registers);
    usp_report_add_addresses(&text, &r.walk, r.time);
    usp_crash_say(&text);

    explore_sandbox(&r);
    usp_annotations_copy(&scratch.annotations);
    add_last_words(&r, &scratch.annotations);
    usp_report_add_annotations(&text, &scratch.annotations);
    usp_report_add_heading(&text, (uint64_t)usp_call_process_id(), (uint64_t)usp_call_thread_id());
    usp_crash_say(&text);

    usp_safe_text dump_remark = USP_SAFE_TEXT_IN(scratch.dump_remark);
    if (r.knows_sandbox)
        usp_dump_crash(crash, &scratch.annotations, r.time, &dump_remark);
    say_frames(&r, own_namer);
    usp_crash_say(&dump_remark);

    usp_crash_finish_output(crash->context);
    if (r.walk.frames != scratch.frames)
        usp_call_unmap(r.walk.frames, r.walk.capacity * sizeof(usp_frame));
}
