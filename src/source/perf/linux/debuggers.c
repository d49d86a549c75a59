#include "source/perf/linux/debuggers.h"

#include "base/text.h"
#include "machine/arch.h"
#include "module/exports.h"
#include "module/spec.h"
#include "os/thread.h"
#include "source/process/proc_text.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <unistd.h>

enum {
    /* Time for a shell to start the debugger that it was told to, or for a handler to attach. */
    SUSPICION_NS = 300 * 1000 * 1000,
    MAX_ANCESTORS = 64,
    MAX_ARGUMENTS = 64,
    STRING_PIECE = 256, /* a power of two, so that no piece crosses into another page */
};

static const usp_call_numbers ptrace_call = {101, 26, 117, 26};
static const usp_call_numbers execve_call = {59, 11, 221, 11};
static const usp_call_numbers execveat_call = {322, 358, 281, 387};

static bool find_whether_debugger(void *is_debugger, usp_module *module) {
    *(bool *)is_debugger = usp_module_imports(module, "ptrace");
    return true;
}

static bool is_debugger(usp_module *program) {
    static const usp_index_type type = {sizeof(bool), find_whether_debugger, NULL};
    const bool *answer = program ? usp_module_index(program, &type) : NULL;
    return answer && *answer;
}

/* The kernel maps a program below its libraries. */
static usp_module *program_of(const usp_process *process) {
    const usp_mapping *mapping = NULL;
    while ((mapping = usp_address_space_next_mapping(process->space, mapping)) && !mapping->module)
        continue;
    return mapping ? mapping->module : NULL;
}

bool usp_process_may_trace(const usp_process *process) {
    for (const usp_mapping *mapping = NULL;
         (mapping = usp_address_space_next_mapping(process->space, mapping));) {
        usp_definition unused;
        if (mapping->module &&
            usp_module_find_export(mapping->module, "__lsan_do_leak_check", &unused))
            return true;
    }
    return is_debugger(program_of(process));
}

/* Lets go of a process for as long as the process `debugger` lives. If that is 0, a debugger is
 * only suspected, and the process is let go for a short while. */
static void step_back(usp_tracees *tracees, uint32_t pid, uint32_t debugger) {
    usp_process *process = usp_processes_find(tracees->lookout->processes, pid);
    if (!process)
        return;
    usp_lookout_examine(tracees->lookout, process);
    if (!process->watch.needs.needs_thread_at_rest)
        return;
    if (debugger)
        process->watch.debugger = debugger;
    else
        process->watch.seize_time = usp_monotonic_ns() + SUSPICION_NS;
    usp_lookout_note_fallback(tracees->lookout, process, USP_FALLBACK_DEBUGGER);
    usp_tracees_dismiss(tracees, pid);
}

static void step_back_from_ancestors(usp_tracees *tracees, uint32_t debugger) {
    uint64_t pid = debugger;
    for (size_t i = 0; i < MAX_ANCESTORS; i++) {
        pid = usp_status_number(usp_tracees_read_file(tracees, (uint32_t)pid, "status"), "PPid:");
        if (pid == 0 || pid == usp_process_id())
            return;
        step_back(tracees, (uint32_t)pid, debugger);
    }
}

/* Returns whether the id is that of a traced thread, or of any running process in the recording. */
static bool step_back_from_id(usp_tracees *tracees, uint64_t id, uint32_t debugger) {
    if (id > UINT32_MAX)
        return false;
    const usp_tracee *tracee = usp_tracees_find(tracees, (uint32_t)id);
    const usp_process *process =
        usp_processes_find(tracees->lookout->processes, tracee ? tracee->pid : (uint32_t)id);
    if (!process || process->thread_count == 0)
        return false;
    step_back(tracees, process->pid, debugger);
    return true;
}

/* Any number in a command's words may be the id of the process that it is to attach to. Returns
 * whether the words name such a process. */
static bool step_back_from_named(usp_tracees *tracees, usp_bytes words, uint32_t debugger) {
    bool names_any = false;
    for (size_t at = 0; at < words.size; at++) {
        size_t start = at;
        while (at < words.size && words.data[at] >= '0' && words.data[at] <= '9')
            at++;
        uint64_t number = 0;
        if (at > start && usp_parse_decimal(usp_bytes_clip(words, start, at - start), &number))
            names_any |= step_back_from_id(tracees, number, debugger);
    }
    return names_any;
}

/* A process gives up its memory, and with that its command's words, before it becomes a zombie. */
static bool is_ending_or_gone(usp_tracees *tracees, uint32_t pid) {
    return usp_stat_shows_exit(usp_tracees_read_file(tracees, pid, "stat"));
}

/* A debugger that names no target is taken to be meant for a process that started it. Otherwise
 * those processes stay traced, which lets us foresee the next debugger that they start. A debugger
 * that is ending has no command line left to read, and will attach to nothing. */
void usp_make_way_for_program(usp_tracees *tracees, const usp_process *process) {
    if (is_debugger(program_of(process)) &&
        !step_back_from_named(tracees, usp_tracees_read_file(tracees, process->pid, "cmdline"),
                              process->pid) &&
        !is_ending_or_gone(tracees, process->pid))
        step_back_from_ancestors(tracees, process->pid);
}

/* A string that is too long is cut, and one that cannot be read is empty. */
static void read_string(uint32_t tid, uint64_t address, char text[USP_PATH_SIZE]) {
    size_t size = 0;
    while (size + STRING_PIECE < USP_PATH_SIZE && !memchr(text, '\0', size)) {
        size_t piece = STRING_PIECE - (address + size) % STRING_PIECE;
        if (!usp_live_read_memory(tid, address + size, text + size, piece))
            break;
        size += piece;
    }
    text[size] = '\0';
}

/* The same as step_back_from_named, for the words that a call of execve is about to pass. */
static bool step_back_from_arguments(usp_tracees *tracees, uint32_t tid,
                                     const usp_system_call *call, uint32_t debugger) {
    size_t word_size = usp_arch_of(call->cpu)->word_size;
    bool names_any = false;
    for (size_t i = 1; i < MAX_ARGUMENTS; i++) {
        uint64_t address = 0;
        if (!usp_live_read_memory(tid, call->arguments[1] + i * word_size, &address, word_size) ||
            address == 0)
            break;
        char word[USP_PATH_SIZE] = "";
        read_string(tid, address, word);
        names_any |= step_back_from_named(tracees, usp_bytes_of_string(word), debugger);
    }
    return names_any;
}

/* False if there is no such program, as in a search of the PATH. */
static bool make_way_for_execve(usp_tracees *tracees, const usp_tracee *tracee,
                                const usp_system_call *call) {
    char name[USP_PATH_SIZE];
    char path[USP_PATH_SIZE];
    read_string(tracee->tid, call->arguments[0], name);
    usp_format(path, sizeof path, "/proc/%u/%s/%s", tracee->tid, name[0] == '/' ? "root" : "cwd",
               name);
    if (access(path, F_OK) != 0 && errno == ENOENT && !usp_starts_with(name, "/proc/") &&
        !usp_starts_with(name, "/dev/"))
        return false;
    usp_module *program = NULL;
    usp_module_declare(tracees->lookout->processes->mapper.context,
                       &(usp_module_spec){.path = name[0] == '/' ? name : path}, &program, NULL);
    uint32_t debugger = is_debugger(program) ? tracee->pid : 0;
    usp_module_release(program);
    if (!step_back_from_arguments(tracees, tracee->tid, call, debugger) && debugger)
        step_back_from_ancestors(tracees, debugger);
    return true;
}

static bool make_way_for_ptrace(usp_tracees *tracees, const usp_tracee *tracee,
                                const usp_system_call *call) {
    uint32_t request = (uint32_t)call->arguments[0];
    if (request == PTRACE_TRACEME) {
        step_back(tracees, tracee->pid, 0);
    } else if (request == PTRACE_ATTACH || request == PTRACE_SEIZE) {
        step_back(tracees, tracee->pid, tracee->pid);
        step_back_from_ancestors(tracees, tracee->pid);
        step_back_from_id(tracees, (uint32_t)call->arguments[1], tracee->pid);
    }
    return tracee->is_leaving;
}

bool usp_make_way_for_call(usp_tracees *tracees, const usp_tracee *tracee) {
    usp_system_call call;
    if (!usp_read_stopped_call(tracee->tid, &call))
        return false;
    if (call.number == usp_call_number(&ptrace_call, call.cpu))
        return make_way_for_ptrace(tracees, tracee, &call);
    if (call.number == usp_call_number(&execve_call, call.cpu))
        return make_way_for_execve(tracees, tracee, &call);
    return call.number == usp_call_number(&execveat_call, call.cpu);
}

/* A process that also holds a runtime such as the JVM handles faults in its everyday work, so there
 * a fault is no sign of a crash. */
void usp_make_way_for_signal(usp_tracees *tracees, const usp_tracee *tracee, int signal) {
    if (signal != SIGSEGV && signal != SIGBUS && signal != SIGILL && signal != SIGFPE &&
        signal != SIGABRT)
        return;
    const usp_process *process = usp_processes_find(tracees->lookout->processes, tracee->pid);
    if (process && !process->watch.needs.needs_steps &&
        usp_status_has_signal(usp_tracees_read_file(tracees, tracee->tid, "status"),
                              "SigCgt:", signal))
        step_back(tracees, tracee->pid, 0);
}
