/* damage_binary FILE ROUNDS: opens cut and damaged copies of a binary, or of each library in an
 * archive, and asks each copy for its symbols and its unwind tables. A crash or a sanitizer's
 * finding is the failure. Prints how many copies opened, and how many table entries they gave. */
#include "format/zip.h"
#include "module/context.h"
#include "support/unit.h"
#include "unwind/find_rule.h"

#include <stdio.h>

enum {
    QUERIES_PER_SEGMENT = 200,
    MAX_CHANGES = 24,
    HEADERS_SIZE = 1024,
};

typedef struct tally {
    uint64_t seed;
    size_t opened, entries;
} tally;

static void query_segment(usp_module *module, const usp_binary *binary, const usp_segment *segment,
                          tally *t) {
    for (int i = 0; i < QUERIES_PER_SEGMENT && segment->bytes.size; i++) {
        uint64_t address = segment->address + next_random(&t->seed) % segment->bytes.size;
        usp_rule_query query = {module, usp_arch_of(binary->cpu), address - binary->link_base,
                                .is_exact = i % 2};
        usp_table_entry entry;
        const char *source = NULL;
        t->entries += usp_find_table_entry(&query, &entry, &source, NULL) == USP_OK;
        usp_found_rule found;
        if (i % 16 < 2)
            usp_find_rule(&query, &found);
    }
}

static void use_binary(usp_context *context, usp_bytes bytes, tally *t) {
    usp_module *module = NULL;
    if (usp_module_open_memory(context, "damaged", bytes.data, bytes.size, &module, NULL) != USP_OK)
        return;
    t->opened++;
    const usp_symbol_table *table = usp_module_symbol_table(module);
    for (size_t i = 0; table && i < table->symbols.count; i++)
        if (table->symbols.items[i].name)
            t->seed += strlen(table->symbols.items[i].name);
    const usp_binary *binary = usp_module_given_file(module);
    for (size_t i = 0; i < binary->segments.count && usp_arch_of(binary->cpu); i++)
        if (binary->segments.items[i].is_executable)
            query_segment(module, binary, &binary->segments.items[i], t);
    usp_module_release(module);
}

static void use_file(usp_context *context, usp_bytes bytes, tally *t) {
    usp_zip zip;
    usp_zip_member member;
    if (!usp_zip_recognise(bytes) || usp_zip_init(&zip, bytes, NULL) != USP_OK)
        use_binary(context, bytes, t);
    else
        while (usp_zip_next(&zip, &member))
            use_binary(context, usp_zip_member_bytes(&zip, &member), t);
}

/* Most of a small binary is padding, so this aims at the headers and at bytes that are not zero. */
static void damage(uint8_t *data, size_t size, uint64_t *seed) {
    static const uint8_t extremes[] = {0, 1, 0x7f, 0x80, 0xff};
    for (uint64_t changes = 1 + next_random(seed) % MAX_CHANGES; changes > 0; changes--) {
        size_t at = next_random(seed) % (changes % 8 ? size : usp_min(size, HEADERS_SIZE));
        for (int tries = 0; tries < 8 && changes % 2 && data[at] == 0; tries++)
            at = next_random(seed) % size;
        uint64_t value = next_random(seed);
        data[at] = value % 2 ? extremes[value / 2 % sizeof extremes] : (uint8_t)(value >> 8);
    }
}

int main(int count, char **words) {
    usp_context *context = NULL;
    usp_mapped_file *file = NULL;
    if (count != 3 || usp_context_create(NULL, &context, NULL) != USP_OK ||
        usp_mapped_file_open(&context->files, words[1], &file, NULL) != USP_OK)
        return 2;
    tally t = {0};
    for (long round = strtol(words[2], NULL, 10); round > 0; round--) {
        size_t size = round % 8 ? file->bytes.size : 1 + next_random(&t.seed) % file->bytes.size;
        uint8_t *copy = malloc(size);
        if (!copy)
            abort();
        memcpy(copy, file->bytes.data, size);
        damage(copy, size, &t.seed);
        use_file(context, (usp_bytes){copy, size}, &t);
        free(copy);
    }
    printf("%zu %zu\n", t.opened, t.entries);
    usp_mapped_file_release(file);
    usp_context_destroy(context);
    return 0;
}
