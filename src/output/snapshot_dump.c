/* A snapshot of a running process as a minidump, from which the same stacks can be walked. */
#include "base/sorted.h"
#include "format/elf/core.h"
#include "format/minidump/writer.h"
#include "source/process/maps.h"
#include "source/snapshot.h"

#include <errno.h>

enum {
    RED_ZONE_SIZE = 128,
    PDB_RECORD_START_SIZE = 24, /* "RSDS", a GUID and an age */
    OS_TEXT_SIZE = 256,
};

/* Saved memory without holes. A thread's stack starts a piece of its own. */
typedef struct piece {
    uint64_t start, end;
    bool is_written;
} piece;

typedef struct dumper {
    const usp_snapshot *snapshot;
    FILE *out;
    int system_error; /* of the write that failed */
    usp_memory memory;
    USP_VECTOR(piece) pieces;
    usp_walker *walker;
    usp_frame frames[USP_MINIDUMP_MAX_FRAMES];
    usp_minidump_writer writer;
} dumper;

static bool write_at(void *context, uint64_t offset, usp_bytes bytes) {
    dumper *d = context;
    if (fseeko(d->out, (off_t)offset, SEEK_SET) == 0 &&
        fwrite(bytes.data, 1, bytes.size, d->out) == bytes.size)
        return true;
    d->system_error = errno;
    return false;
}

static bool add_piece(dumper *d, uint64_t start, uint64_t end, bool may_join) {
    size_t count = d->pieces.count;
    if (!may_join || count == 0 || d->pieces.items[count - 1].end != start)
        return usp_vector_push(d->snapshot->allocator, &d->pieces, (piece){start, end, false});
    d->pieces.items[count - 1].end = end;
    return true;
}

/* Several stacks may lie in one region, and one stack in several. Both lists are sorted. */
static bool cut_regions(dumper *d, const uint64_t *cuts, size_t cut_count) {
    size_t next = 0;
    for (size_t i = 0; i < d->snapshot->regions.count; i++) {
        uint64_t start = d->snapshot->regions.items[i].address;
        uint64_t end = start + d->snapshot->regions.items[i].bytes.size;
        while (start < end) {
            bool is_at_cut = false;
            for (; next < cut_count && cuts[next] <= start; next++)
                is_at_cut |= cuts[next] == start;
            uint64_t stop = next < cut_count ? usp_min(cuts[next], end) : end;
            if (!add_piece(d, start, stop, !is_at_cut))
                return false;
            start = stop;
        }
    }
    return true;
}

static bool find_pieces(dumper *d) {
    const usp_snapshot *snapshot = d->snapshot;
    USP_VECTOR(uint64_t) cuts = {0};
    bool has_memory = true;
    for (size_t i = 0; i < snapshot->threads.count && has_memory; i++) {
        const usp_saved_thread *thread = &snapshot->threads.items[i];
        has_memory =
            thread->absence || usp_vector_push(snapshot->allocator, &cuts,
                                               usp_saved_thread_sp(thread) - RED_ZONE_SIZE);
    }
    has_memory = has_memory && usp_vector_sort(snapshot->allocator, &cuts) &&
                 cut_regions(d, cuts.items, cuts.count);
    usp_vector_deinit(snapshot->allocator, &cuts);
    return has_memory;
}

/* NULL if nothing is saved there. */
static piece *piece_at(const dumper *d, uint64_t address) {
    size_t count = usp_vector_count_up_to(&d->pieces, address);
    piece *found = count ? &d->pieces.items[count - 1] : NULL;
    return found && address < found->end ? found : NULL;
}

/* The environment and the command line often hold secrets. They lie at the top of the first
 * thread's stack, above AT_RANDOM's bytes. */
static void leave_out_environment(dumper *d) {
    uint64_t top = usp_core_auxv_value(d->snapshot->details.linux_auxv,
                                       usp_arch_of(d->snapshot->system.cpu), USP_AT_RANDOM);
    piece *stack = piece_at(d, top);
    if (stack)
        stack->end = top;
}

static void begin(dumper *d) {
    const usp_snapshot *snapshot = d->snapshot;
    const usp_system *system = &snapshot->system;
    char os_text[OS_TEXT_SIZE];
    usp_format(os_text, sizeof os_text, "%s %s %s", system->os_name, system->os_version,
               usp_cpu_name(system->cpu));
    usp_minidump_process process = {
        .os = system->os,
        .cpu = system->cpu,
        .id = (uint32_t)snapshot->pid,
        .time = snapshot->facts.time,
        .cpu_count = system->cpu_count,
        .os_text = usp_bytes_of_string(os_text),
        .max_threads = (uint32_t)snapshot->threads.count,
        .max_modules = (uint32_t)snapshot->modules.count,
        .max_ranges = (uint32_t)d->pieces.count + 1, /* and the vDSO */
    };
    usp_minidump_begin(&d->writer, &process, write_at, d);
}

static void take_stack(dumper *d, uint64_t sp, usp_minidump_new_thread *entry) {
    piece *stack = piece_at(d, sp);
    if (!stack)
        return;
    entry->stack_address = stack->start;
    entry->stack_size = stack->end - stack->start;
    stack->is_written = true;
}

static usp_status add_thread(dumper *d, size_t index, usp_error *err) {
    const usp_saved_thread *thread = &d->snapshot->threads.items[index];
    usp_minidump_new_thread entry = {
        .id = (uint32_t)thread->view.id,
        .name = usp_bytes_of_string(thread->view.name ? thread->view.name : "")};
    if (!thread->absence) {
        usp_walk walk = {.size = sizeof walk,
                         .frame_stride = sizeof(usp_frame),
                         .frames = d->frames,
                         .frame_capacity = USP_COUNT_OF(d->frames)};
        USP_TRY(usp_snapshot_walk(d->snapshot, index, d->walker, &walk, err));
        entry.frames = d->frames;
        entry.frame_count = walk.frame_count;
        entry.reaches_root = walk.end == USP_END_ROOT;
        entry.state = (usp_minidump_cpu_state){&thread->registers, .flags = thread->flags};
        take_stack(d, usp_saved_thread_sp(thread), &entry);
    }
    usp_minidump_add_thread(&d->writer, &entry, &d->memory);
    return USP_OK;
}

static bool starts_a_file(usp_bytes maps, uint64_t address) {
    for (usp_process_mapping mapping; usp_maps_next(&maps, &mapping) && mapping.start <= address;)
        if (mapping.start == address)
            return mapping.origin.inode != 0 && mapping.file_offset == 0;
    return false;
}

/* A program may map some of a module's code once more, as V8 does. Listed as a whole image, that
 * would hide what lies around it; readers find it in the maps. */
static bool is_second_mapping(const usp_snapshot *snapshot, const usp_loaded_module *loaded) {
    size_t count = 0;
    for (size_t i = 0; i < snapshot->modules.count; i++)
        count += snapshot->modules.items[i].module == loaded->module;
    bool is_executable = loaded == snapshot->modules.items;
    return count > 1 && !is_executable &&
           !starts_a_file(snapshot->details.linux_maps, loaded->address);
}

/* Returns the record's size. */
static size_t make_pdb_record(const usp_identity *identity, const char *debug_name,
                              uint8_t record[PDB_RECORD_START_SIZE + USP_PATH_SIZE]) {
    static const uint8_t signature[] = {'R', 'S', 'D', 'S'};
    char *name = (char *)record + PDB_RECORD_START_SIZE;
    memcpy(record, signature, sizeof signature);
    memcpy(record + sizeof signature, identity->guid, USP_GUID_SIZE);
    usp_store_le(record + sizeof signature + USP_GUID_SIZE, 4, identity->age);
    usp_format(name, USP_PATH_SIZE, "%s", debug_name ? debug_name : "");
    return PDB_RECORD_START_SIZE + strlen(name) + 1;
}

/* A PDB's record serves for the PE files that Wine has loaded, and for the hash by which Breakpad
 * knows an ELF file that has no build ID. */
static void add_module(dumper *d, const usp_loaded_module *loaded) {
    const usp_binary *binary = usp_module_file(loaded->module, USP_ROLE_CODE);
    const usp_identity *identity =
        binary ? &binary->identity : &usp_module_spec_of(loaded->module)->identity;
    const char *path = usp_module_path(loaded->module);
    usp_minidump_new_module entry = {
        .address = loaded->address,
        .size = identity->image_size ? identity->image_size : loaded->size,
        .path = usp_bytes_of_string(path),
        .build_id = {identity->build_id, identity->build_id_size},
        .timestamp = identity->timestamp,
    };
    uint8_t record[PDB_RECORD_START_SIZE + USP_PATH_SIZE];
    if (binary && identity->has_guid && !identity->build_id_size) {
        const char *debug_name = identity->image_size ? binary->debug_name : usp_base_name(path);
        entry.codeview = (usp_bytes){record, make_pdb_record(identity, debug_name, record)};
    }
    usp_minidump_add_module(&d->writer, &entry);

    if (binary && strcmp(path, "[vdso]") == 0) {
        usp_bytes image = binary->file->bytes;
        usp_memory memory = {loaded->address, image.data, image.size, NULL, NULL};
        usp_minidump_add_memory(&d->writer, &memory, loaded->address, image.size);
    }
}

static void add_streams(dumper *d) {
    const usp_process_details *details = &d->snapshot->details;
    usp_minidump_add_stream(&d->writer, USP_MINIDUMP_LINUX_MAPS, details->linux_maps);
    usp_minidump_add_stream(&d->writer, USP_MINIDUMP_LINUX_AUXV, details->linux_auxv);
    static const uint8_t reserved[sizeof(uint32_t)] = {0};
    if (d->snapshot->languages)
        usp_minidump_add_stream(&d->writer, USP_MINIDUMP_RUNTIME_MEMORY,
                                (usp_bytes){reserved, sizeof reserved});
}

static usp_status write_dump(dumper *d, usp_error *err) {
    const usp_snapshot *snapshot = d->snapshot;
    USP_TRY(usp_walker_create(snapshot->context, NULL, &d->walker, err));
    if (!find_pieces(d))
        return usp_fail_memory(err);
    leave_out_environment(d);
    begin(d);
    for (size_t i = 0; i < snapshot->threads.count; i++)
        USP_TRY(add_thread(d, i, err));
    for (size_t i = 0; i < d->pieces.count; i++) {
        piece rest = d->pieces.items[i];
        if (!rest.is_written)
            usp_minidump_add_memory(&d->writer, &d->memory, rest.start, rest.end - rest.start);
    }
    for (size_t i = 0; i < snapshot->modules.count; i++)
        if (!is_second_mapping(snapshot, &snapshot->modules.items[i]))
            add_module(d, &snapshot->modules.items[i]);
    add_streams(d);
    if (usp_minidump_finish(&d->writer))
        return USP_OK;
    return d->system_error
               ? usp_fail_system(err, d->system_error, "cannot be written")
               : usp_fail(err, USP_E_LIMIT, "the stacks exceed the 4 GiB that a minidump can hold");
}

usp_status usp_snapshot_write_minidump(const usp_snapshot *snapshot, FILE *out, usp_error *err) {
    if (snapshot->file)
        return usp_fail(err, USP_E_ARG, "only a captured process can be written as a minidump");
    dumper *d = usp_alloc(snapshot->allocator, 1, sizeof *d);
    if (!d)
        return usp_fail_memory(err);
    d->snapshot = snapshot;
    d->out = out;
    d->memory = usp_snapshot_memory_with_constants(snapshot);
    usp_status status = write_dump(d, err);
    usp_walker_destroy(d->walker);
    usp_vector_deinit(snapshot->allocator, &d->pieces);
    usp_free(snapshot->allocator, d);
    return status;
}
