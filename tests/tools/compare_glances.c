/* compare_glances FILE [CACHE_FOLDER] < ADDRESSES
 *
 * Looks up each address at a glance and in the plain way, and fails if the answers differ. Prints
 * how many addresses there were, how many of them the DWARF answered at a glance, and for how many
 * an excerpt of the symbol table sufficed. */
#include "base/text.h"
#include "symbol/dwarf/glance.h"
#include "symbol/source.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void require(bool holds, const char *what, uint64_t address) {
    if (!holds) {
        fprintf(stderr, "%#" PRIx64 ": %s\n", address, what);
        exit(1);
    }
}

static bool is_same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool is_same_answer(const usp_symbol_query *plain, const usp_symbol_query *glance) {
    bool is_same = plain->symbols.count == glance->symbols.count;
    for (size_t i = 0; is_same && i < plain->symbols.count; i++) {
        const usp_symbol *a = &plain->symbols.items[i];
        const usp_symbol *b = &glance->symbols.items[i];
        is_same = is_same_text(a->function, b->function) && is_same_text(a->file, b->file) &&
                  is_same_text(a->compile_unit, b->compile_unit) && a->line == b->line &&
                  a->column == b->column && a->flags == b->flags &&
                  a->function_offset == b->function_offset;
    }
    return is_same;
}

static usp_symbol_query query_for(usp_module *module, uint64_t offset, bool wants_linker_names) {
    usp_symbol_query query = usp_symbol_query_with_flags(0, NULL);
    query.module = module;
    query.offset = offset;
    query.wants_linker_names = wants_linker_names;
    query.wants_scopes = !wants_linker_names;
    return query;
}

static usp_module *open_module(const char *path, const char *cache_folder) {
    usp_context_options options = {.size = sizeof options,
                                   .disk_cache_size = cache_folder ? SIZE_MAX : 0,
                                   .disk_cache_folder = cache_folder};
    usp_context *context = NULL;
    usp_module *module = NULL;
    require(usp_context_create(&options, &context, NULL) == USP_OK &&
                usp_module_open(context, path, USP_CPU_UNKNOWN, &module, NULL) == USP_OK,
            "cannot be opened", 0);
    return module;
}

static void close_module(usp_module *module) {
    usp_context *context = usp_module_context(module);
    usp_module_release(module);
    usp_context_destroy(context);
}

/* The disk cache makes an index for a file that an earlier run has asked about. */
static void glance_once(const char *path, const char *cache_folder) {
    usp_symbol_query query = query_for(open_module(path, cache_folder), 0, true);
    usp_dwarf_glance(usp_module_file(query.module, USP_ROLE_DWARF), &query, 0);
    usp_symbol_query_deinit(&query);
    close_module(query.module);
}

int main(int argc, char **argv) {
    require(argc > 1, "name a file", 0);
    usp_module *whole = open_module(argv[1], NULL);
    if (argv[2])
        glance_once(argv[1], argv[2]);
    usp_module *glanced = open_module(argv[1], argv[2]);
    const usp_binary *debug = usp_module_file(glanced, USP_ROLE_DWARF);
    uint64_t link_base = usp_module_given_file(whole)->link_base;
    size_t count = 0;
    size_t dwarf_count = 0;
    size_t excerpt_count = 0;
    for (char line[64]; fgets(line, sizeof line, stdin); count++) {
        uint64_t address = strtoull(line, NULL, 0);
        usp_symbol_query plain = query_for(whole, address - link_base, count % 2);
        usp_symbol_query glance = query_for(glanced, address - link_base, count % 2);
        glance.is_glance = true;
        dwarf_count += debug && usp_dwarf_glance(debug, &glance, glance.offset + debug->link_base);
        require(usp_symbol_query_run(&plain) && usp_symbol_query_run(&glance), "no memory",
                address);
        require(is_same_answer(&plain, &glance), "the answers differ", address);
        excerpt_count += glance.table_of_glance == &glance.excerpt;
        usp_symbol_query_deinit(&plain);
        usp_symbol_query_deinit(&glance);
    }
    printf("%zu %zu %zu\n", count, dwarf_count, excerpt_count);
    close_module(whole);
    close_module(glanced);
    return 0;
}
