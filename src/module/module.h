/* Modules, from the inside. Declaring one opens nothing: its files are searched for, and its
 * indexes built, on first use. Any of its files may be absent. */
#ifndef USP_MODULE_MODULE_H
#define USP_MODULE_MODULE_H

#include "module/spec.h"

/* Equal specs give the same module, until that module is destroyed or goes stale. The spec's
 * strings are copied. An archive is the one kind of file that is opened at once, since the module
 * takes the name of the library in the archive. */
usp_status usp_module_declare(usp_context *context, const usp_module_spec *spec,
                              usp_module **module, usp_error *err);

/* Releases a reference. Later declarations no longer find the module, so it goes with its last
 * reference instead of being kept for reuse. */
void usp_module_retire(usp_module *module);

usp_context *usp_module_context(const usp_module *module);
const usp_allocator *usp_module_allocator(const usp_module *module);
const usp_module_spec *usp_module_spec_of(const usp_module *module);

/* What to take off the file offsets of the module's mappings: where the module starts in an
 * archive, if it was declared by a mapping of that archive; else 0. */
uint64_t usp_module_archive_offset(const usp_module *module);

/* The file that the module was opened from, whatever its roles; NULL for a declared module. */
const usp_binary *usp_module_given_file(const usp_module *module);
/* The module's file in a role, searched for on first use. Borrowed; NULL if there is none. */
const usp_binary *usp_module_file(usp_module *module, usp_role role);
/* The binary, or else the DWARF file, which has the same sections and addresses; NULL if neither.
 */
const usp_binary *usp_module_file_with_layout(usp_module *module);
/* The search for the file in a role; NULL if none was needed, or memory ran out. */
const usp_search *usp_module_search(usp_module *module, usp_role role);
/* The same, but NULL if the search has not been made yet. */
const usp_search *usp_module_finished_search(usp_module *module, usp_role role);
/* Why the module's binary is absent, or what is damaged in it. NULL if all is well. */
const usp_error *usp_module_problem(usp_module *module);

/* Notes that memory or descriptors ran out while the module's files were read. Its users keep what
 * it has, and the next declaration makes a fresh module. */
void usp_module_note_shortage(usp_module *module);
bool usp_module_has_met_shortage(usp_module *module);

/* Counts a file that one of the module's indexes keeps open towards the context's budget. */
void usp_module_charge_for_file(usp_module *module, uint64_t size);
/* Charges for a file that the module's debug data refers to, and notes it as one that may
 * change. */
void usp_module_add_related_file(usp_module *module, usp_mapped_file *file);

/* Something that a higher layer derives from a module and keeps with it. */
typedef struct usp_index_type {
    size_t size;
    /* Gets zeroed memory, and may be NULL if that is all that the index needs. False when memory
     * runs out. May run in several threads at once; the result of one of them is kept. */
    bool (*init)(void *index, usp_module *module);
    /* Runs after a failed init too, and before that of any index that init used. May be NULL. */
    void (*deinit)(void *index, const usp_allocator *allocator);
} usp_index_type;

/* The module's one index of a static type, built on first use. NULL when memory runs out. */
void *usp_module_index(usp_module *module, const usp_index_type *type);

#endif
