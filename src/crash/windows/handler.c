/* The handler of unhandled exceptions and of abort. The crashed thread may have no stack left, so
 * threads that were started beforehand write the report. One records the crash, and needs no lock.
 * The other names the frames; if that fails, they are printed as module and offset. */
#include "crash/report.h"
#include "crash/settings.h"
#include "crash/windows/dump.h"
#include "crash/windows/helper.h"
#include "crash/windows/reporter.h"
#include "os/windows/wide.h"
#include "self/host.h"
#include "self/windows/region.h"

#include <signal.h>
#include <unspool/self.h>

enum {
    RECORDER_STACK_SIZE = 1 << 20,
    NAMER_STACK_SIZE = 8 << 20,
    GUARANTEED_STACK_SIZE = 32 << 10,
    STAND_IN_STACK_SIZE = 512 << 10,
    PAUSE_MS = 2,
    MAX_REPORTS_AT_ONCE = 4,
};

typedef void signal_handler(int number);

static void record_crash(void);
static void on_abort(int number);

/* On Windows, abort calls the handler like any function, so the handler need not be
 * async-signal-safe. */
static signal_handler *const abort_handler = on_abort;

static usp_helper recorder = {.job = record_crash, .stack_size = RECORDER_STACK_SIZE};
static usp_helper namer = {
    .job = usp_reporter_name, .stack_size = NAMER_STACK_SIZE, .needs_heap = true};
static LPTOP_LEVEL_EXCEPTION_FILTER previous_filter;
static signal_handler *previous_abort_handler;

static atomic_int unfinished_reports;
static _Atomic DWORD reporting_thread; /* the crashed thread whose turn it is, or 0 */
/* The process is about to end, and has its dump. Threads that crash meanwhile write no other. */
static atomic_bool is_dumped;
/* A thread whose uncaught exception has been reported, and which will now call abort; or 0. */
static _Atomic DWORD terminating_thread;

static SRWLOCK turn = SRWLOCK_INIT;
static usp_windows_crash crash; /* guarded by `turn` */

static bool is_programs_thread(DWORD thread) {
    return thread != recorder.thread && thread != namer.thread;
}

static void record_crash(void) {
    usp_reporter_record(&crash, atomic_exchange(&is_dumped, true) ? NULL : is_programs_thread);
}

static void note_crash(const EXCEPTION_RECORD *exception, const CONTEXT *context,
                       DWORD last_error) {
    usp_minidump_exception *noted = &crash.exception;
    noted->thread_id = GetCurrentThreadId();
    noted->code = exception->ExceptionCode;
    noted->flags = exception->ExceptionFlags;
    noted->address = (uintptr_t)exception->ExceptionAddress;
    noted->parameter_count =
        (uint32_t)usp_min(exception->NumberParameters, USP_MINIDUMP_MAX_PARAMETERS);
    for (size_t i = 0; i < USP_MINIDUMP_MAX_PARAMETERS; i++)
        noted->parameters[i] = i < noted->parameter_count ? exception->ExceptionInformation[i] : 0;
    crash.context = *context;
    SetLastError(last_error);
    memcpy(crash.environment_block, usp_own_environment_block(), sizeof crash.environment_block);
}

static void run_helpers(void) {
    bool has_room = usp_own_stack_has_room(STAND_IN_STACK_SIZE);
    /* If another crashed thread holds the heap, naming on this thread would wait for ever. */
    if (usp_helper_run(&recorder, has_room))
        usp_helper_run(&namer, has_room && unfinished_reports == 1);
    else
        usp_dump_abandon();
    usp_reporter_finish();
}

/* Threads that crash at once report in turn, and none ends the process before all have. */
static void report_in_turn(const EXCEPTION_RECORD *exception, const CONTEXT *context) {
    DWORD last_error = GetLastError();
    DWORD thread = GetCurrentThreadId();
    if (!is_programs_thread(thread))
        usp_helper_give_up(thread == recorder.thread ? &recorder : &namer);
    if (thread == reporting_thread) {
        usp_dump_abandon();
        usp_reporter_finish();
        return;
    }
    if (unfinished_reports++ < MAX_REPORTS_AT_ONCE) {
        AcquireSRWLockExclusive(&turn);
        reporting_thread = thread;
        if (!recorder.is_lost) {
            note_crash(exception, context, last_error);
            run_helpers();
        }
        reporting_thread = 0;
        ReleaseSRWLockExclusive(&turn);
    }
    unfinished_reports--;
    for (int waited = 0; unfinished_reports > 0 && waited < USP_NAMING_TIMEOUT_MS;
         waited += PAUSE_MS)
        Sleep(PAUSE_MS);
    SetLastError(last_error);
}

static LONG WINAPI on_exception(EXCEPTION_POINTERS *pointers) {
    report_in_turn(pointers->ExceptionRecord, pointers->ContextRecord);
    LONG verdict = previous_filter ? previous_filter(pointers) : EXCEPTION_CONTINUE_SEARCH;
    /* MinGW's filter resumes a throw that nothing catches, so that it can call std::terminate. */
    if (pointers->ExceptionRecord->ExceptionCode == USP_STATUS_GCC_THROW)
        terminating_thread = GetCurrentThreadId();
    else if (verdict == EXCEPTION_CONTINUE_EXECUTION)
        is_dumped = false;
    return verdict;
}

/* The context is that of the caller, so that a stack does not start in the handler. */
static void on_abort(int number) {
    /* The runtime has just reset the handler, and a second abort would cut the report short. */
    signal(number, abort_handler);
    CONTEXT context = {0};
    RtlCaptureContext(&context);
#ifdef __x86_64__
    DWORD64 base = 0;
    RUNTIME_FUNCTION *function = RtlLookupFunctionEntry(context.Rip, &base, NULL);
    if (function)
        RtlVirtualUnwind(UNW_FLAG_NHANDLER, base, context.Rip, function, &context, &(void *){NULL},
                         &(DWORD64){0}, NULL);
#elif defined __i386__
    context.Eip = (uintptr_t)__builtin_return_address(0);
    context.Esp = (uintptr_t)__builtin_dwarf_cfa();
    context.Ebp = *(const DWORD *)__builtin_frame_address(0);
#endif
    EXCEPTION_RECORD exception = {.ExceptionCode = USP_STATUS_FATAL_APP_EXIT,
                                  .ExceptionFlags = EXCEPTION_NONCONTINUABLE,
                                  .ExceptionAddress = __builtin_return_address(0)};
    if (terminating_thread != GetCurrentThreadId())
        report_in_turn(&exception, &context);
    /* The program's own handler may jump out, and the program go on. */
    if (previous_abort_handler != SIG_DFL)
        is_dumped = false;
    signal(number, previous_abort_handler);
    raise(number);
}

static BOOL CALLBACK install(INIT_ONCE *once, void *parameter, void **result) {
    (void)once, (void)parameter, (void)result;
    HMODULE own_module = NULL;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                       (const wchar_t *)&usp_own_os, &own_module);
    if (!usp_reporter_prepare() || !usp_helper_start(&recorder) || !usp_helper_start(&namer))
        return FALSE;
    previous_filter = SetUnhandledExceptionFilter(on_exception);
    previous_abort_handler = signal(SIGABRT, abort_handler);
    return TRUE;
}

/* The C library's getenv gives the ANSI code page, in which a folder's name may have no
 * spelling. */
static char *read_variable(const char *name) {
    static char value[USP_PATH_SIZE];
    wchar_t wide_name[MAX_PATH];
    wchar_t wide[USP_PATH_SIZE];
    DWORD length = MultiByteToWideChar(CP_UTF8, 0, name, -1, wide_name, MAX_PATH)
                       ? GetEnvironmentVariableW(wide_name, wide, USP_PATH_SIZE)
                       : 0;
    bool is_read = length > 0 && length < USP_PATH_SIZE && usp_narrow(wide, value, sizeof value);
    return is_read ? value : NULL;
}

usp_status usp_crash_handler_install_with(const usp_crash_options *options, usp_error *err) {
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    USP_TRY(usp_crash_configure(options, read_variable, err));
    if (!InitOnceExecuteOnce(&once, install, NULL, NULL))
        return usp_fail_system(err, usp_last_errno(),
                               "the crash handler's threads cannot be started");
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
