/* What a binary's symbols tell about the way in which it allocates. */
#ifndef USP_SOURCE_ALLOC_LINUX_ALLOCATORS_H
#define USP_SOURCE_ALLOC_LINUX_ALLOCATORS_H

#include "source/account.h"

/* Warns in the account if a running program has an allocator linked in, which no preloaded library
 * can displace. This scans the program's whole symbol table. */
void usp_review_allocator(usp_module *program, uint32_t pid, usp_account *account);

bool usp_is_in_operator_new(const usp_entry *entry);

#endif
