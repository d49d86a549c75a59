/* Writes what is known about addresses, in unspool's own layout and in those of other tools. */
#ifndef USP_OUTPUT_SYMBOLS_H
#define USP_OUTPUT_SYMBOLS_H

#include "output/printer.h"

#include <unspool/symbol.h>

typedef enum usp_symbol_layout {
    USP_LAYOUT_TEXT,      /* a line for each call */
    USP_LAYOUT_JSON,      /* a line for each address */
    USP_LAYOUT_LLVM_JSON, /* the same, with all the keys that llvm-symbolizer writes */
    USP_LAYOUT_LLVM,
    USP_LAYOUT_LLVM_GNU, /* llvm-symbolizer's imitation of addr2line */
    USP_LAYOUT_ADDR2LINE,
} usp_symbol_layout;

/* All but the layout are options of the other tools. */
typedef struct usp_symbol_style {
    usp_symbol_layout layout;
    bool shows_address, hides_functions, strips_folders, is_pretty, is_verbose;
    bool is_in_list; /* of JSON, so no answer ends a line */
} usp_symbol_style;

typedef struct usp_named_address {
    const char *module_name;
    uint64_t address; /* as it was asked for */
    uint64_t base;    /* what turns an offset into the module into such an address */
    uint8_t word_size;
    const usp_symbol *symbols; /* innermost first */
    size_t count;
} usp_named_address;

void usp_put_symbols(usp_printer *out, const usp_symbol_style *style,
                     const usp_named_address *named);
void usp_write_symbols(FILE *out, const usp_symbol_style *style, const usp_named_address *named);

#endif
