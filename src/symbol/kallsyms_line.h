/* One line of a kallsyms list: an address, a letter for the type, a name, and perhaps a module.
 *
 * A kernel has some hundred thousand of them, nearly all of one form. usp_kallsyms_take_usual_line
 * is a fast path for that form, and gives what usp_kallsyms_take_line would. */
#ifndef USP_SYMBOL_KALLSYMS_LINE_H
#define USP_SYMBOL_KALLSYMS_LINE_H

#include "base/bytes.h"

typedef struct usp_kernel_symbol {
    uint64_t address; /* 0 if the line names no symbol, or the kernel hides its addresses */
    usp_bytes name;
    uint8_t type;
    bool is_in_module;
} usp_kernel_symbol;

/* False at the end of the text. */
bool usp_kallsyms_take_line(usp_bytes *text, usp_kernel_symbol *symbol);
/* False, with the text unchanged, if its next line is of another form. */
bool usp_kallsyms_take_usual_line(usp_bytes *text, usp_kernel_symbol *symbol);

#endif
