/* Writes what is known about one address, in unspool's own layout and in llvm-symbolizer's JSON. */
#ifndef USP_OUTPUT_SYMBOLS_H
#define USP_OUTPUT_SYMBOLS_H

#include <stdio.h>
#include <unspool/symbol.h>

typedef struct usp_named_address {
    const char *module_name;
    uint64_t address; /* as it was asked for */
    uint64_t base;    /* what turns an offset into the module into such an address */
    const usp_symbol *symbols;
    size_t count;
} usp_named_address;

/* A line for each call, innermost first. */
void usp_write_symbols_text(FILE *out, const usp_named_address *named);
/* One line. An address of which nothing is known has one symbol with empty fields. */
void usp_write_symbols_json(FILE *out, const usp_named_address *named);

#endif
