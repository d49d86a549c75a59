#include "output/symbols.h"

#include "base/text.h"
#include "output/text.h"

typedef struct writer {
    usp_printer *out;
    const usp_symbol_style *style;
    const usp_named_address *named;
} writer;

static const usp_symbol unknown = {.function_offset = USP_NO_OFFSET};

/* The next three functions are always inlined, so that the length of each constant text is
 * known. */
static USP_ALWAYS_INLINE void put(const writer *w, const char *text) {
    usp_put(w->out, text);
}

static USP_ALWAYS_INLINE void put_decimal(const writer *w, const char *prefix, uint32_t number) {
    put(w, prefix);
    usp_put_decimal(w->out, number);
}

static USP_ALWAYS_INLINE void put_json_string(const writer *w, const char *key, const char *value) {
    put(w, key);
    usp_put_json_string(w->out, value ? value : "", false);
}

static void put_address(const writer *w, uint64_t address, unsigned least_digits) {
    put(w, "0x");
    usp_put_hex(w->out, address, least_digits);
}

static void put_name(const writer *w, const char *name) {
    usp_put_plain(w->out, name ? name : "??", "");
}

static const char *file_of(const writer *w, const usp_symbol *symbol) {
    return symbol->file && w->style->strips_folders ? usp_base_name(symbol->file) : symbol->file;
}

static void put_text(const writer *w, const usp_symbol *symbol) {
    put_address(w, w->named->address, 1);
    put(w, "  ");
    put_name(w, symbol->function);
    if (symbol->file) {
        put(w, "  ");
        put_name(w, symbol->file);
        if (symbol->line)
            put_decimal(w, ":", symbol->line);
        if (symbol->line && symbol->column)
            put_decimal(w, ":", symbol->column);
    }
    if (symbol->flags & USP_SYMBOL_AMBIGUOUS)
        put(w, "  (folded)");
    if (symbol->flags & USP_SYMBOL_INLINED)
        put(w, "  (inlined)");
    put(w, "\n");
}

static void put_json(const writer *w, const usp_symbol *symbol, bool is_first) {
    bool has_all_keys = w->style->layout == USP_LAYOUT_LLVM_JSON;
    if (!is_first)
        put(w, ",");
    put_decimal(w, "{\"Column\":", symbol->column);
    if (has_all_keys)
        put(w, ",\"Discriminator\":0");
    put_json_string(w, ",\"FileName\":", file_of(w, symbol));
    put_json_string(w, ",\"FunctionName\":", w->style->hides_functions ? NULL : symbol->function);
    put_decimal(w, ",\"Line\":", symbol->line);
    if (has_all_keys) {
        put(w, ",\"StartAddress\":\"");
        if (symbol->function_offset != USP_NO_OFFSET)
            put_address(w, w->named->base + symbol->function_offset, 1);
        put(w, "\",\"StartFileName\":\"\",\"StartLine\":0");
    }
    put(w, "}");
}

static void put_verbose_place(const writer *w, const usp_symbol *symbol) {
    put(w, "  Filename: ");
    put_name(w, file_of(w, symbol));
    if (symbol->function_offset != USP_NO_OFFSET) {
        put(w, "\n  Function start address: ");
        put_address(w, w->named->base + symbol->function_offset, 1);
    }
    put_decimal(w, "\n  Line: ", symbol->line);
    put_decimal(w, "\n  Column: ", symbol->column);
}

/* addr2line tells a missing line, "??:?", from an address that it knows nothing of, "??:0". */
static void put_as_other_tool(const writer *w, const usp_symbol *symbol, bool is_first) {
    const usp_symbol_style *style = w->style;
    bool is_addr2line = style->layout == USP_LAYOUT_ADDR2LINE;
    if (style->is_pretty && !is_first && (is_addr2line || !style->hides_functions))
        put(w, " (inlined by) ");
    if (!style->hides_functions) {
        put_name(w, symbol->function);
        put(w, !style->is_pretty ? "\n" : is_addr2line && symbol == &unknown ? " " : " at ");
    }
    if (style->is_verbose) {
        put_verbose_place(w, symbol);
    } else {
        put_name(w, file_of(w, symbol));
        if (is_addr2line && symbol->line == 0 && symbol != &unknown)
            put(w, ":?");
        else
            put_decimal(w, ":", symbol->line);
        if (style->layout == USP_LAYOUT_LLVM)
            put_decimal(w, ":", symbol->column);
    }
    put(w, "\n");
}

void usp_put_symbols(usp_printer *out, const usp_symbol_style *style,
                     const usp_named_address *named) {
    const writer w = {out, style, named};
    bool is_json = style->layout == USP_LAYOUT_JSON || style->layout == USP_LAYOUT_LLVM_JSON;
    if (is_json) {
        put(&w, "{\"Address\":\"");
        put_address(&w, named->address, 1);
        put_json_string(&w, "\",\"ModuleName\":", named->module_name);
        put(&w, ",\"Symbol\":[");
    } else if (style->shows_address) {
        bool is_padded = style->layout == USP_LAYOUT_ADDR2LINE;
        put_address(&w, named->address, !is_padded ? 1 : named->word_size == 4 ? 8 : 16);
        put(&w, style->is_pretty ? ": " : "\n");
    }
    for (size_t i = 0; i < usp_max(named->count, 1); i++) {
        const usp_symbol *symbol = named->count ? &named->symbols[i] : &unknown;
        if (is_json)
            put_json(&w, symbol, i == 0);
        else if (style->layout == USP_LAYOUT_TEXT)
            put_text(&w, symbol);
        else
            put_as_other_tool(&w, symbol, i == 0);
    }
    if (is_json)
        put(&w, style->is_in_list ? "]}" : "]}\n");
    else if (style->layout == USP_LAYOUT_LLVM)
        put(&w, "\n");
}

void usp_write_symbols(FILE *out, const usp_symbol_style *style, const usp_named_address *named) {
    char buffer[USP_PRINTER_LEAST_SIZE];
    usp_printer printer = usp_printer_to_file(out, buffer, sizeof buffer);
    usp_put_symbols(&printer, style, named);
    usp_printer_flush(&printer);
}
