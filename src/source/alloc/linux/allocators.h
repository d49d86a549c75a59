/* What a binary's symbols tell about the way in which it allocates. */
#ifndef USP_SOURCE_ALLOC_LINUX_ALLOCATORS_H
#define USP_SOURCE_ALLOC_LINUX_ALLOCATORS_H

#include "stack/entry.h"

/* Whether the program has an allocator linked in, which no preloaded library can displace. It reads
 * through the program's symbol table. */
bool usp_has_own_allocator(usp_module *program);

bool usp_is_in_operator_new(const usp_entry *entry);

#endif
