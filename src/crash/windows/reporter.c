#include "crash/windows/reporter.h"

#include "crash/report.h"
#include "crash/windows/assertion.h"
#include "crash/windows/dump.h"
#include "crash/windows/native.h"
#include "os/thread.h"
#include "output/backtrace.h"
#include "runtime/last_words/last_words.h"
#include "self/host.h"
#include "self/rules.h"
#include "source/reason.h"

#include <stdatomic.h>

static HANDLE heap; /* the handler's own */

static char record_room[USP_REPORT_SIZE];
static char text_room[USP_REPORT_SIZE];
static usp_safe_text record;
static _Atomic size_t unnamed_size; /* of the frames in `text_room`, while they are due */
static char remark_room[USP_PATH_SIZE + USP_DUMP_NAME_SIZE];
static _Atomic size_t remark_size; /* of the line on the dump, while it is due */
static usp_frame few_frames[USP_BACKTRACE_MAX_SHOWN];

bool usp_reporter_prepare(void) {
    usp_assertion_prepare();
    heap = HeapCreate(0, 0, 0);
    return heap && usp_native_load() && usp_dump_file_prepare();
}

static void say(const char *text, size_t size) {
    WriteFile(GetStdHandle(STD_ERROR_HANDLE), text, (DWORD)size, &(DWORD){0}, NULL);
}

static bool is_bad_access(const usp_minidump_exception *exception) {
    return exception->parameter_count > 1 && (exception->code == USP_STATUS_ACCESS_VIOLATION ||
                                              exception->code == USP_STATUS_IN_PAGE_ERROR);
}

static void say_cause(const usp_windows_crash *crash) {
    const usp_minidump_exception *exception = &crash->exception;
    usp_safe_text text = USP_SAFE_TEXT_IN(text_room);
    const char *name = exception->code == USP_STATUS_FATAL_APP_EXIT
                           ? "SIGABRT"
                           : usp_windows_status_name(exception->code);
    usp_safe_add(&text, "\nCrash: ");
    if (name)
        usp_safe_add(&text, name);
    else
        usp_safe_add_hex(&text, "exception 0x", exception->code, 0);
    if (is_bad_access(exception))
        usp_safe_add_hex(&text, " at 0x", exception->parameters[1], 0);
    usp_report_add_registers(&text, &crash->registers);
    say(text.data, text.size);
}

static void walk_stack(usp_windows_crash *crash) {
    bool is_wild = is_bad_access(&crash->exception) &&
                   crash->exception.parameters[1] == crash->exception.address;
    usp_frame *many_frames = HeapAlloc(heap, 0, USP_BACKTRACE_MAX_DEPTH * sizeof(usp_frame));
    crash->walk = (usp_own_walk){
        .registers = &crash->registers,
        .start = is_wild ? USP_START_WILD_JUMP : USP_START_INTERRUPTED,
        .frames = many_frames ? many_frames : few_frames,
        .frame_stride = sizeof(usp_frame),
        .capacity = many_frames ? USP_BACKTRACE_MAX_DEPTH : USP_BACKTRACE_MAX_SHOWN,
    };
    usp_own_walk_run(&crash->walk);
}

static void annotate(usp_windows_crash *crash) {
    usp_annotation_copy *annotations = &crash->annotations;
    usp_annotations_copy(annotations);
    if (usp_annotations_have(annotations, USP_ANNOTATION_MESSAGE))
        return;
    usp_safe_text words = USP_SAFE_TEXT_IN(crash->last_words);
    usp_dying_process process = {.memory = &usp_own_memory,
                                 .registers = &crash->registers,
                                 .os = USP_OS_WINDOWS,
                                 .exception = &crash->exception,
                                 .image_start = usp_own_image_start};
    bool is_abort = crash->exception.code == USP_STATUS_FATAL_APP_EXIT;
    if ((is_abort && usp_assertion_describe(&crash->walk, &words)) ||
        usp_find_last_words(&process, &words))
        annotations->items[annotations->count++] =
            (usp_annotation){USP_ANNOTATION_MESSAGE, words.data};
}

static void say_addresses(const usp_windows_crash *crash) {
    usp_safe_text text = USP_SAFE_TEXT_IN(text_room);
    usp_report_add_addresses(&text, &crash->walk, crash->time);
    usp_report_add_annotations(&text, &crash->annotations);
    say(text.data, text.size);
}

static void write_dump(const usp_windows_crash *crash, bool (*is_wanted)(DWORD thread)) {
    usp_dump_file file = {.settings = usp_crash_current_settings()};
    if (!file.settings->dump_folder[0])
        return;
    usp_dump_write(crash, is_wanted, &file);
    usp_safe_text text = USP_SAFE_TEXT_IN(remark_room);
    usp_safe_add(&text, file.failure ? "\nNo dump in " : "\nDump: ");
    usp_safe_add_name(&text, file.settings->dump_folder);
    if (file.failure)
        usp_safe_add(&text, ": ");
    else if (!usp_ends_with(file.settings->dump_folder, "\\"))
        usp_safe_add(&text, "\\");
    usp_safe_add(&text, file.failure ? file.failure : file.name);
    usp_safe_add(&text, "\n");
    remark_size = text.size;
}

static void say_heading(const usp_windows_crash *crash) {
    usp_safe_text text = USP_SAFE_TEXT_IN(text_room);
    usp_report_add_heading(&text, usp_process_id(), crash->exception.thread_id);
    say(text.data, text.size);
}

void usp_reporter_record(usp_windows_crash *crash, bool (*is_wanted)(DWORD thread)) {
    crash->time = usp_calendar_ns() / USP_NS_PER_SECOND;
    usp_own_context_read(&crash->context, &crash->registers);
    say_cause(crash);
    walk_stack(crash);
    annotate(crash);
    say_addresses(crash);
    if (is_wanted)
        write_dump(crash, is_wanted);
    say_heading(crash);

    record = USP_SAFE_TEXT_IN(record_room);
    usp_report_add_record(&record, &crash->walk, usp_process_id());
    if (crash->walk.frames != few_frames)
        HeapFree(heap, 0, crash->walk.frames);
    usp_safe_text unnamed = USP_SAFE_TEXT_IN(text_room);
    usp_report_add_unnamed(&unnamed, usp_safe_text_bytes(&record));
    unnamed_size = unnamed.size;
}

static void *resize(void *context, void *block, size_t size) {
    (void)context;
    if (size)
        return block ? HeapReAlloc(heap, 0, block, size) : HeapAlloc(heap, 0, size);
    HeapFree(heap, 0, block);
    return NULL;
}

void usp_reporter_name(void) {
    usp_forgo_threads(); /* a new thread would wait for the loader's lock */
    if (usp_write_backtrace(stderr, usp_safe_text_bytes(&record), &(usp_allocator){resize, NULL},
                            NULL) == USP_OK)
        unnamed_size = 0;
}

void usp_reporter_finish(void) {
    say(text_room, atomic_exchange(&unnamed_size, 0));
    say(remark_room, atomic_exchange(&remark_size, 0));
}
