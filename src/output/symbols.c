/* Bulk symbolizing writes hundreds of megabytes, and printf would take most of its time. So an
 * answer is put together in a buffer, and only unusual text takes the way through output/text.h. */
#include "output/symbols.h"

#include "base/text.h"
#include "output/text.h"

typedef struct writer {
    FILE *out;
    const usp_symbol_style *style;
    const usp_named_address *named;
    size_t used;
    char buffer[1024];
} writer;

static const usp_symbol unknown = {.function_offset = USP_NO_OFFSET};

static void flush(writer *w) {
    fwrite(w->buffer, 1, w->used, w->out);
    w->used = 0;
}

static inline void put_bytes(writer *w, const char *bytes, size_t size) {
    if (size > sizeof w->buffer - w->used)
        flush(w);
    if (size > sizeof w->buffer) {
        fwrite(bytes, 1, size, w->out);
    } else {
        memcpy(w->buffer + w->used, bytes, size);
        w->used += size;
    }
}

static inline void put(writer *w, const char *text) {
    put_bytes(w, text, strlen(text));
}

static inline void put_number(writer *w, uint64_t number, unsigned radix, size_t least_digits) {
    char digits[20];
    size_t start = sizeof digits;
    for (; number || sizeof digits - start < least_digits; number /= radix)
        digits[--start] = "0123456789abcdef"[number % radix];
    put_bytes(w, digits + start, sizeof digits - start);
}

static void put_decimal(writer *w, const char *prefix, uint32_t number) {
    put(w, prefix);
    put_number(w, number, 10, 1);
}

static void put_address(writer *w, uint64_t address, size_t least_digits) {
    put(w, "0x");
    put_number(w, address, 16, least_digits);
}

/* Printable ASCII with nothing that JSON escapes, tested 16 bytes at a time. */
static bool is_ordinary(const char *text, size_t size) {
    typedef uint8_t block __attribute__((vector_size(16)));
    block found = {0};
    block next = {0};
    if (size < sizeof next)
        memcpy(memset(&next, ' ', sizeof next), text, size);
    size_t at = 0;
    do {
        if (size >= sizeof next)
            memcpy(&next, text + usp_min(at, size - sizeof next), sizeof next);
        found |= (block)((next < ' ') | (next > '~') | (next == '"') | (next == '\\'));
        at += sizeof next;
    } while (at < size);
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    return (halves[0] | halves[1]) == 0;
}

static void put_name(writer *w, const char *name) {
    const char *text = name ? name : "??";
    size_t size = strlen(text);
    if (is_ordinary(text, size)) {
        put_bytes(w, text, size);
    } else {
        flush(w);
        usp_write_plain(w->out, text, "");
    }
}

static void put_json_string(writer *w, const char *key, const char *value) {
    const char *text = value ? value : "";
    size_t size = strlen(text);
    put(w, key);
    if (is_ordinary(text, size)) {
        put(w, "\"");
        put_bytes(w, text, size);
        put(w, "\"");
    } else {
        flush(w);
        usp_write_json_string(w->out, text, false);
    }
}

static const char *file_of(const writer *w, const usp_symbol *symbol) {
    return symbol->file && w->style->strips_folders ? usp_base_name(symbol->file) : symbol->file;
}

static void put_text(writer *w, const usp_symbol *symbol) {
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

static void put_json(writer *w, const usp_symbol *symbol, bool is_first) {
    bool has_all_keys = w->style->layout == USP_LAYOUT_LLVM_JSON;
    put_decimal(w, is_first ? "{\"Column\":" : ",{\"Column\":", symbol->column);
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

static void put_verbose_place(writer *w, const usp_symbol *symbol) {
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
static void put_as_other_tool(writer *w, const usp_symbol *symbol, bool is_first) {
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

void usp_write_symbols(FILE *out, const usp_symbol_style *style, const usp_named_address *named) {
    writer w;
    w.out = out;
    w.style = style;
    w.named = named;
    w.used = 0;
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
    flush(&w);
}
