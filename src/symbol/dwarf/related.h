/* The further files that DWARF refers to: dwz supplements, and .dwo and .dwp files. One that is
 * missing or of another build is noted as the module's problem, and costs only what it holds. */
#ifndef USP_SYMBOL_DWARF_RELATED_H
#define USP_SYMBOL_DWARF_RELATED_H

#include "symbol/dwarf/file.h"

/* Sets the file's supplement, if it names one. */
bool usp_dwarf_open_supplement(usp_dwarf_file *file);

/* The unit that holds a skeleton's entries. Any other unit, or a skeleton whose split unit is not
 * found, stands for itself. */
usp_dwarf_open_unit *usp_dwarf_split_unit(usp_dwarf_open_unit *unit);

/* A file that another refers to by a path of the machine that built it. */
typedef struct usp_dwarf_reference {
    const usp_binary *from;
    const char *path;
    const char *directory; /* that a relative path counts from; may be NULL */
    usp_bytes build_id;    /* may be empty */

    /* Gets each candidate, borrowed, until it returns USP_OK. */
    usp_status (*take)(void *context, usp_mapped_file *file, usp_error *err);
    void *context;
} usp_dwarf_reference;

/* Offers the file at that path under the sysroot, at the path itself, beside the file that refers
 * to it, and in the symbol places. The error is the most telling one. */
usp_status usp_dwarf_find_file(usp_dwarf_owner *owner, const usp_dwarf_reference *reference,
                               usp_error *err);

#endif
