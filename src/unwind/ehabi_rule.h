/* ARM EHABI: turns an entry's opcodes into a rule, for ARM and Thumb alike. They describe only the
 * body of a function. Takes no locks and allocates nothing. */
#ifndef USP_UNWIND_EHABI_RULE_H
#define USP_UNWIND_EHABI_RULE_H

#include "format/elf/exidx.h"
#include "unwind/table.h"

/* Fills all of `entry` but its bounds. `words` are the bytes from `found->words_address` on. */
usp_status usp_ehabi_translate(const usp_exidx_entry *found, usp_bytes words,
                               usp_table_entry *entry, usp_error *err);

#endif
