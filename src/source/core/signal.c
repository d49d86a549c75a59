/* The signal that made a core, as the facts that a minidump would give. */
#include "source/core/core.h"

#include "source/reason.h"

enum {
    LINUX_SIGSTOP = 19, /* what a debugger's core of a healthy process shows */
    LINUX_SIGSYS = 31,
};

static usp_minidump_exception exception_of(const usp_core_signal *signal) {
    usp_minidump_exception exception = {.code = signal->number, .flags = signal->code};
    if (usp_linux_signal_has_sender(signal->code)) {
        exception.parameters[exception.parameter_count++] = signal->sender;
        exception.parameters[exception.parameter_count++] = signal->sender_user;
        return exception;
    }
    exception.address = signal->address;
    if (signal->number == LINUX_SIGSYS) {
        exception.parameters[exception.parameter_count++] = signal->system_call;
        exception.parameters[exception.parameter_count++] = signal->call_convention;
    }
    return exception;
}

static void describe_address(const usp_core *core, uint64_t address) {
    usp_crash_facts *facts = &core->snapshot->facts;
    const usp_core_segment *segment = usp_core_segment_at(core, address);
    facts->is_address_readable = segment && segment->is_readable;
    usp_core_files files = usp_core_files_of(core->files, core->arch);
    for (usp_core_file file; !facts->file_at_address && usp_core_next_file(&files, &file);)
        if (file.start <= address && address < file.end)
            facts->file_at_address = file.path;
}

void usp_core_set_crash(const usp_core *core) {
    usp_snapshot *snapshot = core->snapshot;
    usp_crash_facts *facts = &snapshot->facts;
    uint32_t number = core->first_signal;
    if (number == 0 || number == LINUX_SIGSTOP)
        return;
    usp_core_signal signal;
    if (usp_core_read_signal(core->signal, core->arch, &signal) && signal.number == number)
        facts->exception = exception_of(&signal);
    else
        facts->exception = (usp_minidump_exception){.code = number};
    uint32_t code = facts->exception.flags;
    bool has_address = usp_linux_signal_has_address(number, code);

    snapshot->has_crashed = facts->has_exception = true;
    snapshot->crashed_thread = 0;
    snapshot->crash.reason = usp_linux_reason(snapshot, number, code);
    snapshot->crash.address =
        has_address ? facts->exception.address : usp_saved_thread_pc(&snapshot->threads.items[0]);
    facts->exception.thread_id = (uint32_t)snapshot->threads.items[0].view.id;
    facts->sender = usp_linux_signal_has_sender(code) ? facts->exception.parameters[0] : 0;
    facts->thread_pointer =
        usp_core_thread_pointer(core->first_registers, core->first_tls, core->arch);
    facts->loader = usp_core_auxv(core, USP_AT_BASE);
    if (has_address)
        describe_address(core, facts->exception.address);
}
