/* Fills a snapshot from a Linux ELF core, as the kernel, gdb or qemu-user writes one. Touches only
 * the pages that it needs. Bytes that a segment leaves out were not saved; they are not zero. */
#include "source/core/core.h"

#include "base/sorted.h"
#include "os/thread.h"

enum { LARGEST_PAGE = 65536 };

static void add_thread(usp_core *core, usp_bytes note) {
    usp_core_status status;
    usp_saved_thread thread = {0};
    uint32_t flags = 0;
    if (!usp_core_read_status(note, core->arch, &status) ||
        !usp_core_read_registers(status.registers, core->arch, &thread.registers, &flags)) {
        usp_snapshot_warn(core->snapshot, "the note of a thread is cut short");
        return;
    }
    thread.view.id = status.thread_id;
    usp_saved_thread_set_flags(&thread, flags);
    if (core->snapshot->threads.count == 0) {
        core->first_signal = status.signal;
        core->first_registers = status.registers;
    }
    usp_snapshot_add_thread(core->snapshot, &thread);
}

static usp_bytes *place_for_note(usp_core *core, uint32_t type) {
    switch (type) {
    case USP_NT_AUXV:
        return &core->auxv;
    case USP_NT_FILE:
        return &core->files;
    case USP_NT_SIGINFO:
        return &core->signal;
    case USP_NT_PRPSINFO:
        return &core->process;
    default:
        return NULL;
    }
}

static void read_notes(usp_core *core, usp_bytes notes) {
    usp_cursor c = usp_cursor_over("the notes", notes);
    for (usp_elf_note note; usp_elf_next_note(&c, 4, &note);) {
        uint64_t mask = 0;
        if (note.type == USP_NT_ARM_PAC_MASK && usp_bytes_start_with(note.owner, "LINUX", 5) &&
            usp_core_read_pointer_auth_mask(note.contents, &mask))
            usp_address_space_set_pointer_auth_mask(core->snapshot->space, mask);
        if ((note.type == USP_NT_386_TLS || note.type == USP_NT_ARM_TLS) &&
            core->snapshot->threads.count == 1)
            core->first_tls = note.contents;
        if (!usp_bytes_start_with(note.owner, "CORE", 4))
            continue;
        usp_bytes *place = place_for_note(core, note.type);
        if (place && place->size == 0)
            *place = note.contents;
        if (note.type == USP_NT_PRSTATUS)
            add_thread(core, note.contents);
    }
    usp_error err;
    if (usp_cursor_check(&c, &err) != USP_OK)
        usp_snapshot_warn_of(core->snapshot, &err);
}

/* A core has only the process's name, which is given to the main thread. */
static void set_process(usp_core *core) {
    usp_snapshot *snapshot = core->snapshot;
    uint32_t pid = 0;
    usp_bytes name;
    if (!usp_core_read_process(core->process, core->arch, &pid, &name))
        return;
    snapshot->pid = pid;
    for (size_t i = 0; i < snapshot->threads.count; i++)
        if (snapshot->threads.items[i].view.id == pid)
            snapshot->threads.items[i].view.name = usp_snapshot_copy_text(snapshot, name);
}

/* The kernel writes whole pages, so a core that ends within a page was cut after it was written. */
static void check_size(usp_snapshot *snapshot, const usp_elf *elf) {
    uint64_t needed_size = 0;
    for (size_t i = 0; i < elf->segments.count; i++) {
        usp_elf_segment segment = usp_elf_segment_at(elf, i);
        if (segment.file_size && segment.file_size <= UINT64_MAX - segment.file_offset)
            needed_size = usp_max(needed_size, segment.file_offset + segment.file_size);
    }
    usp_snapshot_check_size(
        snapshot, "core", elf->bytes.size, needed_size,
        elf->bytes.size % USP_SMALLEST_PAGE == 0
            ? "it probably met 'ulimit -c', a limit of systemd-coredump or a full disk"
            : "a copy or a download was probably interrupted");
}

static usp_status read_threads(usp_core *core, const usp_elf *elf, usp_error *err) {
    uint64_t end_of_notes = 0;
    for (size_t i = 0; i < elf->segments.count; i++) {
        usp_elf_segment segment = usp_elf_segment_at(elf, i);
        if (segment.type != USP_PT_NOTE || segment.file_offset < end_of_notes)
            continue;
        read_notes(core, segment.bytes);
        end_of_notes = segment.file_offset + segment.bytes.size;
    }
    if (core->snapshot->is_out_of_memory)
        return usp_fail_memory(err);
    if (core->snapshot->threads.count == 0)
        return usp_fail(err, USP_E_MALFORMED,
                        "the core lists no threads; it is cut short, or not from Linux");
    set_process(core);
    return USP_OK;
}

static usp_status read_memory(usp_core *core, const usp_elf *elf, usp_error *err) {
    usp_snapshot *snapshot = core->snapshot;
    for (size_t i = 0; i < elf->segments.count; i++) {
        usp_elf_segment load = usp_elf_segment_at(elf, i);
        if (load.type != USP_PT_LOAD)
            continue;
        usp_snapshot_add_region(snapshot, load.address, usp_bytes_clip(load.bytes, 0, load.size));
        usp_core_segment segment = {load.address, load.size, load.flags & USP_PF_R,
                                    load.flags & USP_PF_X};
        if (!usp_vector_push(snapshot->allocator, &core->segments, segment))
            return usp_fail_memory(err);
    }
    usp_snapshot_index_regions(snapshot);
    return usp_vector_sort(snapshot->allocator, &core->segments) ? USP_OK : usp_fail_memory(err);
}

const usp_core_segment *usp_core_segment_at(const usp_core *core, uint64_t address) {
    size_t count = usp_vector_count_up_to(&core->segments, address);
    const usp_core_segment *segment = count ? &core->segments.items[count - 1] : NULL;
    return segment && address - segment->address < segment->size ? segment : NULL;
}

bool usp_core_headers_at(const usp_core *core, uint64_t address, usp_elf *elf) {
    usp_bytes page =
        usp_bytes_clip(usp_snapshot_bytes_at(core->snapshot, address), 0, LARGEST_PAGE);
    return usp_elf_init(elf, page, NULL) == USP_OK && elf->segments.count > 0;
}

usp_identity usp_core_identity_at(const usp_core *core, uint64_t address) {
    usp_identity identity = {0};
    usp_elf elf;
    if (usp_core_headers_at(core, address, &elf))
        usp_identity_set_build_id(&identity, usp_elf_build_id(&elf));
    return identity;
}

static void add_vdso(const usp_core *core) {
    uint64_t address = usp_core_auxv(core, USP_AT_SYSINFO_EHDR);
    const usp_core_segment *segment = address ? usp_core_segment_at(core, address) : NULL;
    if (!segment)
        return;
    usp_loaded_module loaded = {.address = address, .size = segment->size, .is_own_file = true};
    usp_bytes image = usp_snapshot_bytes_at(core->snapshot, address);
    loaded.module = usp_snapshot_open_vdso(core->snapshot, "[vdso]", image);
    if (loaded.module)
        usp_snapshot_add_image(core->snapshot, loaded);
}

static void add_modules(const usp_core *core) {
    usp_snapshot *snapshot = core->snapshot;
    const usp_core_segment *segments = core->segments.items;
    for (size_t i = 0; i < core->segments.count; i++)
        if (segments[i].is_executable)
            usp_snapshot_mark_code(snapshot, segments[i].address, segments[i].size);

    usp_core_add_mapped_files(core);
    if (snapshot->modules.count == 0)
        usp_core_add_loaded_files(core);
    add_vdso(core);
    usp_snapshot_set_executable(snapshot, usp_core_auxv(core, USP_AT_ENTRY));

    for (size_t i = 0; i < core->segments.count; i++)
        if (!segments[i].is_executable)
            usp_snapshot_mark_data(snapshot, segments[i].address, segments[i].size);
}

static usp_status load(usp_core *core, usp_bytes bytes, usp_error *err) {
    usp_elf elf;
    USP_TRY(usp_elf_init(&elf, bytes, err));
    if (elf.type != USP_ET_CORE)
        return usp_fail(err, USP_E_UNSUPPORTED,
                        "is a binary, not a core; to use it for a core, give it to --symbols");
    if (elf.segments.count == 0 && elf.damage)
        return usp_fail_at(err, USP_E_MALFORMED, "ELF", elf.damage_offset, elf.damage);
    USP_TRY(usp_snapshot_set_target(core->snapshot, USP_OS_LINUX, elf.cpu, err));
    core->arch = usp_arch_of(elf.cpu);
    if (elf.word_size != core->arch->word_size)
        return usp_fail(err, USP_E_UNSUPPORTED,
                        "has 32-bit pointers on a 64-bit CPU, or the reverse");
    check_size(core->snapshot, &elf);
    USP_TRY(read_threads(core, &elf, err));
    USP_TRY(read_memory(core, &elf, err));
    usp_core_set_crash(core);
    add_modules(core);
    usp_core_add_jit(core);
    core->snapshot->languages = usp_languages_create(core->snapshot->context, USP_FRAMES_MIXED);
    return core->snapshot->languages ? USP_OK : usp_fail_memory(err);
}

static usp_status load_core(usp_snapshot *snapshot, const usp_snapshot_input *input,
                            usp_error *err) {
    usp_core core = {.snapshot = snapshot, .input = input};
    /* A core does not say when it was written, but its file does. */
    if (snapshot->file && snapshot->file->stamp.modified_ns > 0)
        snapshot->facts.time = (uint64_t)snapshot->file->stamp.modified_ns / USP_NS_PER_SECOND;
    usp_status status = load(&core, input->bytes, err);
    usp_vector_deinit(snapshot->allocator, &core.segments);
    return status;
}

const usp_snapshot_loader usp_snapshot_elf_core = {usp_elf_recognise, load_core};
