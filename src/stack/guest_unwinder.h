/* What the library's own sources ask of a guest unwinder beyond its public interface. */
#ifndef USP_STACK_GUEST_UNWINDER_H
#define USP_STACK_GUEST_UNWINDER_H

#include <stdbool.h>
#include <unspool/guest.h>

/* The module that the unwinder was created for. */
usp_module *usp_guest_unwinder_module(const usp_guest_unwinder *unwinder);

/* Gives the address of a site that a walk has returned: an offset into the module's code, or the
 * runtime's own number for that code. False for a site that is in no module's code, such as a frame
 * of an interpreted language. */
bool usp_guest_site_offset(const usp_guest_unwinder *unwinder, uint32_t site, uint64_t *offset);

#endif
