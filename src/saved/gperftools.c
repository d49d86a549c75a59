/* Reads the profiles that gperftools writes itself: CPU profiles, which are binary, and heap
 * profiles, which are text. Both have stacks of addresses, and end with the process's maps.
 * Specification: docs/cpuprofile-fileformat.html and docs/heapprofile.html in gperftools. */
#include "base/cursor.h"
#include "base/range_index.h"
#include "os/thread.h"
#include "saved/reader.h"
#include "source/process/maps.h"
#include "stack/namer.h"

enum { HEADER_WORDS = 3, MAX_PERIOD_US = 1 << 30, HEAP_COLUMNS = 4 };

static const char heap_magic[] = "heap profile:";

typedef struct reader {
    usp_profile_builder *builder;
    usp_range_index ranges;         /* of the mappings of code; each value is a module */
    usp_map frames;                 /* each plus 1, by address */
    USP_VECTOR(uint64_t) addresses; /* of one stack, innermost first */
    uint32_t thread;                /* the frame at which all stacks start */
} reader;

static usp_status add_mapping(reader *r, const usp_process_mapping *mapping, usp_error *err) {
    usp_profile *profile = r->builder->profile;
    char path[USP_PATH_SIZE];
    usp_mapping_path(mapping->path, path);
    usp_profile_module module = {.path = path[0] == '/' ? path : NULL,
                                 .is_program = profile->modules.count == 0,
                                 .awaits_names = path[0] == '/',
                                 .fixed_address = mapping->start - mapping->file_offset,
                                 .code_start = mapping->file_offset,
                                 .code_end = mapping->file_offset + mapping->size,
                                 .code_file_offset = mapping->file_offset};
    if (!usp_profile_add_text(profile, path[0] ? usp_base_name(path) : "[anon]", &module.name) ||
        (module.path && !usp_profile_keep_words(profile, &module.path)) ||
        !usp_range_index_add(&r->ranges, r->builder->allocator, mapping->start,
                             mapping->start + mapping->size, (uint32_t)profile->modules.count))
        return usp_fail_memory(err);
    return usp_builder_add_module(r->builder, module, err);
}

static usp_status read_maps(reader *r, usp_bytes text, usp_error *err) {
    usp_profile *profile = r->builder->profile;
    for (usp_process_mapping mapping; usp_maps_next(&text, &mapping);)
        if (mapping.is_executable)
            USP_TRY(add_mapping(r, &mapping, err));
    if (profile->modules.count == 0)
        return usp_fail(err, USP_E_MALFORMED,
                        "the gperftools profile is cut short before its list of binaries");
    if (!usp_range_index_sort(&r->ranges, r->builder->allocator))
        return usp_fail_memory(err);
    profile->quality.has_unmarked_stacks = true;
    usp_profile_thread thread = {.process_name = profile->modules.items[0].name};
    return usp_builder_add_thread(r->builder, thread, NULL, 0, &r->thread, err);
}

static usp_status add_frame(reader *r, uint64_t address, uint32_t *number, usp_error *err) {
    usp_profile *profile = r->builder->profile;
    usp_profile_frame frame = {
        .offset = address, .owner = USP_NO_OWNER, .kind = USP_FRAME_IS_FUNCTION};
    const char *owner_name = "[unknown]";
    size_t count = usp_vector_count_up_to(&r->ranges, address);
    if (count && address < r->ranges.items[count - 1].end) {
        frame.owner = r->ranges.items[count - 1].value;
        frame.offset -= profile->modules.items[frame.owner].fixed_address;
        owner_name = usp_profile_text(profile, profile->modules.items[frame.owner].name);
    }
    char text[USP_FALLBACK_NAME_SIZE];
    uint32_t name = 0;
    if (!usp_profile_add_text(profile, usp_fallback_name(owner_name, frame.offset, text), &name))
        return usp_fail_memory(err);
    return usp_builder_add_frame(r->builder, name, frame, number, err);
}

static usp_status push_address(reader *r, uint64_t address, usp_error *err) {
    if (r->addresses.count > USP_MAX_SAVED_DEPTH) /* so that the builder refuses the stack */
        return USP_OK;
    return usp_check_memory(usp_vector_push(r->builder->allocator, &r->addresses, address), err);
}

static usp_status add_stack(reader *r, const uint64_t *values, usp_error *err) {
    usp_stack_tip tip = USP_EMPTY_STACK;
    USP_TRY(usp_builder_descend(r->builder, &tip, r->thread, err));
    while (r->addresses.count) {
        uint64_t address = r->addresses.items[--r->addresses.count];
        usp_map_value *known = usp_map_insert(&r->frames, address);
        if (!known)
            return usp_fail_memory(err);
        if (known->number == 0) {
            uint32_t frame = 0;
            USP_TRY(add_frame(r, address, &frame, err));
            known->number = frame + 1;
        }
        USP_TRY(usp_builder_descend(r->builder, &tip, (uint32_t)known->number - 1, err));
    }
    return usp_builder_add_values(r->builder, tip, values, err);
}

/* A CPU profile starts with the words 0, 3 and 0. Returns the size of a word, or 0 if the contents
 * start otherwise. */
static size_t word_size_of(usp_bytes contents) {
    for (size_t size = 4; size <= 8; size *= 2) {
        usp_cursor c = usp_cursor_over("", contents);
        uint64_t count = usp_cursor_uint(&c, size);
        uint64_t length = usp_cursor_uint(&c, size);
        uint64_t version = usp_cursor_uint(&c, size);
        if (count == 0 && length == HEADER_WORDS && version == 0 && !c.failure)
            return size;
    }
    return 0;
}

/* A record is a count, a depth and that many addresses. A count of 0 marks the last. */
static bool take_record(usp_cursor *c, size_t word_size, uint64_t *count, usp_cursor *addresses) {
    *count = usp_cursor_uint(c, word_size);
    *addresses =
        usp_cursor_over(c->name, usp_cursor_array(c, usp_cursor_uint(c, word_size), word_size));
    return *count > 0 && !c->failure;
}

/* All addresses but the first are return addresses. The first may come twice, once from the signal
 * and once from the walk. */
static usp_status take_sampled_stack(reader *r, usp_cursor addresses, size_t word_size,
                                     usp_error *err) {
    for (size_t i = 0; usp_cursor_remaining(&addresses); i++) {
        uint64_t address = usp_cursor_uint(&addresses, word_size);
        if (i != 1 || address != r->addresses.items[0])
            USP_TRY(push_address(r, i == 0 ? address : address - 1, err));
    }
    return USP_OK;
}

static usp_status read_cpu_profile(reader *r, usp_bytes contents, usp_error *err) {
    usp_profile *profile = r->builder->profile;
    size_t word_size = word_size_of(contents);
    usp_cursor records = usp_cursor_at("gperftools profile", contents, HEADER_WORDS * word_size);
    profile->interval_ns =
        usp_min(usp_cursor_uint(&records, word_size), MAX_PERIOD_US) * USP_NS_PER_US;
    profile->event = "cpu";
    usp_cursor_skip(&records, word_size);
    USP_TRY(usp_builder_add_column(r->builder, "samples", "count", err));
    USP_TRY(usp_builder_add_column(r->builder, "cpu", "nanoseconds", err));

    uint64_t values[2];
    usp_cursor addresses;
    usp_cursor end = records;
    while (take_record(&end, word_size, &values[0], &addresses))
        continue;
    USP_TRY(usp_cursor_check(&end, err));
    USP_TRY(read_maps(r, usp_cursor_bytes(&end, usp_cursor_remaining(&end)), err));
    while (take_record(&records, word_size, &values[0], &addresses)) {
        if (__builtin_mul_overflow(values[0], profile->interval_ns, &values[1]))
            values[1] = UINT64_MAX;
        USP_TRY(take_sampled_stack(r, addresses, word_size, err));
        USP_TRY(add_stack(r, values, err));
    }
    return USP_OK;
}

/* Takes "OBJECTS: BYTES [OBJECTS: BYTES] @" off a line: first those in use, then those allocated.
 * `values` gets them in the order of the columns. */
static bool take_heap_values(usp_bytes *line, uint64_t values[HEAP_COLUMNS]) {
    static const char ends[HEAP_COLUMNS] = {':', '[', ':', ']'};
    for (size_t i = 0; i < HEAP_COLUMNS; i++) {
        usp_bytes number = usp_take_until(line, ends[i]);
        if (!usp_parse_decimal(usp_take_word(&number), &values[(i + 2) % HEAP_COLUMNS]))
            return false;
    }
    return usp_bytes_start_with(usp_take_word(line), "@", 1);
}

static usp_status add_heap_columns(usp_profile_builder *builder, usp_error *err) {
    builder->profile->event = "heap";
    builder->profile->main_column = HEAP_COLUMNS - 1;
    USP_TRY(usp_builder_add_column(builder, "alloc_objects", "count", err));
    USP_TRY(usp_builder_add_column(builder, "alloc_space", "bytes", err));
    USP_TRY(usp_builder_add_column(builder, "inuse_objects", "count", err));
    return usp_builder_add_column(builder, "inuse_space", "bytes", err);
}

static usp_status read_heap_profile(reader *r, usp_bytes text, usp_error *err) {
    uint64_t values[HEAP_COLUMNS];
    usp_bytes line = {0};
    text = usp_bytes_clip(text, strlen(heap_magic), UINT64_MAX);
    if (!usp_take_line(&text, &line) || !take_heap_values(&line, values) ||
        !usp_bytes_start_with(line, "heapprofile", strlen("heapprofile")))
        return usp_fail(err, USP_E_UNSUPPORTED,
                        "is a sampled heap profile in text; 'go tool pprof -proto' converts it");
    USP_TRY(add_heap_columns(r->builder, err));
    USP_TRY(read_maps(r, text, err));
    while (usp_take_line(&text, &line) && !usp_bytes_start_with(line, "MAPPED", strlen("MAPPED"))) {
        if (line.size == 0)
            continue;
        bool is_whole = take_heap_values(&line, values);
        for (uint64_t address = 0; is_whole && line.size;) {
            is_whole = usp_parse_hex(usp_take_word(&line), &address);
            USP_TRY(push_address(r, address - 1, err));
        }
        if (is_whole)
            USP_TRY(add_stack(r, values, err));
        else
            usp_fail(&r->builder->warning, USP_E_MALFORMED, "damaged lines are left out");
        r->addresses.count = 0;
    }
    return USP_OK;
}

static bool recognises(usp_bytes contents) {
    return word_size_of(contents) || usp_bytes_start_with(contents, heap_magic, strlen(heap_magic));
}

static usp_status read_gperftools(usp_profile_builder *builder, usp_bytes contents,
                                  usp_error *err) {
    reader r = {.builder = builder, .frames.allocator = builder->allocator};
    usp_status status = word_size_of(contents) ? read_cpu_profile(&r, contents, err)
                                               : read_heap_profile(&r, contents, err);
    usp_vector_deinit(builder->allocator, &r.ranges);
    usp_vector_deinit(builder->allocator, &r.addresses);
    usp_map_deinit(&r.frames);
    return status;
}

const usp_profile_reader usp_gperftools_reader = {recognises, read_gperftools};
