/* The place of a crash, as the files that look for its cause share it. */
#ifndef USP_SNAPSHOT_CRASH_SITE_H
#define USP_SNAPSHOT_CRASH_SITE_H

#include "base/safe_text.h"
#include "disassembly/disassembly.h"
#include "snapshot/named_stack.h"

enum { USP_CAUSE_SIZE = 1024 };

typedef struct usp_crash_site {
    const usp_snapshot *snapshot;
    const usp_minidump_exception *exception;
    const usp_arch *arch;
    const usp_registers *registers; /* NULL unless the pc and sp are known */
    const usp_named_frame *frames;  /* from the crashed one outwards */
    size_t frame_count;
    bool is_listed;    /* the input lists the frames, so their sp is not known */
    usp_memory memory; /* with the modules' code and constants */

    bool has_tried_instruction, has_instruction;
    usp_disassembly instruction;

    char text[USP_CAUSE_SIZE];
    bool is_stack_overflow;
} usp_crash_site;

/* The site must have registers. */
uint64_t usp_site_pc(const usp_crash_site *site);
uint64_t usp_site_sp(const usp_crash_site *site);

/* Memory for reading the names and tables that a compiler has made, but no variables. On Windows
 * some of those tables are among the writable data, so there it includes all that the modules'
 * files hold. */
usp_memory usp_site_descriptions(usp_crash_site *site);

/* The instruction at the pc, or NULL. It is decoded on first use. */
const usp_disassembly *usp_site_instruction(usp_crash_site *site);

/* Each adds to the text, and returns true, so that a finding can end with it. */
bool usp_site_say(usp_crash_site *site, const char *format, ...) USP_PRINTF(2, 3);
bool usp_site_say_instruction(usp_crash_site *site); /* adds nothing if it cannot be decoded */
bool usp_site_say_overflow(usp_crash_site *site);

/* Each usp_explain function adds the cause to the text and returns true, or adds nothing and
 * returns false. */

typedef struct usp_fault {
    uint64_t address;
    usp_fault_access access;
    bool is_mapped; /* so its protection forbade the access */
} usp_fault;

/* For a fault whose address the system has given. */
bool usp_explain_fault(usp_crash_site *site, usp_fault fault);
/* For an address that may be that of a fault, or be left from something else. */
bool usp_explain_possible_fault(usp_crash_site *site, uint64_t address);
/* For the general protection fault of x86, which comes without an address. */
bool usp_explain_protection_fault(usp_crash_site *site);
/* "read", "write" or "execution", as far as the input or the instruction shows; else "access". */
const char *usp_site_access_name(usp_crash_site *site, usp_fault fault);

bool usp_explain_bad_instruction(usp_crash_site *site);
bool usp_explain_trap(usp_crash_site *site);
bool usp_explain_division(usp_crash_site *site);

bool usp_explain_signal(usp_crash_site *site);
bool usp_explain_mach_exception(usp_crash_site *site);
bool usp_explain_windows_exception(usp_crash_site *site);

/* Gives the words as they are in the snapshot's memory, with a type still mangled. */
bool usp_site_find_last_words(usp_crash_site *site, usp_safe_text *words);

#endif
