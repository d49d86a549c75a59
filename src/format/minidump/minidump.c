#include "format/minidump/minidump.h"

#include "base/text.h"
#include "base/utf16.h"
#include "format/minidump/layout.h"

enum {
    UNLOADED_MODULE_SIZE = 24,
    HANDLE_SIZE = 32,
    PAGES_SIZE = 48,
    CPU_VENDOR_SIZE = 12,
    ASSERTION_EXPRESSION_SIZE = 256,
};

static const uint32_t fixed_file_info_signature = 0xfeef04bd;

static const struct {
    usp_minidump_stream_type type;
    const char *name;
    size_t entry_size;
} streams[] = {
    {USP_MINIDUMP_THREADS, "the thread list", THREAD_SIZE},
    {USP_MINIDUMP_MODULES, "the module list", MODULE_SIZE},
    {USP_MINIDUMP_MEMORY, "the memory list", RANGE_SIZE},
    {USP_MINIDUMP_MEMORY_64, "the 64-bit memory list", RANGE_SIZE},
    {USP_MINIDUMP_UNLOADED_MODULES, "the list of unloaded modules", UNLOADED_MODULE_SIZE},
    {USP_MINIDUMP_THREAD_NAMES, "the list of thread names", THREAD_NAME_SIZE},
    {USP_MINIDUMP_HANDLES, "the list of handles", HANDLE_SIZE},
    {USP_MINIDUMP_MEMORY_MAP, "the memory map", PAGES_SIZE},
    {USP_MINIDUMP_WALKS, "the list of walks", USP_MINIDUMP_WALK_SIZE},
    {USP_MINIDUMP_EXCEPTION, "the exception stream", 0},
    {USP_MINIDUMP_SYSTEM, "the system information", 0},
    {USP_MINIDUMP_CRASHPAD, "Crashpad's annotations", 0},
    {USP_MINIDUMP_APPLE_CRASH_INFO, "Apple's crash info", 0},
    {0, "a stream", 0},
};

static size_t index_of_stream(usp_minidump_stream_type type) {
    size_t index = 0;
    while (streams[index].type && streams[index].type != type)
        index++;
    return index;
}

bool usp_minidump_recognise(usp_bytes bytes) {
    return usp_bytes_start_with(bytes, "MDMP", 4);
}

usp_status usp_minidump_init(usp_minidump *dump, usp_bytes bytes, usp_error *err) {
    usp_cursor c = usp_cursor_over("the minidump header", bytes);
    usp_cursor_skip(&c, 8); /* signature, version */
    uint64_t count = usp_cursor_u32(&c);
    uint32_t offset = usp_cursor_u32(&c);
    usp_cursor_skip(&c, 4); /* checksum */
    uint64_t size = count * DIRECTORY_ENTRY_SIZE;
    *dump = (usp_minidump){bytes, usp_bytes_clip(bytes, offset, size), offset + size,
                           usp_cursor_u32(&c)};
    return usp_cursor_check(&c, err);
}

static usp_bytes bytes_at(const usp_minidump *dump, uint64_t offset, uint64_t size) {
    return usp_bytes_clip(dump->bytes, offset, offset ? size : 0);
}

usp_bytes usp_minidump_read_location(const usp_minidump *dump, usp_cursor *c) {
    uint32_t size = usp_cursor_u32(c);
    return bytes_at(dump, usp_cursor_u32(c), size);
}

static usp_bytes string_at(const usp_minidump *dump, uint64_t offset) {
    usp_cursor c = usp_cursor_over("a string", bytes_at(dump, offset, UINT64_MAX));
    return usp_cursor_bytes(&c, usp_cursor_u32(&c));
}

bool usp_minidump_stream(const usp_minidump *dump, usp_minidump_stream_type type,
                         usp_cursor *stream) {
    *stream = usp_cursor_over(streams[index_of_stream(type)].name, (usp_bytes){0});
    usp_cursor c = usp_cursor_over("the stream directory", dump->directory);
    while (usp_cursor_remaining(&c) >= DIRECTORY_ENTRY_SIZE) {
        uint32_t found = usp_cursor_u32(&c);
        usp_bytes bytes = usp_minidump_read_location(dump, &c);
        if (found == (uint32_t)type) {
            *stream = usp_cursor_over(stream->name, bytes);
            return true;
        }
    }
    return false;
}

static void read_list_header(usp_minidump_list *list) {
    usp_cursor *c = &list->entries;
    if (list->type == USP_MINIDUMP_MEMORY_64) {
        list->count_left = usp_cursor_u64(c);
        list->next_offset = usp_cursor_u64(c);
    } else if (list->type == USP_MINIDUMP_UNLOADED_MODULES || list->type == USP_MINIDUMP_HANDLES ||
               list->type == USP_MINIDUMP_MEMORY_MAP) {
        uint32_t header_size = usp_cursor_u32(c);
        list->entry_size = usp_max(list->entry_size, usp_cursor_u32(c));
        list->count_left = usp_cursor_uint(c, list->type == USP_MINIDUMP_MEMORY_MAP ? 8 : 4);
        usp_cursor_seek(c, header_size);
    } else {
        list->count_left = usp_cursor_u32(c);
        /* Some writers align the entries to 8 bytes. */
        if (usp_cursor_remaining(c) == list->count_left * list->entry_size + 4)
            usp_cursor_skip(c, 4);
    }
}

usp_minidump_list usp_minidump_list_of(const usp_minidump *dump, usp_minidump_stream_type type) {
    usp_minidump_list list = {
        .dump = dump, .type = type, .entry_size = streams[index_of_stream(type)].entry_size};
    if (usp_minidump_stream(dump, type, &list.entries))
        read_list_header(&list);
    return list;
}

static bool next_entry(usp_minidump_list *list, usp_cursor *entry) {
    if (list->count_left == 0)
        return false;
    list->count_left--;
    *entry = usp_cursor_split(&list->entries, list->entry_size);
    return !entry->failure;
}

static usp_minidump_range range_at(const usp_minidump *dump, uint64_t address, uint64_t offset,
                                   uint64_t size) {
    uint64_t end = offset ? offset + usp_min(size, UINT64_MAX - offset) : 0;
    return (usp_minidump_range){address, bytes_at(dump, offset, size), end};
}

static usp_minidump_range read_range(const usp_minidump *dump, usp_cursor *c) {
    uint64_t address = usp_cursor_u64(c);
    uint32_t size = usp_cursor_u32(c);
    return range_at(dump, address, usp_cursor_u32(c), size);
}

bool usp_minidump_next_thread(usp_minidump_list *list, usp_minidump_thread *thread) {
    usp_cursor c;
    if (!next_entry(list, &c))
        return false;
    thread->id = usp_cursor_u32(&c);
    usp_cursor_skip(&c, 12); /* suspend count, priority class, priority */
    thread->environment_block = usp_cursor_u64(&c);
    thread->stack = read_range(list->dump, &c);
    thread->context = usp_minidump_read_location(list->dump, &c);
    return true;
}

bool usp_minidump_next_thread_name(usp_minidump_list *list, uint32_t *id, usp_bytes *name) {
    usp_cursor c;
    if (!next_entry(list, &c))
        return false;
    *id = usp_cursor_u32(&c);
    *name = string_at(list->dump, usp_cursor_u64(&c));
    return true;
}

bool usp_minidump_next_walk(usp_minidump_list *list, usp_minidump_walk *walk) {
    usp_cursor c;
    if (!next_entry(list, &c))
        return false;
    walk->thread_id = usp_cursor_u32(&c);
    walk->reaches_root = usp_cursor_u32(&c) == 1;
    usp_cursor location = c;
    walk->frames = usp_minidump_read_location(list->dump, &c);
    /* The last frame of a file that is cut short is not the root. */
    walk->reaches_root &= walk->frames.size == usp_cursor_u32(&location);
    return true;
}

bool usp_minidump_next_range(usp_minidump_list *list, usp_minidump_range *range) {
    usp_cursor c;
    if (!next_entry(list, &c))
        return false;
    if (list->type == USP_MINIDUMP_MEMORY) {
        *range = read_range(list->dump, &c);
        return true;
    }
    uint64_t address = usp_cursor_u64(&c);
    uint64_t size = usp_cursor_u64(&c);
    *range = range_at(list->dump, address, list->next_offset, size);
    list->next_offset += usp_min(size, UINT64_MAX - list->next_offset);
    return true;
}

static uint64_t end_of_ranges(const usp_minidump *dump, usp_minidump_stream_type type) {
    uint64_t end = 0;
    usp_minidump_list list = usp_minidump_list_of(dump, type);
    for (usp_minidump_range range; usp_minidump_next_range(&list, &range);)
        end = usp_max(end, range.file_end);
    return end;
}

static uint64_t read_end_of_location(usp_cursor *c) {
    uint64_t size = usp_cursor_u32(c);
    uint32_t offset = usp_cursor_u32(c);
    return offset && size ? offset + size : 0;
}

uint64_t usp_minidump_needed_size(const usp_minidump *dump) {
    enum { THREAD_STACK_OFFSET = 32, EXCEPTION_CONTEXT_OFFSET = 160 };
    uint64_t end = usp_max(end_of_ranges(dump, USP_MINIDUMP_MEMORY),
                           end_of_ranges(dump, USP_MINIDUMP_MEMORY_64));
    usp_cursor c;
    usp_minidump_list threads = usp_minidump_list_of(dump, USP_MINIDUMP_THREADS);
    while (next_entry(&threads, &c)) {
        usp_cursor_skip(&c, THREAD_STACK_OFFSET);
        end = usp_max(end, read_end_of_location(&c));
        end = usp_max(end, read_end_of_location(&c)); /* of its context */
    }
    usp_minidump_stream(dump, USP_MINIDUMP_EXCEPTION, &c);
    usp_cursor_skip(&c, EXCEPTION_CONTEXT_OFFSET);
    end = usp_max(end, read_end_of_location(&c));

    c = usp_cursor_over("the stream directory", dump->directory);
    while (usp_cursor_remaining(&c) >= DIRECTORY_ENTRY_SIZE) {
        bool is_used = usp_cursor_u32(&c) != 0;
        uint64_t stream_end = read_end_of_location(&c);
        end = is_used ? usp_max(end, stream_end) : end;
    }
    return usp_max(end, dump->directory_end);
}

bool usp_minidump_next_module(usp_minidump_list *list, usp_minidump_module *module) {
    usp_cursor c;
    if (!next_entry(list, &c))
        return false;
    *module = (usp_minidump_module){.address = usp_cursor_u64(&c)};
    module->size = usp_cursor_u32(&c);
    usp_cursor_skip(&c, 4); /* checksum */
    module->timestamp = usp_cursor_u32(&c);
    module->path = string_at(list->dump, usp_cursor_u32(&c));
    if (list->type == USP_MINIDUMP_UNLOADED_MODULES)
        return true;

    usp_cursor version = usp_cursor_split(&c, FIXED_FILE_INFO_SIZE);
    module->has_version = usp_cursor_u32(&version) == fixed_file_info_signature;
    usp_cursor_skip(&version, 4); /* the record's own version */
    for (size_t i = 0; i < 2; i++)
        module->file_version[i] = usp_cursor_u32(&version);
    for (size_t i = 0; i < 2; i++)
        module->product_version[i] = usp_cursor_u32(&version);
    module->codeview = usp_minidump_read_location(list->dump, &c);
    return true;
}

bool usp_minidump_next_handle(usp_minidump_list *list, usp_minidump_handle *handle) {
    usp_cursor c;
    if (!next_entry(list, &c))
        return false;
    handle->value = usp_cursor_u64(&c);
    handle->type_name = string_at(list->dump, usp_cursor_u32(&c));
    handle->object_name = string_at(list->dump, usp_cursor_u32(&c));
    return true;
}

bool usp_minidump_next_pages(usp_minidump_list *list, usp_minidump_pages *pages) {
    usp_cursor c;
    if (!next_entry(list, &c))
        return false;
    pages->address = usp_cursor_u64(&c);
    usp_cursor_skip(&c, 16); /* the base and the protection of the whole allocation */
    pages->size = usp_cursor_u64(&c);
    usp_cursor_skip(&c, 4); /* state */
    pages->protection = usp_cursor_u32(&c);
    return true;
}

static usp_cpu cpu_of(uint16_t architecture) {
    switch (architecture) {
    case ARCHITECTURE_X86:
    case ARCHITECTURE_X86_ON_WIN64:
        return USP_CPU_X86;
    case ARCHITECTURE_ARM:
        return USP_CPU_ARM;
    case ARCHITECTURE_AMD64:
        return USP_CPU_X86_64;
    case ARCHITECTURE_ARM64:
    case ARCHITECTURE_BREAKPAD_ARM64:
        return USP_CPU_AARCH64;
    default:
        return USP_CPU_UNKNOWN;
    }
}

static void set_platform(usp_minidump_system *system, uint32_t platform) {
    system->is_ios = platform == PLATFORM_IOS;
    if (platform == PLATFORM_WINDOWS || platform == PLATFORM_WINDOWS_NT)
        system->os = USP_OS_WINDOWS;
    else if (platform == PLATFORM_MACOS || platform == PLATFORM_IOS)
        system->os = USP_OS_MACOS;
    else if (platform == PLATFORM_LINUX)
        system->os = USP_OS_LINUX;
    else if (platform == PLATFORM_ANDROID)
        system->os = USP_OS_ANDROID;
}

usp_status usp_minidump_read_system(const usp_minidump *dump, usp_minidump_system *system,
                                    usp_error *err) {
    usp_cursor c;
    *system = (usp_minidump_system){0};
    if (!usp_minidump_stream(dump, USP_MINIDUMP_SYSTEM, &c))
        return usp_fail(err, USP_E_MISSING, "the minidump has no system information");
    system->cpu = cpu_of(usp_cursor_u16(&c));
    system->cpu_level = usp_cursor_u16(&c);
    system->cpu_revision = usp_cursor_u16(&c);
    system->cpu_count = usp_cursor_u8(&c);
    usp_cursor_skip(&c, 1); /* product type */
    for (size_t i = 0; i < USP_COUNT_OF(system->version); i++)
        system->version[i] = usp_cursor_u32(&c);
    set_platform(system, usp_cursor_u32(&c));
    system->service_pack = string_at(dump, usp_cursor_u32(&c));
    usp_cursor_skip(&c, 4); /* suite mask */
    if (system->cpu == USP_CPU_X86)
        system->cpu_vendor = usp_cursor_bytes(&c, CPU_VENDOR_SIZE);
    return usp_cursor_check(&c, err);
}

usp_status usp_minidump_read_exception(const usp_minidump *dump, usp_minidump_exception *exception,
                                       usp_error *err) {
    usp_cursor c;
    if (!usp_minidump_stream(dump, USP_MINIDUMP_EXCEPTION, &c))
        return usp_fail(err, USP_E_MISSING, "the minidump has no exception");
    exception->thread_id = usp_cursor_u32(&c);
    usp_cursor_skip(&c, 4);
    exception->code = usp_cursor_u32(&c);
    exception->flags = usp_cursor_u32(&c);
    usp_cursor_skip(&c, 8); /* the address of a nested record */
    exception->address = usp_cursor_u64(&c);
    exception->parameter_count = usp_cursor_u32(&c);
    usp_cursor_skip(&c, 4);
    for (size_t i = 0; i < USP_MINIDUMP_MAX_PARAMETERS; i++)
        exception->parameters[i] = usp_cursor_u64(&c);
    exception->context = usp_minidump_read_location(dump, &c);
    return usp_cursor_check(&c, err);
}

/* Reads one of the 32-bit fields that follow a word with a validity bit for each. */
static bool read_optional_field(usp_cursor *c, unsigned index, uint32_t *value) {
    uint32_t validity = usp_cursor_u32(c);
    usp_cursor_skip(c, index * sizeof *value);
    *value = usp_cursor_u32(c);
    return !c->failure && (validity >> index & 1);
}

static bool find_id_in_status(usp_bytes status, uint32_t *id) {
    for (usp_bytes line; usp_take_line(&status, &line);) {
        uint64_t value = 0;
        if (usp_bytes_start_with(usp_take_word(&line), "Pid:", 4) &&
            usp_parse_decimal(usp_take_word(&line), &value)) {
            *id = (uint32_t)value;
            return true;
        }
    }
    return false;
}

bool usp_minidump_process_id(const usp_minidump *dump, uint32_t *id) {
    usp_cursor c;
    usp_minidump_stream(dump, USP_MINIDUMP_MISCELLANY, &c);
    usp_cursor_skip(&c, 4); /* size */
    return read_optional_field(&c, 0, id) ||
           (usp_minidump_stream(dump, USP_MINIDUMP_LINUX_STATUS, &c) &&
            find_id_in_status(usp_cursor_bytes(&c, c.size), id));
}

bool usp_minidump_writing_thread(const usp_minidump *dump, uint32_t *id) {
    usp_cursor c;
    return usp_minidump_stream(dump, USP_MINIDUMP_BREAKPAD_THREADS, &c) &&
           read_optional_field(&c, 0, id);
}

bool usp_minidump_requesting_thread(const usp_minidump *dump, uint32_t *id) {
    usp_cursor c;
    return usp_minidump_stream(dump, USP_MINIDUMP_BREAKPAD_THREADS, &c) &&
           read_optional_field(&c, 1, id);
}

bool usp_minidump_uptime(const usp_minidump *dump, uint64_t *seconds) {
    usp_cursor c;
    usp_minidump_stream(dump, USP_MINIDUMP_MISCELLANY, &c);
    usp_cursor_skip(&c, 4); /* size */
    uint32_t started = 0;
    bool is_known = read_optional_field(&c, 1, &started);
    *seconds = dump->time - usp_min(dump->time, started);
    return is_known;
}

bool usp_minidump_boot_arguments(const usp_minidump *dump, usp_bytes *string) {
    usp_cursor c;
    usp_minidump_stream(dump, USP_MINIDUMP_BOOT_ARGUMENTS, &c);
    usp_cursor_skip(&c, 4); /* the stream's type */
    uint64_t offset = usp_cursor_u64(&c);
    *string = string_at(dump, offset);
    return offset != 0;
}

bool usp_minidump_assertion(const usp_minidump *dump, usp_bytes *expression) {
    usp_cursor c;
    usp_minidump_stream(dump, USP_MINIDUMP_BREAKPAD_ASSERTION, &c);
    *expression = usp_cursor_bytes(&c, ASSERTION_EXPRESSION_SIZE);
    return !c.failure;
}

void usp_minidump_decode_string(usp_bytes string, char *text, size_t size) {
    usp_cursor c = usp_cursor_over("a string", string);
    usp_utf16_decode(&c, text, size);
}
