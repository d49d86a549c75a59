/* Look-ups land all over a program and wait for memory more than they compute, so what a search
 * reads is kept together, apart from the spans themselves. */
#include "symbol/spans.h"

#include "base/sorted.h"

struct usp_spans {
    const uint32_t *starts;
    const usp_span *items;
    size_t group_count;
    uint32_t first_of_group[]; /* and, last, the count of spans */
};

/* Below this, a radix sort spends most of its time on its tables. */
enum { FEW_SPANS = 96 };

/* The first group, which is the largest, usually comes first and in order. */
static bool sort(usp_span_list *list, const usp_allocator *allocator) {
    usp_listed_span *items = list->items;
    size_t in_place = 0;
    while (in_place < list->count && items[in_place].key >> 32 == 0 &&
           (in_place == 0 || items[in_place - 1].key <= items[in_place].key))
        in_place++;
    for (size_t i = in_place; i < list->count; i++)
        if (items[i].key >> 32 == 0)
            in_place = 0;
    if (list->count - in_place > FEW_SPANS)
        return usp_sort_by_key(allocator, items + in_place, list->count - in_place, sizeof *items);
    for (size_t i = in_place + 1; i < list->count; i++) {
        usp_listed_span moved = items[i];
        size_t at = i;
        for (; at > in_place && items[at - 1].key > moved.key; at--)
            items[at] = items[at - 1];
        items[at] = moved;
    }
    return true;
}

static void remove_overlaps(usp_span_list *list) {
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        const usp_listed_span *item = &list->items[i];
        usp_listed_span *previous = count ? &list->items[count - 1] : NULL;
        uint32_t start = (uint32_t)item->key;
        if (item->span.end <= start || (previous && previous->key == item->key))
            continue;
        if (previous && previous->key >> 32 == item->key >> 32)
            previous->span.end = (uint32_t)usp_min(previous->span.end, start);
        list->items[count++] = *item;
    }
    list->count = count;
}

static usp_spans *pack(const usp_span_list *list, const usp_allocator *allocator) {
    size_t count = list->count;
    size_t group_count = count ? (size_t)(list->items[count - 1].key >> 32) + 1 : 0;
    size_t size = (group_count + 1 + count) * sizeof(uint32_t) + count * sizeof(usp_span);
    usp_spans *spans = usp_resize(allocator, NULL, 1, sizeof *spans + size);
    if (!spans)
        return NULL;
    uint32_t *starts = spans->first_of_group + group_count + 1;
    usp_span *items = (usp_span *)(starts + count);
    size_t group = 0;
    for (size_t i = 0; i < count; i++) {
        while (group <= list->items[i].key >> 32)
            spans->first_of_group[group++] = (uint32_t)i;
        starts[i] = (uint32_t)list->items[i].key;
        items[i] = list->items[i].span;
    }
    spans->first_of_group[group_count] = (uint32_t)count;
    spans->starts = starts;
    spans->items = items;
    spans->group_count = group_count;
    return spans;
}

const usp_spans *usp_spans_publish(usp_lazy *slot, usp_span_list *list,
                                   const usp_allocator *allocator) {
    if (!sort(list, allocator))
        return NULL;
    remove_overlaps(list);
    usp_spans *spans = pack(list, allocator);
    const usp_spans *published = spans ? usp_lazy_publish(slot, spans) : NULL;
    if (published != spans)
        usp_free(allocator, spans);
    return published;
}

const usp_span *usp_spans_find(const usp_spans *spans, uint32_t group, uint32_t offset,
                               uint32_t *valid_until) {
    if (group >= spans->group_count)
        return NULL;
    size_t first = spans->first_of_group[group];
    size_t last = spans->first_of_group[group + 1];
    size_t next = first; /* ends as the first that starts after `offset` */
    for (size_t count = last - first; count > 0; count /= 2)
        next += spans->starts[next + count / 2] <= offset ? count - count / 2 : 0;
    if (next > first && offset < spans->items[next - 1].end) {
        *valid_until = (uint32_t)usp_min(*valid_until, spans->items[next - 1].end);
        return &spans->items[next - 1];
    }
    if (next < last)
        *valid_until = (uint32_t)usp_min(*valid_until, spans->starts[next]);
    return NULL;
}

void usp_slots_destroy(usp_lazy *slots, size_t count, const usp_allocator *allocator) {
    for (size_t i = 0; slots && i < count; i++)
        usp_free(allocator, usp_lazy_peek(&slots[i]));
    usp_free(allocator, (void *)slots);
}
