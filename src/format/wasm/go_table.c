#include "format/wasm/go_table.h"

enum {
    WORD = USP_GO_WASM_WORD_SIZE,
    TABLE_ALIGNMENT = 4,
    MAX_CANDIDATES = 16,
};

usp_bytes usp_go_wasm_version(const usp_wasm *wasm) {
    return usp_wasm_producer_version(wasm, "Go cmd/compile");
}

bool usp_wasm_is_from_go(const usp_wasm *wasm) {
    return usp_go_wasm_version(wasm).size || usp_wasm_find_custom(wasm, "go:buildid") ||
           usp_wasm_find_custom(wasm, "go.buildid");
}

static uint64_t module_data_word(const usp_wasm_image *image, size_t module_data, size_t index) {
    return usp_wasm_image_uint(image, module_data + index * WORD, WORD);
}

/* Only the real table has module data that points to it. */
static bool try_table(usp_go_wasm_table *table, uint64_t address) {
    const usp_wasm_image *image = &table->image;
    usp_go_table pclntab;
    if (usp_go_table_init(&pclntab, usp_wasm_image_at(image, address), NULL) != USP_OK ||
        pclntab.version < USP_GO_1_18 || pclntab.word_size != WORD)
        return false;
    usp_bytes all = usp_wasm_image_at(image, 0);
    for (size_t at = 0; (at = usp_go_find_module_data(&pclntab, all, at)) != SIZE_MAX; at += WORD) {
        if (module_data_word(image, at, USP_GO_MODULE_TABLE) != address)
            continue;
        table->function_data =
            module_data_word(image, at, usp_go_module_function_data_word(&pclntab));
        pclntab.text_start = 0;
        /* Later releases list function numbers in place of pcs, under the same magic number. */
        bool has_pcs = usp_go_entry_at(&pclntab, 0) >> USP_GO_WASM_STEP_BITS;
        table->entry_shift = has_pcs ? 0 : USP_GO_WASM_STEP_BITS;
        table->pclntab = pclntab;
        return true;
    }
    return false;
}

static void find_table(usp_go_wasm_table *table) {
    const usp_wasm_image *image = &table->image;
    int candidates = 0;
    for (size_t at = 0; at + 2 < image->size && candidates < MAX_CANDIDATES;
         at += TABLE_ALIGNMENT) {
        if (image->data[at + 1] != UINT8_MAX || /* as in every magic number */
            !usp_go_table_recognise(usp_wasm_image_at(image, at)))
            continue;
        if (try_table(table, at))
            return;
        candidates++;
    }
}

bool usp_go_wasm_table_init(usp_go_wasm_table *table, const usp_wasm *wasm) {
    *table = (usp_go_wasm_table){0};
    if (!usp_wasm_is_from_go(wasm))
        return true;
    if (!usp_wasm_image_init(&table->image, wasm))
        return false;
    find_table(table);
    return true;
}

void usp_go_wasm_table_deinit(usp_go_wasm_table *table, const usp_allocator *allocator) {
    usp_wasm_image_deinit(&table->image, allocator);
}

bool usp_go_wasm_function(const usp_go_wasm_table *table, uint64_t pc, usp_go_function *function) {
    const usp_go_table *pclntab = &table->pclntab;
    if (pclntab->function_count == 0)
        return false;
    size_t count = usp_go_count_entries_up_to(pclntab, pc >> table->entry_shift);
    if (count == 0 || count > pclntab->function_count ||
        !usp_go_function_at(pclntab, count - 1, function))
        return false;
    function->start <<= table->entry_shift;
    function->end <<= table->entry_shift;
    return function->start >> USP_GO_WASM_STEP_BITS == pc >> USP_GO_WASM_STEP_BITS;
}

usp_bytes usp_go_wasm_inline_tree(const usp_go_wasm_table *table, const usp_go_function *function) {
    if (!function->has_inline_tree)
        return (usp_bytes){0};
    return usp_wasm_image_at(&table->image, table->function_data + function->inline_tree);
}
