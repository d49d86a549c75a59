#include "source/alloc/linux/ledger.h"

#include <search.h>

enum { FIRST_BUCKET_COUNT = 4096, BLOCK_ALIGNMENT = 16, NEIGHBOURHOOD_BITS = 16 };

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
    *ledger = (usp_ledger){.allocator = allocator, .moving_numbers.allocator = allocator};
}

void usp_ledger_deinit(usp_ledger *ledger) {
    while (ledger->mappings)
        remove_mapping(ledger, *(mapping **)ledger->mappings);
    usp_vector_deinit(ledger->allocator, &ledger->sites);
    usp_vector_deinit(ledger->allocator, &ledger->blocks);
    usp_free(ledger->allocator, ledger->buckets);
    usp_map_deinit(&ledger->moving_numbers);
}

bool usp_ledger_add_site(usp_ledger *ledger, uint32_t stack, uint32_t tid, uint32_t *site) {
    *site = (uint32_t)ledger->sites.count;
    return *site < UINT32_MAX - 1 && usp_vector_push(ledger->allocator, &ledger->sites,
                                                     (usp_alloc_site){.stack = stack, .tid = tid});
}

/* A new peak updates no site. A site that has not changed since the latest peak still holds what it
 * held then, so that amount is saved just before the site's next change. */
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

static usp_ledger_block *block_of(const usp_ledger *ledger, uint32_t number) {
    return &ledger->blocks.items[number - 1];
}

/* Programs mostly allocate and free neighbours in turn. Neighbouring blocks get neighbouring
 * buckets here, whereas in a usp_map each block would cost a miss of the CPU's cache. */
static uint32_t *bucket_of(const usp_ledger *ledger, uint64_t address) {
    uint64_t hash = usp_hash_u64(address >> NEIGHBOURHOOD_BITS) + address / BLOCK_ALIGNMENT;
    return &ledger->buckets[hash & (ledger->bucket_count - 1)];
}

static void link_block(usp_ledger *ledger, uint32_t number) {
    uint32_t *bucket = bucket_of(ledger, block_of(ledger, number)->address);
    block_of(ledger, number)->next = *bucket;
    *bucket = number;
}

static bool add_buckets(usp_ledger *ledger) {
    uint32_t *old = ledger->buckets;
    size_t old_count = ledger->bucket_count;
    size_t count = old_count ? 2 * old_count : FIRST_BUCKET_COUNT;
    uint32_t *buckets = usp_alloc(ledger->allocator, count, sizeof *buckets);
    if (!buckets)
        return false;
    ledger->buckets = buckets;
    ledger->bucket_count = count;
    for (size_t i = 0; i < old_count; i++) {
        for (uint32_t number = old[i], next = 0; number; number = next) {
            next = block_of(ledger, number)->next;
            link_block(ledger, number);
        }
    }
    usp_free(ledger->allocator, old);
    return true;
}

/* Takes the block at `address` out of use. Returns its number, or 0 if there is no such block. */
static inline uint32_t release(usp_ledger *ledger, uint64_t address) {
    if (!ledger->buckets)
        return 0;
    uint32_t *link = bucket_of(ledger, address);
    while (*link && block_of(ledger, *link)->address != address)
        link = &block_of(ledger, *link)->next;
    uint32_t number = *link;
    if (number) {
        const usp_ledger_block *block = block_of(ledger, number);
        *link = block->next;
        give_back(ledger, block->site, block->amount);
    }
    return number;
}

static void recycle(usp_ledger *ledger, uint32_t number) {
    if (!number)
        return;
    block_of(ledger, number)->next = ledger->first_unused;
    ledger->first_unused = number;
}

static bool add_unused_block(usp_ledger *ledger) {
    if (ledger->blocks.count == UINT32_MAX ||
        (ledger->blocks.count >= ledger->bucket_count / 2 && !add_buckets(ledger)) ||
        !usp_vector_push(ledger->allocator, &ledger->blocks, (usp_ledger_block){0}))
        return false;
    recycle(ledger, (uint32_t)ledger->blocks.count);
    return true;
}

void usp_ledger_free(usp_ledger *ledger, uint64_t address) {
    recycle(ledger, release(ledger, address));
}

bool usp_ledger_allocate(usp_ledger *ledger, uint32_t site, uint64_t address, usp_amount amount) {
    usp_ledger_free(ledger, address);
    if (!ledger->first_unused && !add_unused_block(ledger))
        return false;
    uint32_t number = ledger->first_unused;
    ledger->first_unused = block_of(ledger, number)->next;
    *block_of(ledger, number) = (usp_ledger_block){address, amount, site, 0};
    link_block(ledger, number);
    count_sample(ledger, site, amount);
    return true;
}

bool usp_ledger_move(usp_ledger *ledger, uint32_t tid, uint64_t address) {
    usp_map_value *moving = usp_map_insert(&ledger->moving_numbers, tid);
    if (!moving)
        return false;
    recycle(ledger, (uint32_t)moving->number);
    moving->number = release(ledger, address);
    return true;
}

void usp_ledger_stay(usp_ledger *ledger, uint32_t tid) {
    usp_map_value *moving = usp_map_find(&ledger->moving_numbers, tid);
    if (!moving || !moving->number)
        return;
    uint32_t number = (uint32_t)moving->number;
    const usp_ledger_block *block = block_of(ledger, number);
    moving->number = 0;
    usp_ledger_free(ledger, block->address);
    link_block(ledger, number);
    take(ledger, block->site, block->amount);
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
