#include "format/breakpad/index.h"

#include "base/sorted.h"

/* The list that a record belongs in, or NULL. */
static usp_sym_places *classify(usp_sym_index *index, usp_sym_kind kind, usp_bytes fields,
                                usp_sym_place *place) {
    uint32_t number = 0;
    usp_sym_function function;
    usp_x86_frame frame;
    switch (kind) {
    case USP_SYM_FILE:
    case USP_SYM_ORIGIN:
        if (!usp_sym_take_decimal(&fields, &number))
            return NULL;
        place->key = number;
        return kind == USP_SYM_FILE ? &index->files : &index->origins;
    case USP_SYM_FUNC:
    case USP_SYM_PUBLIC:
        if (!usp_sym_parse_function(kind, fields, &function))
            return NULL;
        place->key = function.start;
        place->end = function.end;
        if (kind == USP_SYM_PUBLIC)
            return &index->publics;
        return place->key < place->end ? &index->functions : NULL;
    case USP_SYM_CFI_INIT:
        if (!usp_sym_take_range(&fields, &place->key, &place->end))
            return NULL;
        return place->key < place->end ? &index->cfi : NULL;
    case USP_SYM_WIN:
        if (!usp_sym_parse_win(fields, &frame) || frame.start == frame.end)
            return NULL;
        place->key = frame.start;
        place->end = frame.end;
        return frame.kind == USP_X86_FRAME_PROGRAM ? &index->programs : &index->fpo;
    default:
        return NULL;
    }
}

static bool sort_and_drop_repeats(usp_sym_places *places, const usp_allocator *allocator) {
    if (!usp_vector_sort(allocator, places))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < places->count; i++)
        if (kept == 0 || places->items[i].key != places->items[kept - 1].key)
            places->items[kept++] = places->items[i];
    places->count = kept;
    return true;
}

/* A range within another is dropped; one that runs into the next ends there. */
static void remove_overlaps(usp_sym_places *places) {
    size_t kept = 0;
    for (size_t i = 0; i < places->count; i++) {
        usp_sym_place place = places->items[i];
        if (kept > 0) {
            usp_sym_place *previous = &places->items[kept - 1];
            if (place.end <= previous->end)
                continue;
            previous->end = usp_min(previous->end, place.key);
        }
        places->items[kept++] = place;
    }
    places->count = kept;
}

#define ALL_LISTS(index)                                                                           \
    {                                                                                              \
        &(index)->files, &(index)->origins, &(index)->publics, &(index)->functions, &(index)->cfi, \
            &(index)->programs, &(index)->fpo                                                      \
    }

bool usp_sym_index_init(usp_sym_index *index, usp_bytes text, const usp_allocator *allocator) {
    *index = (usp_sym_index){.text = text};
    for (usp_bytes line; usp_take_line(&text, &line);) {
        usp_sym_kind kind = usp_sym_take_kind(&line);
        usp_sym_place place = {0};
        usp_sym_places *places = classify(index, kind, line, &place);
        if (!places)
            continue;
        place.position = (size_t)(line.data - index->text.data);
        if (!usp_vector_push(allocator, places, place))
            return false;
    }
    usp_sym_places *lists[] = ALL_LISTS(index);
    for (size_t i = 0; i < USP_COUNT_OF(lists); i++)
        if (!sort_and_drop_repeats(lists[i], allocator))
            return false;
    remove_overlaps(&index->functions);
    remove_overlaps(&index->cfi);
    return true;
}

void usp_sym_index_deinit(usp_sym_index *index, const usp_allocator *allocator) {
    usp_sym_places *lists[] = ALL_LISTS(index);
    for (size_t i = 0; i < USP_COUNT_OF(lists); i++)
        usp_vector_deinit(allocator, lists[i]);
}

usp_bytes usp_sym_fields(const usp_sym_index *index, const usp_sym_place *place, usp_bytes *rest) {
    usp_bytes text = usp_bytes_clip(index->text, place->position, UINT64_MAX);
    usp_bytes fields = {0};
    usp_take_line(&text, &fields);
    while (fields.size && fields.data[fields.size - 1] <= ' ')
        fields.size--;
    if (rest)
        *rest = text;
    return fields;
}

usp_bytes usp_sym_find_numbered(const usp_sym_index *index, const usp_sym_places *places,
                                uint32_t number) {
    bool is_dense = number < places->count && places->items[number].key == number;
    size_t count = is_dense ? (size_t)number + 1 : usp_vector_count_up_to(places, number);
    if (count == 0 || places->items[count - 1].key != number)
        return (usp_bytes){0};
    usp_bytes fields = usp_sym_fields(index, &places->items[count - 1], NULL);
    usp_take_word(&fields);
    return fields;
}

/* The last record that starts at or before `address`, or NULL. Lowers `next` to the start of the
 * record after it. */
static const usp_sym_place *find_latest(const usp_sym_places *places, uint64_t address,
                                        uint64_t *next) {
    size_t count = usp_vector_count_up_to(places, address);
    if (count < places->count)
        *next = usp_min(*next, places->items[count].key);
    return count ? &places->items[count - 1] : NULL;
}

usp_sym_match usp_sym_find_function(const usp_sym_index *index, uint64_t address) {
    usp_sym_match match = {.kind = USP_SYM_FUNC, .valid_until = UINT64_MAX};
    const usp_sym_place *function = find_latest(&index->functions, address, &match.valid_until);
    if (function && address < function->end) {
        match.place = function;
        match.valid_until = function->end;
    } else {
        const usp_sym_place *symbol = find_latest(&index->publics, address, &match.valid_until);
        match.kind = USP_SYM_PUBLIC;
        if (symbol && (!function || symbol->key >= function->end))
            match.place = symbol;
    }
    if (match.place)
        usp_sym_parse_function(match.kind, usp_sym_fields(index, match.place, NULL),
                               &match.function);
    return match;
}
