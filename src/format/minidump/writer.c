/* The file starts with the header, the directory and the lists, for which room is kept. What their
 * entries point at follows, in the order in which it was added. */
#include "format/minidump/writer.h"

#include "format/minidump/layout.h"

enum {
    FORMAT_VERSION = 0xa793,
    CRASHPAD_INFO_VERSION = 1,
    CODEVIEW_ELF = 0x4270454c, /* "LEpB" */
    HAS_PROCESS_ID = 1,
    WORKSTATION = 1,

    HEADER_SIZE = 32,
    COUNT_SIZE = 4,
    ANNOTATION_SIZE = 8,
    SYSTEM_SIZE = 56,
    MISCELLANY_SIZE = 24,
    EXCEPTION_SIZE = 168,
    GUID_SIZE = 16,

    STREAMS_ADDED_LAST = 6, /* by usp_minidump_finish */
};

/* A record that is being put together. It starts as zeros. */
typedef struct record {
    uint8_t bytes[EXCEPTION_SIZE];
    size_t size;
} record;

static void put(record *r, size_t size, uint64_t value) {
    usp_store_le(r->bytes + r->size, size, value);
    r->size += size;
}

static void skip(record *r, size_t size) {
    r->size += size;
}

static void put_location(record *r, usp_minidump_location location) {
    put(r, 4, location.size);
    put(r, 4, location.offset);
}

static usp_bytes bytes_of(const record *r) {
    return (usp_bytes){r->bytes, r->size};
}

static void list_stream(usp_minidump_writer *writer, uint32_t type,
                        usp_minidump_location location) {
    writer->streams[writer->stream_count].type = type;
    writer->streams[writer->stream_count++].location = location;
}

/* Readers refuse a dump that has two streams of one type. */
static bool can_add_stream(const usp_minidump_writer *writer, uint32_t type) {
    for (size_t i = 0; i < writer->stream_count; i++)
        if (writer->streams[i].type == type)
            return false;
    return writer->stream_count < USP_MINIDUMP_MAX_STREAMS - STREAMS_ADDED_LAST;
}

void usp_minidump_add_stream(usp_minidump_writer *writer, uint32_t type, usp_bytes bytes) {
    size_t last = writer->stream_count - 1;
    usp_minidump_location *open = writer->stream_count && writer->streams[last].type == type
                                      ? &writer->streams[last].location
                                      : NULL;
    if (open && open->offset + open->size == writer->out.size) {
        usp_minidump_output_append(&writer->out, bytes);
        open->size = writer->out.size - open->offset;
    } else if (bytes.size && can_add_stream(writer, type)) {
        list_stream(writer, type, usp_minidump_output_add(&writer->out, bytes));
    }
}

static usp_minidump_table reserve_table(usp_minidump_writer *writer, uint32_t entry_size,
                                        uint64_t capacity) {
    uint32_t offset = usp_minidump_output_reserve(&writer->out, COUNT_SIZE + entry_size * capacity);
    return (usp_minidump_table){offset, entry_size, 0, (uint32_t)capacity};
}

static bool is_full(const usp_minidump_table *table) {
    return table->count == table->capacity;
}

static uint32_t size_of_table(const usp_minidump_table *table) {
    return COUNT_SIZE + table->count * table->entry_size;
}

static void add_entry(usp_minidump_writer *writer, usp_minidump_table *table, const record *entry) {
    usp_minidump_output_fill(&writer->out, table->offset + size_of_table(table),
                             (usp_bytes){entry->bytes, table->entry_size});
    table->count++;
}

static usp_minidump_location finish_table(usp_minidump_writer *writer,
                                          const usp_minidump_table *table) {
    record count = {0};
    put(&count, COUNT_SIZE, table->count);
    usp_minidump_output_fill(&writer->out, table->offset, bytes_of(&count));
    return (usp_minidump_location){size_of_table(table), table->offset};
}

static uint16_t architecture_of(usp_cpu cpu) {
    switch (cpu) {
    case USP_CPU_X86:
        return ARCHITECTURE_X86;
    case USP_CPU_ARM:
        return ARCHITECTURE_ARM;
    case USP_CPU_X86_64:
        return ARCHITECTURE_AMD64;
    case USP_CPU_AARCH64:
        return ARCHITECTURE_ARM64;
    default:
        return ARCHITECTURE_UNKNOWN;
    }
}

static uint32_t platform_of(usp_os os) {
    switch (os) {
    case USP_OS_WINDOWS:
        return PLATFORM_WINDOWS_NT;
    case USP_OS_MACOS:
        return PLATFORM_MACOS;
    case USP_OS_LINUX:
        return PLATFORM_LINUX;
    case USP_OS_ANDROID:
        return PLATFORM_ANDROID;
    default:
        return PLATFORM_UNIX;
    }
}

static void add_system(usp_minidump_writer *writer, const usp_minidump_process *process) {
    record r = {0};
    put(&r, 2, architecture_of(process->cpu));
    skip(&r, 4); /* the CPU's level and revision */
    put(&r, 1, usp_min(process->cpu_count, UINT8_MAX));
    put(&r, 1, process->os == USP_OS_WINDOWS ? WORKSTATION : 0);
    for (size_t i = 0; i < USP_COUNT_OF(process->os_version); i++)
        put(&r, 4, process->os_version[i]);
    put(&r, 4, platform_of(process->os));
    put(&r, 4, usp_minidump_output_add_utf16(&writer->out, process->os_text));
    usp_minidump_add_stream(writer, USP_MINIDUMP_SYSTEM, (usp_bytes){r.bytes, SYSTEM_SIZE});
}

static void add_miscellany(usp_minidump_writer *writer, uint32_t process_id) {
    record r = {0};
    put(&r, 4, MISCELLANY_SIZE);
    put(&r, 4, process_id ? HAS_PROCESS_ID : 0);
    put(&r, 4, process_id);
    usp_minidump_add_stream(writer, USP_MINIDUMP_MISCELLANY, (usp_bytes){r.bytes, MISCELLANY_SIZE});
}

void usp_minidump_begin(usp_minidump_writer *writer, const usp_minidump_process *process,
                        usp_minidump_write_fn *write, void *context) {
    memset(writer, 0, sizeof *writer);
    writer->out.write = write;
    writer->out.context = context;
    writer->time = (uint32_t)process->time;
    usp_minidump_output_reserve(&writer->out,
                                HEADER_SIZE + USP_MINIDUMP_MAX_STREAMS * DIRECTORY_ENTRY_SIZE);
    writer->threads = reserve_table(writer, THREAD_SIZE, process->max_threads);
    writer->thread_names = reserve_table(writer, THREAD_NAME_SIZE, process->max_threads);
    writer->walks = reserve_table(writer, USP_MINIDUMP_WALK_SIZE, process->max_threads);
    writer->modules = reserve_table(writer, MODULE_SIZE, process->max_modules);
    writer->ranges =
        reserve_table(writer, RANGE_SIZE, (uint64_t)process->max_threads + process->max_ranges);
    writer->annotations = reserve_table(writer, ANNOTATION_SIZE, process->max_annotations);
    add_system(writer, process);
    add_miscellany(writer, process->id);
}

static usp_minidump_location add_context(usp_minidump_writer *writer,
                                         const usp_minidump_cpu_state *state) {
    usp_bytes context = state->context;
    if (state->registers) {
        context.data = writer->context;
        context.size = usp_minidump_write_context(state->registers, state->flags, writer->context);
    }
    return usp_minidump_output_add(&writer->out, context);
}

/* Saves and lists a range, and returns where its bytes are. */
static usp_minidump_location add_range(usp_minidump_writer *writer, const usp_memory *memory,
                                       uint64_t *address, uint64_t size) {
    usp_minidump_location saved =
        usp_minidump_output_add_memory(&writer->out, memory, address, size);
    record r = {0};
    put(&r, 8, *address);
    put_location(&r, saved);
    if (saved.size)
        add_entry(writer, &writer->ranges, &r);
    return saved;
}

void usp_minidump_add_memory(usp_minidump_writer *writer, const usp_memory *memory,
                             uint64_t address, uint64_t size) {
    uint32_t stacks_to_come = writer->threads.capacity - writer->threads.count;
    if (writer->ranges.capacity - writer->ranges.count > stacks_to_come)
        add_range(writer, memory, &address, size);
}

static void add_thread_name(usp_minidump_writer *writer, const usp_minidump_new_thread *thread) {
    record r = {0};
    put(&r, 4, thread->id);
    put(&r, 8, usp_minidump_output_add_utf16(&writer->out, thread->name));
    add_entry(writer, &writer->thread_names, &r);
}

static void add_walk(usp_minidump_writer *writer, const usp_minidump_new_thread *thread) {
    uint32_t offset = usp_minidump_output_align(&writer->out);
    uint64_t limit = usp_min(thread->frame_count, USP_MINIDUMP_MAX_FRAMES);
    size_t count = 0;
    for (; count < limit && thread->frames[count].method != USP_METHOD_SCAN; count++) {
        record frame = {0};
        put(&frame, 8, thread->frames[count].pc);
        put(&frame, 8, thread->frames[count].sp);
        put(&frame, 2, thread->frames[count].method);
        put(&frame, 2, thread->frames[count].flags);
        usp_minidump_output_append(&writer->out, bytes_of(&frame));
    }
    record r = {0};
    put(&r, 4, thread->id);
    put(&r, 4, thread->reaches_root && count == thread->frame_count);
    put_location(&r, (usp_minidump_location){writer->out.size - offset, offset});
    add_entry(writer, &writer->walks, &r);
}

void usp_minidump_add_thread(usp_minidump_writer *writer, const usp_minidump_new_thread *thread,
                             const usp_memory *memory) {
    if (is_full(&writer->threads))
        return;
    uint64_t stack_address = thread->stack_address;
    usp_minidump_location stack = add_range(writer, memory, &stack_address, thread->stack_size);
    record r = {0};
    put(&r, 4, thread->id);
    skip(&r, 12); /* suspend count, priority class, priority */
    put(&r, 8, thread->environment_block);
    put(&r, 8, stack_address);
    put_location(&r, stack);
    put_location(&r, add_context(writer, &thread->state));
    add_entry(writer, &writer->threads, &r);
    if (thread->name.size)
        add_thread_name(writer, thread);
    if (thread->frame_count)
        add_walk(writer, thread);
}

static usp_minidump_location add_codeview(usp_minidump_output *out,
                                          const usp_minidump_new_module *module) {
    if (module->build_id.size == 0)
        return usp_minidump_output_add(out, module->codeview);
    record signature = {0};
    put(&signature, 4, CODEVIEW_ELF);
    uint32_t offset = usp_minidump_output_add(out, bytes_of(&signature)).offset;
    usp_minidump_output_append(out, module->build_id);
    return (usp_minidump_location){out->size - offset, offset};
}

void usp_minidump_add_module(usp_minidump_writer *writer, const usp_minidump_new_module *module) {
    if (is_full(&writer->modules))
        return;
    record r = {0};
    put(&r, 8, module->address);
    put(&r, 4, usp_min(module->size, UINT32_MAX));
    put(&r, 4, module->checksum);
    put(&r, 4, module->timestamp);
    put(&r, 4, usp_minidump_output_add_utf16(&writer->out, module->path));
    if (module->version_info.size == FIXED_FILE_INFO_SIZE)
        memcpy(r.bytes + r.size, module->version_info.data, FIXED_FILE_INFO_SIZE);
    skip(&r, FIXED_FILE_INFO_SIZE);
    put_location(&r, add_codeview(&writer->out, module));
    add_entry(writer, &writer->modules, &r);
}

void usp_minidump_add_exception(usp_minidump_writer *writer,
                                const usp_minidump_exception *exception,
                                const usp_minidump_cpu_state *state) {
    uint64_t count = usp_min(exception->parameter_count, USP_MINIDUMP_MAX_PARAMETERS);
    record r = {0};
    put(&r, 8, exception->thread_id);
    put(&r, 4, exception->code);
    put(&r, 4, exception->flags);
    skip(&r, 8); /* the address of a nested record */
    put(&r, 8, exception->address);
    put(&r, 8, count);
    for (size_t i = 0; i < USP_MINIDUMP_MAX_PARAMETERS; i++)
        put(&r, 8, i < count ? exception->parameters[i] : 0);
    put_location(&r, add_context(writer, state));
    usp_minidump_add_stream(writer, USP_MINIDUMP_EXCEPTION, bytes_of(&r));
}

void usp_minidump_add_annotation(usp_minidump_writer *writer, usp_bytes key, usp_bytes value) {
    if (is_full(&writer->annotations))
        return;
    record r = {0};
    put(&r, 4, usp_minidump_output_add_utf8(&writer->out, key));
    put(&r, 4, usp_minidump_output_add_utf8(&writer->out, value));
    add_entry(writer, &writer->annotations, &r);
}

static usp_minidump_location add_crashpad_info(usp_minidump_writer *writer) {
    record r = {0};
    put(&r, 4, CRASHPAD_INFO_VERSION);
    skip(&r, GUID_SIZE); /* the report's id */
    skip(&r, GUID_SIZE); /* the client's id */
    put_location(&r, finish_table(writer, &writer->annotations));
    put_location(&r, (usp_minidump_location){0}); /* the modules' own annotations */
    return usp_minidump_output_add(&writer->out, bytes_of(&r));
}

static void write_directory(usp_minidump_writer *writer) {
    for (size_t i = 0; i < writer->stream_count; i++) {
        record entry = {0};
        put(&entry, 4, writer->streams[i].type);
        put_location(&entry, writer->streams[i].location);
        usp_minidump_output_fill(&writer->out, HEADER_SIZE + i * DIRECTORY_ENTRY_SIZE,
                                 bytes_of(&entry));
    }
}

static void write_header(usp_minidump_writer *writer) {
    record r = {"MDMP", 4};
    put(&r, 4, FORMAT_VERSION);
    put(&r, 4, writer->stream_count);
    put(&r, 4, HEADER_SIZE); /* where the directory is */
    skip(&r, 4);             /* checksum */
    put(&r, 4, writer->time);
    usp_minidump_output_fill(&writer->out, 0, (usp_bytes){r.bytes, HEADER_SIZE});
}

bool usp_minidump_finish(usp_minidump_writer *writer) {
    list_stream(writer, USP_MINIDUMP_THREADS, finish_table(writer, &writer->threads));
    list_stream(writer, USP_MINIDUMP_THREAD_NAMES, finish_table(writer, &writer->thread_names));
    list_stream(writer, USP_MINIDUMP_WALKS, finish_table(writer, &writer->walks));
    list_stream(writer, USP_MINIDUMP_MODULES, finish_table(writer, &writer->modules));
    list_stream(writer, USP_MINIDUMP_MEMORY, finish_table(writer, &writer->ranges));
    list_stream(writer, USP_MINIDUMP_CRASHPAD, add_crashpad_info(writer));
    usp_minidump_output_flush(&writer->out);
    write_directory(writer);
    write_header(writer);
    return !writer->out.has_failed;
}
