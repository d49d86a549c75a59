/* The memory of one program, by site: what it has allocated, what is in use, and what was in use
 * when the total was largest. Each change takes constant time, or logarithmic for a mapping.
 * Start one with usp_ledger_init. Functions that return bool are false when memory runs out. */
#ifndef USP_SOURCE_ALLOC_LINUX_LEDGER_H
#define USP_SOURCE_ALLOC_LINUX_LEDGER_H

#include "base/map.h"
#include "base/vector.h"

/* A sampled block stands for a number of objects that need not be whole. */
enum { USP_OBJECT_PARTS = 1024 };

typedef struct usp_amount {
    uint64_t object_parts, bytes;
} usp_amount;

/* One stack of one thread. */
typedef struct usp_alloc_site {
    uint32_t stack, tid;
    uint64_t sample_count;
    usp_amount allocated, in_use, at_peak;
    uint64_t peak_number; /* of the peak that `at_peak` is for */
} usp_alloc_site;

/* A block's number is 1 + its index, and 0 stands for none. */
typedef struct usp_ledger_block {
    uint64_t address;
    usp_amount amount;
    uint32_t site;
    uint32_t next; /* in its bucket, or among the unused blocks */
} usp_ledger_block;

typedef struct usp_ledger {
    const usp_allocator *allocator;
    USP_VECTOR(usp_alloc_site) sites;
    uint64_t bytes_in_use, peak_bytes, peak_number;

    USP_VECTOR(usp_ledger_block) blocks;
    uint32_t first_unused;
    uint32_t *buckets; /* the number of the first block in each */
    size_t bucket_count;
    usp_map moving_numbers; /* by thread: the block that it has last moved */
    void *mappings;         /* a tree of tsearch */
} usp_ledger;

void usp_ledger_init(usp_ledger *ledger, const usp_allocator *allocator);
void usp_ledger_deinit(usp_ledger *ledger);

bool usp_ledger_add_site(usp_ledger *ledger, uint32_t stack, uint32_t tid, uint32_t *site);

/* A block that was at the address is taken to have been freed. */
bool usp_ledger_allocate(usp_ledger *ledger, uint32_t site, uint64_t address, usp_amount amount);
/* Free, move and stay ignore an unknown block. A move frees a block that is being reallocated, and
 * a stay takes the thread's last move back. */
void usp_ledger_free(usp_ledger *ledger, uint64_t address);
bool usp_ledger_move(usp_ledger *ledger, uint32_t tid, uint64_t address);
void usp_ledger_stay(usp_ledger *ledger, uint32_t tid);

/* A mapping replaces whatever it overlaps. Each piece that is left of a partly unmapped mapping
 * counts as an object. */
bool usp_ledger_map(usp_ledger *ledger, uint32_t site, uint64_t start, uint64_t size);
bool usp_ledger_unmap(usp_ledger *ledger, uint64_t start, uint64_t size);
bool usp_ledger_is_mapped(const usp_ledger *ledger, uint64_t address);

/* The site, with `at_peak` brought up to date. */
usp_alloc_site *usp_ledger_settle(usp_ledger *ledger, uint32_t site);

#endif
