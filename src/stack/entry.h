/* The one form in which a stack passes from walks and sources to the namer: a list of entries. An
 * entry says whose code a frame is in, where in that code, and how the frame was found. It no
 * longer depends on the process's address space, so it can be named long after the process has
 * changed. */
#ifndef USP_STACK_ENTRY_H
#define USP_STACK_ENTRY_H

#include "module/address_space.h"
#include "stack/end.h"
#include "stack/jit.h"
#include "stack/kernel.h"
#include "stack/languages.h"

typedef enum usp_owner_kind {
    USP_OWNER_UNKNOWN,      /* nothing is known to be mapped there; the place is an address */
    USP_OWNER_MODULE,       /* the place is an offset into the module */
    USP_OWNER_KERNEL,       /* the place is an address */
    USP_OWNER_JIT,          /* generated code of no known function; the place is an address */
    USP_OWNER_JIT_FUNCTION, /* the place is an address */
    USP_OWNER_GUEST,        /* the place is one of the guest unwinder's sites */
    USP_OWNER_LANGUAGE,     /* the place is the number of one of a process's language frames */
    USP_OWNER_NAME,         /* no code, but a name that a source gives, such as "[futex]" */
    USP_OWNER_GAP, /* frames are missing here; the place is the usp_stack_end that says why */
} usp_owner_kind;

/* Borrowed. A kernel, a guest or a name lasts as long as the source that made the entry, and a
 * JIT's function as long as that JIT. */
typedef union usp_owner {
    usp_module *module;
    usp_kernel_code *kernel;
    usp_jit *jit;
    const usp_jit_code *jit_function;
    struct usp_guest_unwinder *guest;
    usp_languages *languages;
    const char *name;
    void *any; /* NULL if the owner is unknown */
} usp_owner;

typedef struct usp_entry {
    usp_owner owner;
    uint64_t place; /* within the call, for a frame that has a return address */
    usp_owner_kind kind;
    usp_method method;
} usp_entry;

typedef struct usp_stack {
    const usp_entry *entries; /* outermost first */
    size_t count;
    /* So many outer entries are known to equal those of the previous stack from the same source.
     * This only saves work, and 0 is always right. */
    size_t unchanged_count;
    usp_stack_end end; /* why no entry comes before the first */
} usp_stack;

/* The entry for a frame of a process. `jit` owns the process's anonymous code, and may be NULL. */
usp_entry usp_entry_of_frame(const usp_address_space *space, usp_jit *jit, const usp_frame *frame);

/* If the entry is a JIT's, makes it the entry of the function that was at its address at `time`,
 * as far as the JIT's files have been read. Returns what was found, which may be nothing. */
usp_jit_match usp_entry_find_jit_function(usp_entry *entry, uint64_t time);

usp_entry usp_entry_of_gap(usp_stack_end reason);

static inline usp_entry usp_entry_of_name(const char *name) {
    return (usp_entry){.owner.name = name, .kind = USP_OWNER_NAME};
}

/* These keep the entries' modules, JITs and languages alive, and let them go again. */
void usp_entries_retain(const usp_entry *entries, size_t count);
void usp_entries_release(const usp_entry *entries, size_t count);

#endif
