#include "source/alloc/linux/ledger.h"

#include "base/bytes.h"

#include <search.h>

typedef struct mapping {
    uint64_t start, end;
    uint32_t site;
} mapping;

/* Ranges that overlap are equal, so a search finds any mapping within a range. */
static int compare_ranges(const void *first, const void *second) {
    const mapping *a = first;
    const mapping *b = second;
    return (a->start >= b->end) - (b->start >= a->end);
}

static void remove_mapping(usp_ledger *ledger, mapping *gone) {
    tdelete(gone, &ledger->mappings, compare_ranges);
    usp_free(ledger->allocator, gone);
}

void usp_ledger_init(usp_ledger *ledger, const usp_allocator *allocator) {
    *ledger = (usp_ledger){.allocator = allocator,
                           .block_numbers.allocator = allocator,
                           .moving_numbers.allocator = allocator};
}

void usp_ledger_deinit(usp_ledger *ledger) {
    while (ledger->mappings)
        remove_mapping(ledger, *(mapping **)ledger->mappings);
    usp_vector_deinit(ledger->allocator, &ledger->sites);
    usp_vector_deinit(ledger->allocator, &ledger->blocks);
    usp_map_deinit(&ledger->block_numbers);
    usp_map_deinit(&ledger->moving_numbers);
}

bool usp_ledger_add_site(usp_ledger *ledger, uint32_t stack, uint32_t tid, uint32_t *site) {
    *site = (uint32_t)ledger->sites.count;
    return *site < UINT32_MAX - 1 && usp_vector_push(ledger->allocator, &ledger->sites,
                                                     (usp_alloc_site){.stack = stack, .tid = tid});
}

/* A new peak touches no site. One that has not changed since then still holds what it held at the
 * peak, so that is saved before its next change. */
usp_alloc_site *usp_ledger_settle(usp_ledger *ledger, uint32_t site) {
    usp_alloc_site *settled = &ledger->sites.items[site];
    if (settled->peak_number != ledger->peak_number) {
        settled->peak_number = ledger->peak_number;
        settled->at_peak = settled->in_use;
    }
    return settled;
}

static void take(usp_ledger *ledger, uint32_t site, usp_amount amount) {
    usp_amount *in_use = &usp_ledger_settle(ledger, site)->in_use;
    in_use->object_parts += amount.object_parts;
    in_use->bytes += amount.bytes;
    ledger->bytes_in_use += amount.bytes;
    if (ledger->bytes_in_use > ledger->peak_bytes) {
        ledger->peak_bytes = ledger->bytes_in_use;
        ledger->peak_number++;
    }
}

static void give_back(usp_ledger *ledger, uint32_t site, usp_amount amount) {
    usp_amount *in_use = &usp_ledger_settle(ledger, site)->in_use;
    in_use->object_parts -= amount.object_parts;
    in_use->bytes -= amount.bytes;
    ledger->bytes_in_use -= amount.bytes;
}

static void count_sample(usp_ledger *ledger, uint32_t site, usp_amount amount) {
    usp_alloc_site *counted = &ledger->sites.items[site];
    counted->sample_count++;
    counted->allocated.object_parts += amount.object_parts;
    counted->allocated.bytes += amount.bytes;
    take(ledger, site, amount);
}

/* In the rest, a block's `number` is 1 + its index, and 0 stands for none. */

static void recycle(usp_ledger *ledger, uint64_t number) {
    if (!number)
        return;
    ledger->blocks.items[number - 1].site = ledger->first_unused;
    ledger->first_unused = (uint32_t)number;
}

static void give_block_back(usp_ledger *ledger, uint64_t number) {
    if (number)
        give_back(ledger, ledger->blocks.items[number - 1].site,
                  ledger->blocks.items[number - 1].amount);
}

static uint64_t take_out(usp_map *numbers, uint64_t key) {
    const usp_map_value *found = usp_map_find(numbers, key);
    if (!found)
        return 0;
    uint64_t number = found->number;
    usp_map_remove(numbers, key);
    return number;
}

static bool put_at(usp_ledger *ledger, uint64_t address, uint64_t number) {
    usp_map_value *place = usp_map_insert(&ledger->block_numbers, address);
    if (!place)
        return false;
    give_block_back(ledger, place->number);
    recycle(ledger, place->number);
    place->number = number;
    return true;
}

bool usp_ledger_allocate(usp_ledger *ledger, uint32_t site, uint64_t address, usp_amount amount) {
    if (!ledger->first_unused) {
        if (ledger->blocks.count == UINT32_MAX ||
            !usp_vector_push(ledger->allocator, &ledger->blocks, (usp_ledger_block){0}))
            return false;
        ledger->first_unused = (uint32_t)ledger->blocks.count;
    }
    uint32_t number = ledger->first_unused;
    usp_ledger_block *block = &ledger->blocks.items[number - 1];
    ledger->first_unused = block->site;
    *block = (usp_ledger_block){amount, site};
    if (!put_at(ledger, address, number))
        return false;
    count_sample(ledger, site, amount);
    return true;
}

void usp_ledger_free(usp_ledger *ledger, uint64_t address) {
    uint64_t number = take_out(&ledger->block_numbers, address);
    give_block_back(ledger, number);
    recycle(ledger, number);
}

bool usp_ledger_move(usp_ledger *ledger, uint32_t tid, uint64_t address) {
    usp_map_value *moving = usp_map_insert(&ledger->moving_numbers, tid);
    if (!moving)
        return false;
    recycle(ledger, moving->number);
    moving->number = take_out(&ledger->block_numbers, address);
    give_block_back(ledger, moving->number);
    return true;
}

bool usp_ledger_stay(usp_ledger *ledger, uint32_t tid, uint64_t address) {
    uint64_t number = take_out(&ledger->moving_numbers, tid);
    if (!number)
        return true;
    if (!put_at(ledger, address, number))
        return false;
    take(ledger, ledger->blocks.items[number - 1].site, ledger->blocks.items[number - 1].amount);
    return true;
}

static mapping *find_mapping(const usp_ledger *ledger, uint64_t start, uint64_t end) {
    mapping **found =
        (mapping **)tfind(&(mapping){start, end, 0}, &ledger->mappings, compare_ranges);
    return found ? *found : NULL;
}

static bool add_mapping(usp_ledger *ledger, mapping range) {
    mapping *added = usp_alloc(ledger->allocator, 1, sizeof *added);
    if (!added)
        return false;
    *added = range;
    if (tsearch(added, &ledger->mappings, compare_ranges))
        return true;
    usp_free(ledger->allocator, added);
    return false;
}

static bool is_range(uint64_t start, uint64_t size) {
    return start + size > start;
}

bool usp_ledger_map(usp_ledger *ledger, uint32_t site, uint64_t start, uint64_t size) {
    if (!is_range(start, size))
        return true;
    if (!usp_ledger_unmap(ledger, start, size) ||
        !add_mapping(ledger, (mapping){start, start + size, site}))
        return false;
    count_sample(ledger, site, (usp_amount){USP_OBJECT_PARTS, size});
    return true;
}

/* Puts back a part of a mapping that has just been removed. */
static bool keep_piece(usp_ledger *ledger, mapping piece) {
    if (piece.start >= piece.end)
        return true;
    take(ledger, piece.site, (usp_amount){USP_OBJECT_PARTS, piece.end - piece.start});
    return add_mapping(ledger, piece);
}

bool usp_ledger_unmap(usp_ledger *ledger, uint64_t start, uint64_t size) {
    uint64_t end = start + size;
    for (mapping *found; is_range(start, size) && (found = find_mapping(ledger, start, end));) {
        mapping old = *found;
        remove_mapping(ledger, found);
        give_back(ledger, old.site, (usp_amount){USP_OBJECT_PARTS, old.end - old.start});
        if (!keep_piece(ledger, (mapping){old.start, start, old.site}) ||
            !keep_piece(ledger, (mapping){end, old.end, old.site}))
            return false;
    }
    return true;
}

bool usp_ledger_is_mapped(const usp_ledger *ledger, uint64_t address) {
    return is_range(address, 1) && find_mapping(ledger, address, address + 1);
}
