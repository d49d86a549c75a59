#include "saved/pprof_tables.h"

#include "base/text.h"
#include "format/pprof.h"
#include "format/protobuf.h"
#include "stack/namer.h"

#define MAX_ENTRIES 8388608 /* of strings, of functions, and of lines in all locations */
#define MAX_MAPPINGS 262144
#define MAX_LINES_IN_A_LOCATION 2048

enum { TIMESTAMP_DIGITS = 8 };

static const usp_allocator *allocator_of(const usp_pprof_tables *tables) {
    return tables->builder->allocator;
}

void usp_pprof_tables_init(usp_pprof_tables *tables, usp_profile_builder *builder) {
    usp_map empty = {.allocator = builder->allocator};
    *tables = (usp_pprof_tables){.builder = builder,
                                 .kinds_of_module = empty,
                                 .module_numbers = empty,
                                 .mapping_numbers = empty,
                                 .function_numbers = empty,
                                 .locations = empty};
}

void usp_pprof_tables_deinit(usp_pprof_tables *tables) {
    usp_vector_deinit(allocator_of(tables), &tables->strings);
    usp_vector_deinit(allocator_of(tables), &tables->text_numbers);
    usp_vector_deinit(allocator_of(tables), &tables->mappings);
    usp_vector_deinit(allocator_of(tables), &tables->functions);
    usp_vector_deinit(allocator_of(tables), &tables->frames);
    usp_map_deinit(&tables->kinds_of_module);
    usp_map_deinit(&tables->module_numbers);
    usp_map_deinit(&tables->mapping_numbers);
    usp_map_deinit(&tables->function_numbers);
    usp_map_deinit(&tables->locations);
}

static usp_status check_count(size_t count, usp_error *err) {
    return count < MAX_ENTRIES
               ? USP_OK
               : usp_fail(err, USP_E_LIMIT,
                          "has more than " USP_DIGITS_OF(MAX_ENTRIES) " strings, "
                                                                      "functions or lines");
}

usp_status usp_pprof_add_string(usp_pprof_tables *tables, usp_cursor string, usp_error *err) {
    USP_TRY(check_count(tables->strings.count, err));
    usp_bytes text = usp_cursor_bytes(&string, usp_cursor_remaining(&string));
    return usp_check_memory(usp_vector_push(allocator_of(tables), &tables->strings, text) &&
                                usp_vector_push(allocator_of(tables), &tables->text_numbers, 0),
                            err);
}

usp_status usp_pprof_find_text(usp_pprof_tables *tables, const usp_cursor *message, uint64_t index,
                               uint32_t *number, usp_error *err) {
    *number = 0;
    if (index >= tables->strings.count)
        return usp_pprof_fail(message, "a string is missing, so the file may be cut short", err);
    uint32_t *known = &tables->text_numbers.items[index];
    if (*known == 0) {
        USP_TRY(usp_builder_add_text(tables->builder, tables->strings.items[index], known, err));
        ++*known;
    }
    *number = *known - 1;
    return USP_OK;
}

static usp_status set_id(usp_map *map, const usp_cursor *message, uint64_t id, uint64_t value,
                         usp_error *err) {
    usp_map_value *slot = usp_map_insert(map, id);
    if (!slot)
        return usp_fail_memory(err);
    if (slot->number)
        return usp_pprof_fail(message, "an id is used twice, as when two files are joined", err);
    slot->number = value;
    return USP_OK;
}

/* Text that is too short for a build ID is a PE file's timestamp and size. */
static void parse_identity(usp_bytes text, usp_identity *identity) {
    uint64_t timestamp = 0;
    uint64_t size = 0;
    if (text.size < (size_t)2 * TIMESTAMP_DIGITS &&
        usp_parse_hex(usp_bytes_clip(text, 0, TIMESTAMP_DIGITS), &timestamp) &&
        usp_parse_hex(usp_bytes_clip(text, TIMESTAMP_DIGITS, UINT64_MAX), &size)) {
        identity->timestamp = (uint32_t)timestamp;
        identity->image_size = (uint32_t)size;
        return;
    }
    uint8_t id[USP_MAX_BUILD_ID_SIZE];
    if (text.size % 2 || text.size / 2 > sizeof id)
        return;
    for (size_t i = 0; i < text.size / 2; i++) {
        uint64_t byte = 0;
        if (!usp_parse_hex(usp_bytes_clip(text, 2 * i, 2), &byte))
            return;
        id[i] = (uint8_t)byte;
    }
    usp_identity_set_build_id(identity, (usp_bytes){id, text.size / 2});
}

static usp_status add_module(usp_pprof_tables *tables, uint32_t path, uint32_t build_id,
                             usp_error *err) {
    usp_profile *profile = tables->builder->profile;
    const char *text = usp_profile_text(profile, path);
    if (profile->text.entries.items[path].size > USP_MAX_SAVED_PATH_LENGTH)
        return usp_fail(
            err, USP_E_LIMIT,
            "has a binary whose path is over " USP_DIGITS_OF(USP_MAX_SAVED_PATH_LENGTH) " bytes");
    bool is_file = text[0] != '[' || build_id;
    usp_profile_module module = {.path = is_file ? text : NULL};
    if (!usp_profile_add_text(profile, is_file ? usp_base_name(text) : text, &module.name))
        return usp_fail_memory(err);
    const usp_map_value *kind = usp_map_find(&tables->kinds_of_module, module.name);
    module.is_language = kind && kind->number == USP_PPROF_LANGUAGE;
    module.is_kernel =
        (kind && kind->number == USP_PPROF_KERNEL) || usp_starts_with(text, "[kernel");
    module.is_program = tables->mappings.count == 0;
    parse_identity(profile->text.entries.items[build_id], &module.identity);
    return usp_builder_add_module(tables->builder, module, err);
}

/* Each segment of a file may have a mapping of its own, and they make one module. */
static usp_status find_module(usp_pprof_tables *tables, uint32_t path, uint32_t build_id,
                              uint32_t *module, usp_error *err) {
    usp_map_value *number =
        usp_map_insert(&tables->module_numbers, (uint64_t)path << 32 | build_id);
    if (!number)
        return usp_fail_memory(err);
    if (number->number == 0) {
        USP_TRY(add_module(tables, path, build_id, err));
        number->number = tables->builder->profile->modules.count;
    }
    *module = (uint32_t)number->number - 1;
    return USP_OK;
}

/* Gives the address from which the offsets of the mapping's frames count. Other tools do not say
 * where a binary was loaded, so their offsets are those in its file. */
static uint64_t place_module(const usp_pprof_tables *tables, const uint64_t *fields,
                             usp_profile_module *module) {
    uint64_t start = fields[MAPPING_START];
    uint64_t load_address = start - usp_min(start, fields[MAPPING_FILE_OFFSET]);
    bool is_spaced = start >> USP_PPROF_MODULE_SPACING_BITS == fields[MAPPING_ID];
    if (is_spaced)
        load_address = fields[MAPPING_ID] << USP_PPROF_MODULE_SPACING_BITS;
    else if (tables->is_ours && !module->path)
        load_address = 0;
    if (module->code_end == 0 || start - load_address < module->code_start) {
        module->fixed_address = is_spaced ? 0 : load_address;
        module->code_start = start - load_address;
        module->code_file_offset = fields[MAPPING_FILE_OFFSET];
    }
    module->code_end = usp_max(module->code_end, fields[MAPPING_LIMIT] - load_address);
    module->has_names |= fields[MAPPING_HAS_FUNCTIONS] != 0;
    module->awaits_names = module->path && !module->has_names && !tables->is_ours;
    module->has_lines |= fields[MAPPING_HAS_LINES] != 0;
    module->has_inlines |= fields[MAPPING_HAS_INLINES] != 0;
    return load_address;
}

usp_status usp_pprof_add_mapping(usp_pprof_tables *tables, usp_cursor message, usp_error *err) {
    usp_profile *profile = tables->builder->profile;
    uint64_t fields[MAPPING_HAS_INLINES + 1];
    uint32_t path = 0;
    uint32_t build_id = 0;
    if (tables->mappings.count == MAX_MAPPINGS)
        return usp_fail(err, USP_E_LIMIT, "has more than " USP_DIGITS_OF(MAX_MAPPINGS) " mappings");
    USP_TRY(usp_read_numbers(message, fields, USP_COUNT_OF(fields), err));
    USP_TRY(usp_pprof_find_text(tables, &message, fields[MAPPING_PATH], &path, err));
    USP_TRY(usp_pprof_find_text(tables, &message, fields[MAPPING_BUILD_ID], &build_id, err));
    usp_pprof_mapping mapping = {.module = USP_NO_OWNER};
    /* In our files, a mapping with no addresses stands for a program that no stack reaches. */
    if (path && (fields[MAPPING_LIMIT] || !tables->is_ours)) {
        USP_TRY(find_module(tables, path, build_id, &mapping.module, err));
        usp_profile_module *module = &profile->modules.items[mapping.module];
        mapping.load_address = place_module(tables, fields, module);
        if (tables->mappings.count == 0)
            tables->program_name = module->name;
    }
    if (!usp_vector_push(allocator_of(tables), &tables->mappings, mapping))
        return usp_fail_memory(err);
    return set_id(&tables->mapping_numbers, &message, fields[MAPPING_ID], tables->mappings.count,
                  err);
}

static uint32_t line_number(uint64_t number) {
    return number <= INT32_MAX ? (uint32_t)number : 0;
}

usp_status usp_pprof_add_function(usp_pprof_tables *tables, usp_cursor message, usp_error *err) {
    uint64_t fields[FUNCTION_START_LINE + 1];
    USP_TRY(check_count(tables->functions.count, err));
    USP_TRY(usp_read_numbers(message, fields, USP_COUNT_OF(fields), err));
    usp_pprof_function function = {.start_line = line_number(fields[FUNCTION_START_LINE])};
    uint64_t name = fields[FUNCTION_NAME] ? fields[FUNCTION_NAME] : fields[FUNCTION_SYSTEM_NAME];
    USP_TRY(usp_pprof_find_text(tables, &message, name, &function.name, err));
    USP_TRY(usp_pprof_find_text(tables, &message, fields[FUNCTION_FILE], &function.file, err));
    if (!usp_vector_push(allocator_of(tables), &tables->functions, function))
        return usp_fail_memory(err);
    return set_id(&tables->function_numbers, &message, fields[FUNCTION_ID], tables->functions.count,
                  err);
}

/* Appends a frame to `frames`. A frame whose function has no name is named by its address. */
static usp_status add_frame(usp_pprof_tables *tables, usp_pprof_function function,
                            usp_profile_frame frame, usp_error *err) {
    usp_profile *profile = tables->builder->profile;
    usp_profile_module *module =
        frame.owner == USP_NO_OWNER ? NULL : &profile->modules.items[frame.owner];
    USP_TRY(check_count(tables->frames.count, err));
    if (function.name == 0) {
        char name[USP_FALLBACK_NAME_SIZE];
        usp_fallback_name(module ? usp_profile_text(profile, module->name) : "[unknown]",
                          frame.offset, name);
        USP_TRY(
            usp_builder_add_text(tables->builder, usp_bytes_of_string(name), &function.name, err));
    } else if (module && !tables->is_ours) {
        module->has_names = true;
        module->awaits_names = false;
    }
    frame.file = function.file;
    uint32_t number = 0;
    USP_TRY(usp_builder_add_frame(tables->builder, function.name, frame, &number, err));
    usp_profile_function *row = &profile->functions.items[profile->frames.items[number].function];
    if (function.start_line && row->first_line == 0) {
        row->first_line = function.start_line;
        row->file = function.file;
    }
    return usp_check_memory(usp_vector_push(allocator_of(tables), &tables->frames, number), err);
}

static usp_status add_line(usp_pprof_tables *tables, usp_cursor message, usp_profile_frame frame,
                           usp_error *err) {
    uint64_t fields[LINE_NUMBER + 1];
    USP_TRY(usp_read_numbers(message, fields, USP_COUNT_OF(fields), err));
    const usp_map_value *number = usp_map_find(&tables->function_numbers, fields[LINE_FUNCTION]);
    if (!number && fields[LINE_FUNCTION])
        return usp_pprof_fail(&message, "a function is missing, so the file may be cut short", err);
    frame.line = line_number(fields[LINE_NUMBER]);
    return add_frame(tables,
                     number ? tables->functions.items[number->number - 1] : (usp_pprof_function){0},
                     frame, err);
}

/* The frame of the location's outermost line, as far as its mapping and address tell. As in pprof
 * itself, an unknown mapping id means no mapping. */
static usp_profile_frame place_frame(usp_pprof_tables *tables, const uint64_t *fields) {
    const usp_map_value *number = usp_map_find(&tables->mapping_numbers, fields[LOCATION_MAPPING]);
    usp_pprof_mapping mapping = number ? tables->mappings.items[number->number - 1]
                                       : (usp_pprof_mapping){.module = USP_NO_OWNER};
    uint64_t address = fields[LOCATION_ADDRESS];
    usp_profile_frame frame = {.offset = address - usp_min(address, mapping.load_address),
                               .owner = mapping.module,
                               .kind = USP_FRAME_IS_FUNCTION};
    if (usp_frame_is_in_language(tables->builder->profile, &frame)) {
        frame.offset = 0;
        if (address == USP_PPROF_INLINED_LANGUAGE_ADDRESS)
            frame.kind = USP_FRAME_IS_INLINED;
    }
    return frame;
}

usp_status usp_pprof_add_location(usp_pprof_tables *tables, usp_cursor message, usp_error *err) {
    uint64_t fields[LOCATION_ADDRESS + 1];
    USP_TRY(usp_read_numbers(message, fields, USP_COUNT_OF(fields), err));
    usp_profile_frame outermost = place_frame(tables, fields);
    usp_profile_frame inlined = outermost;
    inlined.kind = USP_FRAME_IS_INLINED;

    /* A line is known to be inlined once another follows it. */
    size_t first = tables->frames.count;
    usp_cursor rest = message;
    usp_field last = {0};
    for (usp_field field; usp_next_field(&rest, &field);) {
        if (field.number != LOCATION_LINE)
            continue;
        if (last.number)
            USP_TRY(add_line(tables, last.contents, inlined, err));
        if (tables->frames.count - first == MAX_LINES_IN_A_LOCATION)
            return usp_fail(
                err, USP_E_LIMIT,
                "has more than " USP_DIGITS_OF(MAX_LINES_IN_A_LOCATION) " functions "
                                                                        "at one address");
        last = field;
    }
    USP_TRY(add_line(tables, last.contents, outermost, err));
    return set_id(&tables->locations, &message, fields[LOCATION_ID],
                  (uint64_t)first << 32 | (tables->frames.count - first), err);
}

usp_status usp_pprof_descend(usp_pprof_tables *tables, const usp_cursor *message, uint64_t location,
                             usp_stack_tip *tip, usp_error *err) {
    const usp_map_value *found = usp_map_find(&tables->locations, location);
    if (!found)
        return usp_pprof_fail(message, "a location is missing, so the file may be cut short", err);
    const uint32_t *frames = &tables->frames.items[found->number >> 32];
    for (uint32_t i = (uint32_t)found->number; i-- > 0;)
        USP_TRY(usp_builder_descend(tables->builder, tip, frames[i], err));
    return USP_OK;
}
