/* Answers for one address from the one unit that .debug_aranges gives for it. It builds no index of
 * the file, and decompresses .debug_info only as far as that unit. This is a shortcut to the result
 * of usp_dwarf_file_lookup in the whole file, and the tests hold the two equal. */
#ifndef USP_SYMBOL_DWARF_GLANCE_H
#define USP_SYMBOL_DWARF_GLANCE_H

#include "module/symbol_query.h"

/* As usp_dwarf_file_lookup, with all strings in the query's `text`. False, with nothing appended,
 * if the answer takes more than a glance or memory runs out. */
bool usp_dwarf_glance(const usp_binary *binary, usp_symbol_query *query, uint64_t address);

#endif
