#include "module/mapping_list.h"

#include "base/sorted.h"

enum { LONGEST_RUN = 256 };

typedef struct usp_mapping_run {
    atomic_size_t references;
    USP_VECTOR(usp_mapping) mappings;
} mapping_run;

/* The new run has room for the two further mappings that a change can add. */
static mapping_run *create_run(const usp_allocator *allocator, const usp_mapping *mappings,
                               size_t count) {
    mapping_run *run = usp_alloc(allocator, 1, sizeof *run);
    if (!run || !usp_vector_reserve(allocator, &run->mappings, count + 2)) {
        usp_free(allocator, run);
        return NULL;
    }
    atomic_init(&run->references, 1);
    for (size_t i = 0; i < count; i++) {
        run->mappings.items[run->mappings.count++] = mappings[i];
        usp_module_retain(mappings[i].module);
    }
    return run;
}

static void release_run(const usp_allocator *allocator, mapping_run *run) {
    if (!run || atomic_fetch_sub(&run->references, 1) != 1)
        return;
    for (size_t i = 0; i < run->mappings.count; i++)
        usp_module_release(run->mappings.items[i].module);
    usp_vector_deinit(allocator, &run->mappings);
    usp_free(allocator, run);
}

void usp_mapping_list_deinit(const usp_allocator *allocator, usp_mapping_list *list) {
    for (size_t i = 0; i < list->runs.count; i++)
        release_run(allocator, list->runs.items[i].run);
    usp_vector_deinit(allocator, &list->runs);
}

bool usp_mapping_list_copy(const usp_allocator *allocator, const usp_mapping_list *original,
                           usp_mapping_list *copy) {
    *copy = (usp_mapping_list){0};
    if (!usp_vector_reserve(allocator, &copy->runs, original->runs.count))
        return false;
    for (size_t i = 0; i < original->runs.count; i++) {
        copy->runs.items[copy->runs.count++] = original->runs.items[i];
        atomic_fetch_add(&original->runs.items[i].run->references, 1);
    }
    return true;
}

/* The index of the run that a mapping at `address` belongs in. */
static size_t run_for(const usp_mapping_list *list, uint64_t address) {
    size_t count = usp_vector_count_up_to(&list->runs, address);
    return count ? count - 1 : 0;
}

/* The index of the run's first mapping that ends above `address`, or its count. */
static size_t index_from(const mapping_run *run, uint64_t address) {
    size_t count = usp_vector_count_up_to(&run->mappings, address);
    return count - (count > 0 && run->mappings.items[count - 1].end > address);
}

const usp_mapping *usp_mapping_list_at(const usp_mapping_list *list, uint64_t address) {
    if (list->runs.count == 0)
        return NULL;
    /* Most processes have one run, and their look-ups then wait for one search only. */
    const mapping_run *run =
        list->runs.items[list->runs.count > 1 ? run_for(list, address) : 0].run;
    size_t count = usp_vector_count_up_to(&run->mappings, address);
    const usp_mapping *mapping = count ? &run->mappings.items[count - 1] : NULL;
    return mapping && address < mapping->end ? mapping : NULL;
}

const usp_mapping *usp_mapping_list_from(const usp_mapping_list *list, uint64_t address) {
    for (size_t i = run_for(list, address); i < list->runs.count; i++) {
        const mapping_run *run = list->runs.items[i].run;
        size_t index = index_from(run, address);
        if (index < run->mappings.count)
            return &run->mappings.items[index];
    }
    return NULL;
}

const usp_mapping *usp_mapping_list_last(const usp_mapping_list *list) {
    if (list->runs.count == 0)
        return NULL;
    const mapping_run *run = list->runs.items[list->runs.count - 1].run;
    return &run->mappings.items[run->mappings.count - 1];
}

/* Puts the runs of `added` that are not empty in the place of the entries [first, last). The caller
 * has reserved the room. */
static void splice_runs(const usp_allocator *allocator, usp_mapping_list *list, size_t first,
                        size_t last, mapping_run *const added[2]) {
    usp_mapping_run_entry kept[2];
    size_t count = 0;
    for (size_t i = 0; i < 2; i++) {
        if (added[i] && added[i]->mappings.count > 0)
            kept[count++] = (usp_mapping_run_entry){added[i]->mappings.items[0].start, added[i]};
        else
            release_run(allocator, added[i]);
    }
    usp_mapping_run_entry *entries = list->runs.items;
    if (first + count != last)
        memmove(&entries[first + count], &entries[last],
                (list->runs.count - last) * sizeof *entries);
    memcpy(&entries[first], kept, count * sizeof *entries);
    list->runs.count = list->runs.count - (last - first) + count;
}

static bool halve_if_long(const usp_allocator *allocator, usp_mapping_list *list, size_t index) {
    mapping_run *run = list->runs.items[index].run;
    size_t count = run->mappings.count;
    if (count < LONGEST_RUN)
        return true;
    mapping_run *halves[2] = {
        create_run(allocator, run->mappings.items, count / 2),
        create_run(allocator, run->mappings.items + count / 2, count - count / 2),
    };
    if (!halves[0] || !halves[1] ||
        !usp_vector_reserve(allocator, &list->runs, list->runs.count + 1)) {
        release_run(allocator, halves[0]);
        release_run(allocator, halves[1]);
        return false;
    }
    splice_runs(allocator, list, index, index + 1, halves);
    release_run(allocator, run);
    return true;
}

/* Makes a run this list's own, with room for a change. */
static mapping_run *open_run(const usp_allocator *allocator, usp_mapping_run_entry *entry) {
    mapping_run *run = entry->run;
    if (atomic_load(&run->references) == 1)
        return usp_vector_reserve(allocator, &run->mappings, run->mappings.count + 2) ? run : NULL;
    mapping_run *own = create_run(allocator, run->mappings.items, run->mappings.count);
    if (own) {
        entry->run = own;
        release_run(allocator, run);
    }
    return own;
}

static void replace_in_run(mapping_run *run, uint64_t start, uint64_t end,
                           const usp_mapping *added) {
    usp_mapping *mappings = run->mappings.items;
    size_t first = index_from(run, start);
    size_t last = usp_vector_count_up_to(&run->mappings, end - 1);
    usp_mapping pieces[3];
    size_t count = 0;
    if (first < last && mappings[first].start < start) {
        pieces[count] = mappings[first];
        pieces[count++].end = start;
    }
    if (added)
        pieces[count++] = *added;
    if (first < last && mappings[last - 1].end > end) {
        pieces[count] = mappings[last - 1];
        pieces[count++].start = end;
    }

    for (size_t i = 0; i < count; i++)
        usp_module_retain(pieces[i].module);
    for (size_t i = first; i < last; i++)
        usp_module_release(mappings[i].module);
    memmove(&mappings[first + count], &mappings[last],
            (run->mappings.count - last) * sizeof *mappings);
    memcpy(&mappings[first], pieces, count * sizeof *mappings);
    run->mappings.count = run->mappings.count - (last - first) + count;
}

static bool add_first(const usp_allocator *allocator, usp_mapping_list *list,
                      const usp_mapping *added) {
    mapping_run *run = create_run(allocator, added, 1);
    if (run && usp_vector_push(allocator, &list->runs, (usp_mapping_run_entry){added->start, run}))
        return true;
    release_run(allocator, run);
    return false;
}

bool usp_mapping_list_replace(const usp_allocator *allocator, usp_mapping_list *list,
                              uint64_t start, uint64_t end, const usp_mapping *added) {
    if (list->runs.count == 0)
        return !added || add_first(allocator, list, added);
    if (!halve_if_long(allocator, list, run_for(list, start)))
        return false;
    size_t first = run_for(list, start);
    size_t last = run_for(list, end - 1);
    mapping_run *low = open_run(allocator, &list->runs.items[first]);
    mapping_run *high = last > first ? open_run(allocator, &list->runs.items[last]) : NULL;
    if (!low || (last > first && !high))
        return false;

    replace_in_run(low, start, end, added);
    if (high)
        replace_in_run(high, start, end, NULL);
    for (size_t i = first + 1; i < last; i++)
        release_run(allocator, list->runs.items[i].run);
    splice_runs(allocator, list, first, last + 1, (mapping_run *[]){low, high});
    return true;
}
