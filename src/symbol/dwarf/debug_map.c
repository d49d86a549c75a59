#include "symbol/dwarf/debug_map.h"

#include "base/map.h"
#include "base/text.h"
#include "format/macho/archive.h"
#include "module/binary_macho.h"
#include "symbol/dwarf/lookup.h"
#include "symbol/dwarf/related.h"

#include <inttypes.h>

enum { NS_PER_SECOND = 1000000000 };

typedef struct object_contents {
    usp_binary *binary; /* NULL if it was not found */
    usp_dwarf_file *dwarf;
    usp_map symbols; /* their positions, by the hash of their names */
} object_contents;

/* A function is a pair of stabs: its name and address, then its size. */
bool usp_debug_map_init(usp_debug_map *map, usp_dwarf_owner *owner, const usp_binary *program) {
    const usp_allocator *allocator = owner->allocator;
    const usp_macho *macho = usp_binary_macho(program);
    map->owner = owner;
    map->program = program;
    usp_macho_symbol start = {0};
    for (size_t i = 0; macho && i < macho->symbol_count; i++) {
        usp_macho_symbol symbol = usp_macho_symbol_at(macho, i);
        if (symbol.type == USP_N_OSO) {
            usp_debug_map_object object = {.path = symbol.name, .modified = symbol.value};
            if (!usp_vector_push(allocator, &map->objects, object))
                return false;
        } else if (symbol.type == USP_N_FUN && symbol.name[0]) {
            start = symbol;
        } else if (symbol.type == USP_N_FUN && start.name && map->objects.count) {
            usp_debug_map_function function = {start.name, map->objects.count - 1};
            if (!usp_range_index_add(&map->ranges, allocator, start.value,
                                     start.value + symbol.value, (uint32_t)map->functions.count) ||
                !usp_vector_push(allocator, &map->functions, function))
                return false;
        }
    }
    return usp_range_index_finish(&map->ranges, allocator);
}

static void destroy_contents(object_contents *contents, const usp_allocator *allocator) {
    if (!contents)
        return;
    usp_dwarf_file_destroy(contents->dwarf);
    usp_binary_destroy(contents->binary);
    usp_map_deinit(&contents->symbols);
    usp_free(allocator, contents);
}

void usp_debug_map_deinit(usp_debug_map *map, const usp_allocator *allocator) {
    for (size_t i = 0; i < map->objects.count; i++)
        destroy_contents(usp_lazy_peek(&map->objects.items[i].contents), allocator);
    usp_vector_deinit(allocator, &map->objects);
    usp_vector_deinit(allocator, &map->functions);
    usp_vector_deinit(allocator, &map->ranges);
}

typedef struct object_search {
    const usp_debug_map *map;
    const usp_debug_map_object *object;
    usp_bytes member; /* its name, if the file is an archive */
    usp_binary *found;
} object_search;

/* An object has no identity but its date. */
static usp_status check_date(const object_search *search, uint64_t modified, usp_error *err) {
    if (search->object->modified == 0 || search->object->modified == modified)
        return USP_OK;
    usp_status status = usp_fail(err, USP_E_MISMATCH, "the file is of another build");
    usp_error_add_subject(err, "%s: has the time stamp %" PRIu64 ", not %" PRIu64,
                          search->object->path, modified, search->object->modified);
    return status;
}

/* Several members of an archive can have the same name, so each is tried. */
static usp_status open_member(object_search *search, usp_mapped_file *file, usp_error *err) {
    usp_image_choice choice = {.cpu = search->map->program->cpu};
    usp_status status = usp_fail(err, USP_E_MISSING, "the archive has no such member");
    for (size_t i = 0; i < usp_max(usp_macho_image_count(file->bytes), 1); i++) {
        usp_cursor archive = usp_archive_members(usp_macho_image_at(file->bytes, i));
        for (usp_archive_member member; usp_archive_next(&archive, &member);) {
            if (member.name.size != search->member.size ||
                !usp_bytes_start_with(member.name, search->member.data, search->member.size))
                continue;
            status = check_date(search, member.modified, err);
            if (status == USP_OK)
                status = usp_binary_open_part(file, member.bytes, search->object->path, &choice,
                                              &search->found, err);
            if (status == USP_OK && search->found->cpu == choice.cpu)
                return USP_OK;
            usp_binary_destroy(search->found);
            search->found = NULL;
        }
    }
    return status == USP_OK ? usp_fail(err, USP_E_MISSING, "no member is for that CPU") : status;
}

static usp_status take_object(void *context, usp_mapped_file *file, usp_error *err) {
    object_search *search = context;
    if (search->member.size)
        return open_member(search, file, err);
    USP_TRY(check_date(search, (uint64_t)(file->stamp.modified_ns / NS_PER_SECOND), err));
    usp_image_choice choice = {.cpu = search->map->program->cpu};
    return usp_binary_open_part(file, file->bytes, file->path, &choice, &search->found, err);
}

static usp_status find_object(const usp_debug_map *map, const usp_debug_map_object *object,
                              usp_binary **found, usp_error *err) {
    object_search search = {.map = map, .object = object};
    char path[USP_PATH_SIZE];
    if (!usp_format(path, sizeof path, "%s", object->path))
        return usp_fail(err, USP_E_LIMIT, "an object file's path is too long");
    char *bracket = usp_ends_with(path, ")") ? strrchr(path, '(') : NULL;
    if (bracket) {
        search.member = (usp_bytes){(const uint8_t *)bracket + 1, strlen(bracket) - 2};
        *bracket = '\0';
    }
    usp_dwarf_reference reference = {map->program, path, "", {0}, take_object, &search};
    usp_status status = usp_dwarf_find_file(map->owner, &reference, err);
    *found = search.found;
    return status;
}

static uint64_t hash_name(const char *name) {
    return usp_hash_bytes(name, strlen(name));
}

static bool load_contents(object_contents *contents, const usp_debug_map *map,
                          const usp_debug_map_object *object) {
    usp_error err;
    contents->symbols.allocator = map->owner->allocator;
    usp_status status = find_object(map, object, &contents->binary, &err);
    const usp_macho *macho = status == USP_OK ? usp_binary_macho(contents->binary) : NULL;
    if (!macho)
        return usp_dwarf_note_failure(map->owner, status, &err);
    usp_allowance names = usp_allowance_for(macho->bytes.size);
    for (size_t i = 0; i < macho->symbol_count && !usp_allowance_is_spent(&names); i++) {
        usp_macho_symbol symbol = usp_macho_symbol_at(macho, i);
        if ((symbol.type & (USP_N_STAB | USP_N_TYPE)) != USP_N_SECT)
            continue;
        usp_allowance_spend(&names, strlen(symbol.name));
        usp_map_value *position = usp_map_insert(&contents->symbols, hash_name(symbol.name));
        if (!position)
            return false;
        position->number = i;
    }
    contents->dwarf = usp_dwarf_file_open(map->owner, contents->binary);
    return contents->dwarf != NULL;
}

static object_contents *contents_of(const usp_debug_map *map, usp_debug_map_object *object) {
    object_contents *published = usp_lazy_peek(&object->contents);
    if (published)
        return published;
    object_contents *contents = usp_alloc(map->owner->allocator, 1, sizeof *contents);
    if (contents && load_contents(contents, map, object))
        published = usp_lazy_publish(&object->contents, contents);
    if (published != contents)
        destroy_contents(contents, map->owner->allocator);
    return published;
}

bool usp_debug_map_lookup(usp_debug_map *map, usp_symbol_query *query, uint64_t address,
                          uint64_t *valid_until) {
    usp_range_search search = usp_range_search_start(&map->ranges, address, valid_until);
    const usp_indexed_range *range = usp_range_search_next(&search);
    if (!range)
        return true;
    const usp_debug_map_function *function = &map->functions.items[range->value];
    object_contents *object = contents_of(map, &map->objects.items[function->object]);
    if (!object)
        return false;
    const usp_map_value *position = usp_map_find(&object->symbols, hash_name(function->name));
    if (!position)
        return true;
    usp_macho_symbol symbol =
        usp_macho_symbol_at(usp_binary_macho(object->binary), (size_t)position->number);
    if (strcmp(symbol.name, function->name) != 0)
        return true;

    uint64_t slide = range->start - symbol.value;
    uint64_t until_in_object = *valid_until - slide;
    if (!usp_dwarf_file_lookup(object->dwarf, query, address - slide, &until_in_object))
        return false;
    *valid_until = until_in_object + slide;
    usp_symbol *outermost = usp_symbol_query_outermost(query);
    if (outermost && outermost->function_offset != USP_NO_OFFSET)
        outermost->function_offset += slide;
    return true;
}
