/* An allocator such as jemalloc has more ways in than malloc's family: its own operator new, and
 * functions such as mallocx. We cannot simply export those names. Programs test for mallocx to
 * learn whether they have jemalloc, and our operator new would displace that of a C++ library which
 * a C program opens later. So they are redirected, and only if the allocator has them. */
#ifndef USP_HEAP_PRELOAD_ALLOCATOR_HOOKS_H
#define USP_HEAP_PRELOAD_ALLOCATOR_HOOKS_H

/* Call it once, within a visit. */
void usp_hook_allocator(void);

#endif
