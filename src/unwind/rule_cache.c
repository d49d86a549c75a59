/* Most functions share a few shapes of frame, so each distinct rule is stored once, with only the
 * registers that it describes. */
#include "unwind/rule_cache.h"

#include "base/interner.h"

/* Past this many addresses the map of addresses starts afresh, which bounds it at 2 MiB a
 * module. */
enum { MAX_ADDRESSES = 98000 };

typedef struct stored_rule {
    uint64_t described;
    usp_location cfa;
    const char *source;
    const uint8_t *expressions;
    uint32_t flags, parameter_size;
    usp_method method;
    usp_end failure;
    usp_location registers[USP_RULE_REGISTERS]; /* only the described ones are kept */
} stored_rule;

typedef struct rule_cache {
    usp_mutex lock;
    usp_map by_address;
    usp_interner rules;
} rule_cache;

static bool init_cache(void *index, usp_module *module) {
    rule_cache *cache = index;
    usp_mutex_init(&cache->lock);
    cache->by_address.allocator = usp_module_allocator(module);
    usp_interner_init(&cache->rules, usp_module_allocator(module));
    return true;
}

static void deinit_cache(void *index, const usp_allocator *allocator) {
    (void)allocator;
    rule_cache *cache = index;
    usp_interner_deinit(&cache->rules);
    usp_map_deinit(&cache->by_address);
    usp_mutex_deinit(&cache->lock);
}

/* Returns how many bytes of `stored` are in use. */
static size_t compress(const usp_found_rule *found, stored_rule *stored) {
    memset(stored, 0, offsetof(stored_rule, registers));
    stored->source = found->source;
    stored->method = found->method;
    stored->failure = found->failure;
    size_t count = 0;
    if (found->source) {
        const usp_rule *rule = &found->rule;
        stored->described = rule->described;
        stored->cfa = rule->cfa;
        stored->expressions = rule->expressions;
        stored->flags = rule->flags;
        stored->parameter_size = rule->parameter_size;
        for (uint64_t left = rule->described; left; left &= left - 1)
            stored->registers[count++] = rule->registers[usp_lowest_bit(left)];
    }
    return offsetof(stored_rule, registers) + count * sizeof(usp_location);
}

static void expand(const stored_rule *stored, usp_found_rule *found) {
    found->source = stored->source;
    found->method = stored->method;
    found->failure = stored->failure;
    usp_rule *rule = &found->rule;
    rule->described = stored->described;
    rule->cfa = stored->cfa;
    rule->expressions = stored->expressions;
    rule->flags = stored->flags;
    rule->parameter_size = stored->parameter_size;
    const usp_location *next = stored->registers;
    for (uint64_t left = rule->described; left; left &= left - 1)
        rule->registers[usp_lowest_bit(left)] = *next++;
}

static const stored_rule *recall(rule_cache *cache, uint64_t key) {
    usp_mutex_lock(&cache->lock);
    const usp_map_value *known = usp_map_find(&cache->by_address, key);
    const stored_rule *stored = known ? known->pointer : NULL;
    usp_mutex_unlock(&cache->lock);
    return stored;
}

/* If memory runs out, the rule is merely found again next time. */
static void remember(rule_cache *cache, uint64_t key, const usp_found_rule *found) {
    stored_rule stored;
    size_t size = compress(found, &stored);
    uint32_t id = 0;
    usp_mutex_lock(&cache->lock);
    if (cache->by_address.count == MAX_ADDRESSES)
        usp_map_deinit(&cache->by_address);
    if (usp_interner_add(&cache->rules, &stored, size, &id)) {
        usp_map_value *added = usp_map_insert(&cache->by_address, key);
        if (added)
            added->pointer = (void *)usp_interner_get(&cache->rules, id);
    }
    usp_mutex_unlock(&cache->lock);
}

bool usp_rule_cache_find(const usp_rule_query *query, usp_found_rule *found,
                         usp_walker_counters *counters) {
    static const usp_index_type type = {sizeof(rule_cache), init_cache, deinit_cache};
    uint64_t key = query->pc << 8 | (uint64_t)query->arch->cpu << 2 |
                   (uint64_t)query->is_thumb << 1 | query->is_exact;
    rule_cache *cache = key >> 8 == query->pc ? usp_module_index(query->module, &type) : NULL;
    const stored_rule *stored = cache ? recall(cache, key) : NULL;
    if (counters)
        ++*(stored ? &counters->module_hits : &counters->module_misses);
    if (stored) {
        expand(stored, found);
        return true;
    }
    /* An answer that had to do without analysis is not cached: the next input has a new
     * allowance. */
    bool may_analyse =
        !query->analysis_allowance || !usp_allowance_is_spent(query->analysis_allowance);
    bool is_lasting = usp_find_rule(query, found) && may_analyse;
    if (is_lasting && cache)
        remember(cache, key, found);
    return is_lasting;
}
