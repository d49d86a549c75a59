/* Checks that a sweep which trusts `valid_until` sees every change of answer.
 *
 *   check_extents FILE END
 *
 * Asks about each offset below END, which is hexadecimal, and prints how many look-ups the sweep
 * would have needed. */
#include "base/map.h"
#include "base/text.h"
#include "symbol/source.h"

#include <inttypes.h>
#include <stdio.h>

static uint64_t hash_of_text(const char *text) {
    return text ? usp_hash_bytes(text, strlen(text)) : 0;
}

static uint64_t hash_of_answer(const usp_symbol_query *query) {
    uint64_t hash = 0;
    for (size_t i = 0; i < query->symbols.count; i++) {
        const usp_symbol *symbol = &query->symbols.items[i];
        const uint64_t parts[] = {hash,           hash_of_text(symbol->function),
                                  symbol->line,   hash_of_text(symbol->file),
                                  symbol->column, symbol->function_offset};
        hash = usp_hash_bytes(parts, sizeof parts);
    }
    return hash;
}

static bool sweep(usp_symbol_query *query, uint64_t end) {
    uint64_t promised = 0;
    uint64_t promised_until = 0;
    size_t steps = 0;
    for (query->offset = 0; query->offset < end; query->offset++) {
        if (!usp_symbol_query_run(query))
            return false;
        if (query->offset == promised_until) {
            promised = hash_of_answer(query);
            promised_until = query->valid_until;
            steps++;
        }
        if (promised_until <= query->offset || hash_of_answer(query) != promised) {
            fprintf(stderr, "the extent is wrong at %#" PRIx64 "\n", query->offset);
            return false;
        }
    }
    printf("%zu\n", steps);
    return true;
}

int main(int count, char **words) {
    uint64_t end = 0;
    if (count != 3 || !usp_parse_hex(usp_bytes_of_string(words[2]), &end))
        return 2;
    usp_context *context = NULL;
    usp_symbol_query query = usp_symbol_query_with_flags(0, NULL);
    query.wants_extent = true;
    bool is_right =
        usp_context_create(NULL, &context, NULL) == USP_OK &&
        usp_module_open(context, words[1], USP_CPU_UNKNOWN, &query.module, NULL) == USP_OK &&
        sweep(&query, end);
    usp_symbol_query_deinit(&query);
    usp_module_release(query.module);
    usp_context_destroy(context);
    return is_right ? 0 : 1;
}
