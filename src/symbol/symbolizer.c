/* The public symbolizer, which looks up one offset or a batch of them. */
#include "base/options.h"
#include "module/context.h"
#include "symbol/batch.h"
#include "symbol/demangle.h"
#include "symbol/source.h"

struct usp_symbolizer {
    uint32_t flags;
    usp_symbol_query query;
    usp_symbol_batch *batch;  /* NULL until there has been one */
    usp_module *batch_module; /* a reference */
    size_t batch_size;        /* 0 if the latest batch has failed */
};

usp_status usp_symbolizer_create(usp_context *context, const usp_symbolizer_options *options,
                                 usp_symbolizer **symbolizer, usp_error *err) {
    const uint32_t known_flags = USP_SYMBOLIZER_NO_LINES | USP_SYMBOLIZER_NO_INLINES |
                                 USP_SYMBOLIZER_NO_DEMANGLING | USP_SYMBOLIZER_NO_PARAMETERS |
                                 USP_SYMBOLIZER_PARALLEL | USP_SYMBOLIZER_LINKER_NAMES;
    *symbolizer = NULL;
    usp_symbolizer_options chosen;
    USP_TRY(usp_options_load(&chosen, sizeof chosen, options, err));
    USP_TRY(usp_options_check_flags(chosen.flags, known_flags, err));
    *symbolizer = usp_alloc(context->allocator, 1, sizeof **symbolizer);
    if (!*symbolizer)
        return usp_fail_memory(err);
    (*symbolizer)->flags = chosen.flags;
    (*symbolizer)->query = usp_symbol_query_with_flags(chosen.flags, context->allocator);
    (*symbolizer)->query.wants_scopes = !(chosen.flags & USP_SYMBOLIZER_LINKER_NAMES);
    return USP_OK;
}

static void end_batch(usp_symbolizer *symbolizer) {
    usp_symbol_batch_destroy(symbolizer->batch);
    usp_module_release(symbolizer->batch_module);
    symbolizer->batch = NULL;
    symbolizer->batch_module = NULL;
}

void usp_symbolizer_destroy(usp_symbolizer *symbolizer) {
    if (!symbolizer)
        return;
    const usp_allocator *allocator = symbolizer->query.text.allocator;
    end_batch(symbolizer);
    usp_symbol_query_deinit(&symbolizer->query);
    usp_free(allocator, symbolizer);
}

usp_status usp_symbolizer_lookup(usp_symbolizer *symbolizer, usp_module *module, uint64_t offset,
                                 size_t *count, usp_error *err) {
    usp_symbol_query *query = &symbolizer->query;
    query->module = module;
    query->offset = offset;
    *count = 0;
    if (!usp_symbol_query_run(query)) {
        query->symbols.count = 0;
        return usp_fail_memory(err);
    }
    *count = query->symbols.count;
    for (size_t i = 0; i < *count && !(symbolizer->flags & USP_SYMBOLIZER_NO_DEMANGLING); i++) {
        usp_symbol *symbol = &query->symbols.items[i];
        if (symbol->function)
            symbol->function =
                usp_demangle(symbol->function, query->wants_parameters, &query->text);
    }
    return USP_OK;
}

const usp_symbol *usp_symbolizer_result(const usp_symbolizer *symbolizer, size_t index) {
    return index < symbolizer->query.symbols.count ? &symbolizer->query.symbols.items[index] : NULL;
}

/* A batch remembers the names that it has demangled, so it is kept while the module is the same. */
static bool start_batch(usp_symbolizer *symbolizer, usp_module *module) {
    if (symbolizer->batch && symbolizer->batch_module == module)
        return true;
    usp_module_retain(module);
    end_batch(symbolizer);
    symbolizer->batch_module = module;
    symbolizer->batch =
        usp_symbol_batch_create(module, symbolizer->flags, symbolizer->query.wants_scopes);
    return symbolizer->batch != NULL;
}

usp_status usp_symbolizer_lookup_batch(usp_symbolizer *symbolizer, usp_module *module,
                                       const uint64_t *offsets, size_t count, usp_error *err) {
    symbolizer->batch_size = 0;
    if (count == 0)
        return USP_OK;
    if (!start_batch(symbolizer, module) ||
        !usp_symbol_batch_run(symbolizer->batch, offsets, count)) {
        end_batch(symbolizer);
        return usp_fail_memory(err);
    }
    symbolizer->batch_size = count;
    return USP_OK;
}

const usp_symbol *usp_symbolizer_batch_result(const usp_symbolizer *symbolizer, size_t index,
                                              size_t call) {
    if (index >= symbolizer->batch_size)
        return NULL;
    size_t count = 0;
    const usp_symbol *symbols = usp_symbol_batch_result(symbolizer->batch, index, &count);
    if (call == count) /* the caller is likely to go on with the next offset */
        usp_symbol_batch_prefetch(symbolizer->batch, index);
    return call < count ? &symbols[call] : NULL;
}
