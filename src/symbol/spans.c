#include "symbol/spans.h"

#include "base/sorted.h"

static uint32_t group_of(const usp_span *span) {
    return (uint32_t)(span->key >> 32);
}

static uint32_t start_of(const usp_span *span) {
    return (uint32_t)span->key;
}

static void copy_without_overlaps(const usp_span_list *list, usp_spans *spans) {
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        const usp_span *span = &list->items[i];
        usp_span *previous = count ? &spans->items[count - 1] : NULL;
        if (span->end <= start_of(span) || (previous && previous->key == span->key))
            continue;
        if (previous && group_of(previous) == group_of(span))
            previous->end = (uint32_t)usp_min(previous->end, start_of(span));
        spans->items[count++] = *span;
    }
    spans->count = count;
}

const usp_spans *usp_spans_publish(usp_lazy *slot, usp_span_list *list,
                                   const usp_allocator *allocator) {
    usp_spans *spans = NULL;
    if (usp_vector_sort(allocator, list))
        spans = usp_resize(allocator, NULL, 1, sizeof *spans + list->count * sizeof(usp_span));
    if (spans)
        copy_without_overlaps(list, spans);
    usp_vector_deinit(allocator, list);
    const usp_spans *published = spans ? usp_lazy_publish(slot, spans) : NULL;
    if (published != spans)
        usp_free(allocator, spans);
    return published;
}

const usp_span *usp_spans_find(const usp_spans *spans, uint32_t group, uint32_t offset,
                               uint32_t *valid_until) {
    size_t count = usp_vector_count_up_to(spans, usp_span_key(group, offset));
    const usp_span *span = count ? &spans->items[count - 1] : NULL;
    if (span && group_of(span) == group && offset < span->end) {
        *valid_until = (uint32_t)usp_min(*valid_until, span->end);
        return span;
    }
    if (count < spans->count && group_of(&spans->items[count]) == group)
        *valid_until = (uint32_t)usp_min(*valid_until, start_of(&spans->items[count]));
    return NULL;
}

void usp_slots_destroy(usp_lazy *slots, size_t count, const usp_allocator *allocator) {
    for (size_t i = 0; slots && i < count; i++)
        usp_free(allocator, usp_lazy_peek(&slots[i]));
    usp_free(allocator, (void *)slots);
}
