#include "output/symbols.h"

#include "output/text.h"

#include <inttypes.h>

void usp_write_symbols_text(FILE *out, const usp_named_address *named) {
    if (named->count == 0)
        fprintf(out, "0x%" PRIx64 "  ??\n", named->address);
    for (size_t i = 0; i < named->count; i++) {
        const usp_symbol *symbol = &named->symbols[i];
        fprintf(out, "0x%" PRIx64 "  ", named->address);
        usp_write_plain(out, symbol->function ? symbol->function : "??", "");
        if (symbol->file) {
            fputs("  ", out);
            usp_write_plain(out, symbol->file, "");
            if (symbol->line)
                fprintf(out, ":%" PRIu32, symbol->line);
            if (symbol->line && symbol->column)
                fprintf(out, ":%" PRIu32, symbol->column);
        }
        fputs(symbol->flags & USP_SYMBOL_INLINED ? "  (inlined)\n" : "\n", out);
    }
}

void usp_write_symbols_json(FILE *out, const usp_named_address *named) {
    static const usp_symbol unknown = {0};
    fprintf(out, "{\"Address\":\"0x%" PRIx64 "\",\"ModuleName\":", named->address);
    usp_write_json_string(out, named->module_name, false);
    fputs(",\"Symbol\":[", out);
    for (size_t i = 0; i < usp_max(named->count, 1); i++) {
        const usp_symbol *symbol = named->count ? &named->symbols[i] : &unknown;
        fprintf(out, "%s{\"Column\":%" PRIu32 ",\"FileName\":", i ? "," : "", symbol->column);
        usp_write_json_string(out, symbol->file ? symbol->file : "", false);
        fputs(",\"FunctionName\":", out);
        usp_write_json_string(out, symbol->function ? symbol->function : "", false);
        fprintf(out, ",\"Line\":%" PRIu32 "}", symbol->line);
    }
    fputs("]}\n", out);
}
