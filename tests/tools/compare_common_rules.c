/* compare_common_rules FILE: holds the fast path for common CFI equal to the plain one, at both
 * ends of every range of addresses over which the fast path gives one answer, or every few bytes.
 * Prints how many look-ups it answered and declined, or the first offset at which the two differ.
 */
#include "unwind/common_rule.h"
#include "unwind/find_rule.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The plain path is slow, so within a range it is asked only this often. A prime, so that no
 * alignment is favoured. */
enum { SPOT_CHECK_DISTANCE = 13 };

static bool is_same(usp_packed_rule a, usp_packed_rule b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

/* All zero if the fast path declines. */
static usp_packed_rule fast_rule(usp_rule_query query, uint64_t offset) {
    usp_packed_rule packed;
    query.pc = offset;
    return usp_find_common_rule(&query, &packed) ? packed : (usp_packed_rule){0};
}

static void compare(usp_rule_query query, uint64_t offset, usp_packed_rule fast) {
    usp_found_rule found;
    query.pc = offset;
    if (usp_find_rule(&query, &found) && is_same(fast, usp_rule_pack(&found, query.arch)))
        return;
    printf("the rules differ at %#" PRIx64 " (%s)\n", offset, query.is_exact ? "exact" : "return");
    exit(1);
}

static void sweep(usp_rule_query query, uint64_t start, uint64_t end, uint64_t counts[2]) {
    uint64_t step = query.arch->smallest_instruction;
    usp_packed_rule previous = {0};
    usp_packed_rule current = fast_rule(query, start);
    for (uint64_t offset = start; offset < end; offset += step) {
        usp_packed_rule next = fast_rule(query, offset + step);
        bool is_answered = current.action == USP_PACKED_LOAD;
        counts[is_answered]++;
        if (is_answered && (!is_same(current, previous) || !is_same(current, next) ||
                            offset % SPOT_CHECK_DISTANCE == 0))
            compare(query, offset, current);
        previous = current;
        current = next;
    }
}

int main(int count, char **arguments) {
    usp_context *context = NULL;
    usp_module *module = NULL;
    if (count != 2 || usp_context_create(NULL, &context, NULL) != USP_OK ||
        usp_module_open(context, arguments[1], USP_CPU_UNKNOWN, &module, NULL) != USP_OK)
        return 2;
    const usp_binary *binary = usp_module_file(module, USP_ROLE_CODE);
    usp_rule_query query = {.module = module, .arch = binary ? usp_arch_of(binary->cpu) : NULL};
    for (int is_exact = 0; query.arch && is_exact < 2; is_exact++) {
        uint64_t counts[2] = {0};
        query.is_exact = is_exact;
        for (size_t i = 0; i < binary->segments.count; i++) {
            const usp_segment *segment = &binary->segments.items[i];
            uint64_t start = segment->address - binary->link_base;
            if (segment->is_executable)
                sweep(query, start, start + segment->size, counts);
        }
        printf("%" PRIu64 " %" PRIu64 "\n", counts[true], counts[false]);
    }
    usp_module_release(module);
    usp_context_destroy(context);
    return query.arch ? 0 : 2;
}
