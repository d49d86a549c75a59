/* The handler of unhandled exceptions and of abort. The crashed thread may have no stack left, so a
 * thread that was started beforehand writes the report, from a heap of its own. But Windows uses
 * the process's heap to open files: if the crash has left that locked, only the crashed thread can.
 * If naming gets stuck all the same, the frames are printed as module and offset. */
#include "crash/report.h"
#include "crash/settings.h"
#include "os/thread.h"
#include "os/windows/wide.h"
#include "output/backtrace.h"
#include "self/host.h"
#include "self/windows/region.h"
#include "source/reason.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unspool/self.h>

enum {
    REPORTER_STACK_SIZE = 8 << 20,
    GUARANTEED_STACK_SIZE = 32 << 10,
    NAMING_STACK_SIZE = 512 << 10,
    HEAP_TIMEOUT_MS = 500,
    START_TIMEOUT_MS = 100,
    PAUSE_MS = 2,
    MAX_REPORTS_AT_ONCE = 4,
};

typedef void signal_handler(int number);

static HANDLE heap, has_crashed, is_reported;
static LPTOP_LEVEL_EXCEPTION_FILTER previous_filter;
static signal_handler *previous_abort_handler;

static atomic_int unfinished_reports;
static atomic_bool is_claimed; /* a thread has taken on the current report */
static atomic_bool reporter_has_started, reporter_is_stuck;
static _Atomic DWORD writing_thread; /* a crashed one that is writing its own report, or 0 */
static SRWLOCK turn = SRWLOCK_INIT;

/* Guarded by `turn`. */
static struct {
    EXCEPTION_RECORD exception; /* its code is 0 for abort */
    CONTEXT context;
    DWORD thread;
    char record[USP_REPORT_SIZE];
    char text[USP_REPORT_SIZE];
    _Atomic size_t unnamed_size; /* of the frames in `text`, once they are there */
    usp_frame few_frames[USP_BACKTRACE_MAX_SHOWN];
    usp_annotation_copy annotations;
} crash;

static void say(const char *text, size_t size) {
    WriteFile(GetStdHandle(STD_ERROR_HANDLE), text, (DWORD)size, &(DWORD){0}, NULL);
}

static bool is_bad_access(const EXCEPTION_RECORD *exception) {
    return exception->NumberParameters > 1 &&
           (exception->ExceptionCode == (DWORD)EXCEPTION_ACCESS_VIOLATION ||
            exception->ExceptionCode == (DWORD)EXCEPTION_IN_PAGE_ERROR);
}

static void say_cause(const usp_registers *registers) {
    const EXCEPTION_RECORD *exception = &crash.exception;
    usp_safe_text text = USP_SAFE_TEXT_IN(crash.text);
    const char *name =
        exception->ExceptionCode ? usp_windows_status_name(exception->ExceptionCode) : "SIGABRT";
    usp_safe_add(&text, "\nCrash: ");
    if (name)
        usp_safe_add(&text, name);
    else
        usp_safe_add_hex(&text, "exception 0x", exception->ExceptionCode, 0);
    if (is_bad_access(exception))
        usp_safe_add_hex(&text, " at 0x", exception->ExceptionInformation[1], 0);
    usp_report_add_registers(&text, registers);
    say(text.data, text.size);
}

static void record_stack(const usp_registers *registers, usp_safe_text *record) {
    bool is_wild =
        is_bad_access(&crash.exception) && crash.exception.ExceptionInformation[1] ==
                                               registers->values[usp_arch_of(registers->cpu)->pc];
    usp_frame *many_frames = HeapAlloc(heap, 0, USP_BACKTRACE_MAX_DEPTH * sizeof(usp_frame));
    usp_own_walk walk = {registers, is_wild ? USP_START_WILD_JUMP : USP_START_INTERRUPTED,
                         many_frames ? many_frames : crash.few_frames, sizeof(usp_frame),
                         .capacity =
                             many_frames ? USP_BACKTRACE_MAX_DEPTH : USP_BACKTRACE_MAX_SHOWN};
    if (!crash.exception.ExceptionCode)
        walk.start = USP_START_IN_LIBRARY;
    usp_own_walk_run(&walk);
    usp_safe_text text = USP_SAFE_TEXT_IN(crash.text);
    usp_report_add_addresses(&text, &walk, usp_calendar_ns() / 1000000000);
    usp_annotations_copy(&crash.annotations);
    usp_report_add_annotations(&text, &crash.annotations);
    usp_report_add_heading(&text, usp_process_id(), crash.thread);
    say(text.data, text.size);
    usp_report_add_record(record, &walk, usp_process_id());
    if (many_frames)
        HeapFree(heap, 0, many_frames);
}

static void *resize(void *context, void *block, size_t size) {
    (void)context;
    if (size)
        return block ? HeapReAlloc(heap, 0, block, size) : HeapAlloc(heap, 0, size);
    HeapFree(heap, 0, block);
    return NULL;
}

static void report(void) {
    usp_registers registers;
    usp_own_context_read(&crash.context, &registers);
    say_cause(&registers);
    usp_safe_text record = USP_SAFE_TEXT_IN(crash.record);
    usp_safe_text unnamed = USP_SAFE_TEXT_IN(crash.text);
    record_stack(&registers, &record);
    usp_report_add_unnamed(&unnamed, usp_safe_text_bytes(&record));
    crash.unnamed_size = unnamed.size;

    usp_forgo_threads(); /* a new one would wait for the loader's lock */
    if (usp_write_backtrace(stderr, usp_safe_text_bytes(&record), &(usp_allocator){resize, NULL},
                            NULL) == USP_OK &&
        fflush(stderr) == 0)
        crash.unnamed_size = 0;
}

static DWORD WINAPI run_reporter(void *unused) {
    (void)unused;
    reporter_has_started = true;
    while (WaitForSingleObject(has_crashed, INFINITE) == WAIT_OBJECT_0) {
        HeapLock(GetProcessHeap());
        HeapUnlock(GetProcessHeap());
        if (!atomic_exchange(&is_claimed, true)) {
            report();
            SetEvent(is_reported);
        }
    }
    return 0;
}

static void have_reported(const EXCEPTION_RECORD *exception, const CONTEXT *context) {
    crash.exception = *exception;
    crash.context = *context;
    crash.thread = GetCurrentThreadId();
    crash.unnamed_size = 0;
    is_claimed = false;
    SetEvent(has_crashed);
    bool is_done = WaitForSingleObject(is_reported, HEAP_TIMEOUT_MS) == WAIT_OBJECT_0;
    /* If another crashed thread holds the heap, this one would wait for ever. */
    if (!is_done && unfinished_reports == 1 && usp_own_stack_has_room(NAMING_STACK_SIZE) &&
        !atomic_exchange(&is_claimed, true)) {
        writing_thread = crash.thread;
        report();
        writing_thread = 0;
    } else if (!is_done) {
        reporter_is_stuck =
            WaitForSingleObject(is_reported, USP_NAMING_TIMEOUT_MS) != WAIT_OBJECT_0;
    }
    say(crash.text, crash.unnamed_size);
}

/* Threads that crash at once report in turn, and none ends the process before all have. A fault in
 * the reporter itself waits here too, until the first crash has timed out. */
static void report_in_turn(const EXCEPTION_RECORD *exception, const CONTEXT *context) {
    if (writing_thread == GetCurrentThreadId()) {
        say(crash.text, crash.unnamed_size);
        return;
    }
    if (unfinished_reports++ < MAX_REPORTS_AT_ONCE) {
        AcquireSRWLockExclusive(&turn);
        if (!reporter_is_stuck)
            have_reported(exception, context);
        ReleaseSRWLockExclusive(&turn);
    }
    unfinished_reports--;
    for (int waited = 0; unfinished_reports > 0 && waited < USP_NAMING_TIMEOUT_MS;
         waited += PAUSE_MS)
        Sleep(PAUSE_MS);
}

static LONG WINAPI on_exception(EXCEPTION_POINTERS *pointers) {
    report_in_turn(pointers->ExceptionRecord, pointers->ContextRecord);
    return previous_filter ? previous_filter(pointers) : EXCEPTION_CONTINUE_SEARCH;
}

static void on_abort(int number) {
    CONTEXT context;
    RtlCaptureContext(&context);
    report_in_turn(&(EXCEPTION_RECORD){0}, &context);
    signal(number, previous_abort_handler);
    raise(number);
}

/* On Windows, abort calls it like any function, so it need not be async-signal-safe. */
static signal_handler *const abort_handler = on_abort;

static BOOL CALLBACK install(INIT_ONCE *once, void *parameter, void **result) {
    (void)once, (void)parameter, (void)result;
    heap = HeapCreate(0, 0, 0);
    has_crashed = CreateEventW(NULL, FALSE, FALSE, NULL);
    is_reported = CreateEventW(NULL, FALSE, FALSE, NULL);
    HMODULE own_module = NULL;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                       (const wchar_t *)&usp_own_os, &own_module);
    HANDLE reporter = heap && has_crashed && is_reported
                          ? CreateThread(NULL, REPORTER_STACK_SIZE, run_reporter, NULL,
                                         STACK_SIZE_PARAM_IS_A_RESERVATION, NULL)
                          : NULL;
    if (!reporter)
        return FALSE;
    CloseHandle(reporter);
    /* Starting needs locks that a crash may keep. Within DllMain it cannot start yet. */
    for (int waited = 0; !reporter_has_started && waited < START_TIMEOUT_MS; waited += PAUSE_MS)
        Sleep(PAUSE_MS);
    previous_filter = SetUnhandledExceptionFilter(on_exception);
    previous_abort_handler = signal(SIGABRT, abort_handler);
    return TRUE;
}

usp_status usp_crash_handler_install_with(const usp_crash_options *options, usp_error *err) {
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    USP_TRY(usp_crash_configure(options, getenv, err));
    if (!InitOnceExecuteOnce(&once, install, NULL, NULL))
        return usp_fail_system(err, usp_last_errno(),
                               "the crash handler's thread cannot be started");
    return usp_crash_handler_prepare_thread(err);
}

/* Wine commits a whole stack at once, with its guard page below the part that was guaranteed. */
static void raise_guard_page(void) {
    MEMORY_BASIC_INFORMATION region = {0};
    if (!usp_own_stack_has_room(2 * GUARANTEED_STACK_SIZE) ||
        !usp_region_find((uintptr_t)&region, &region))
        return;
    uintptr_t page = (uintptr_t)region.AllocationBase + GUARANTEED_STACK_SIZE;
    if (usp_own_page_is_readable(page))
        VirtualProtect((void *)page, 1, PAGE_READWRITE | PAGE_GUARD, &(DWORD){0});
}

usp_status usp_crash_handler_prepare_thread(usp_error *err) {
    if (SetThreadStackGuarantee(&(ULONG){GUARANTEED_STACK_SIZE})) {
        raise_guard_page();
        return USP_OK;
    }
    return usp_fail_system(err, usp_last_errno(),
                           "no stack can be set aside for the crash handler");
}
