/* A crash report in text while it is being read: its stacks, and what it says of its modules. A
 * reader fills in a draft, and puts the facts of the crash straight into the snapshot. The frames
 * get their modules and addresses only at the end, since a report may list its modules last. */
#ifndef USP_SOURCE_REPORT_DRAFT_H
#define USP_SOURCE_REPORT_DRAFT_H

#include "base/map.h"
#include "source/report/lines.h"
#include "source/report/scan.h"
#include "source/snapshot.h"

/* Which instruction a frame's address is of. */
typedef enum usp_address_kind {
    USP_ADDRESS_OF_RETURN,
    USP_ADDRESS_OF_STOP, /* where the thread was interrupted */
    USP_ADDRESS_OF_CALL, /* the report's writer has moved a return address back into its call */
} usp_address_kind;

typedef enum usp_offset_kind {
    USP_OFFSET_NONE,
    USP_OFFSET_INTO_MODULE,
    USP_OFFSET_AS_LINKED, /* an address of the file's own */
} usp_offset_kind;

/* A function and its source, as a report names them. Any part may be empty. */
typedef struct usp_reported_call {
    usp_bytes function, file;
    uint64_t line;
} usp_reported_call;

/* A module as a report gives it. */
typedef struct usp_reported_module {
    usp_bytes path; /* empty if there is no module */
    usp_identity identity;
    uint64_t archive_offset;
} usp_reported_module;

/* Where a report says that a frame is. Any part may be unknown. */
typedef struct usp_reported_place {
    usp_address_kind kind;
    bool has_address;
    uint64_t address;
    usp_offset_kind offset_kind;
    uint64_t offset;
    bool has_distance;
    uint64_t distance; /* from the start of its function */
} usp_reported_place;

typedef struct usp_reported_frame {
    uint64_t number; /* within its stack */
    usp_reported_place place;
    usp_reported_module module;
    usp_reported_call call;
} usp_reported_frame;

typedef struct usp_draft_frame {
    usp_reported_place place;
    size_t module;         /* 1 + an index of the draft's modules, or 0 */
    size_t next_in_module; /* 1 + an index of the draft's frames, or 0 */
    size_t first_call, call_count;
} usp_draft_frame;

typedef struct usp_draft_module {
    usp_module_spec spec;
    usp_loaded_module loaded;
    bool is_image;      /* the report gives its range */
    size_t first_frame; /* 1 + an index of the draft's frames, or 0 */
} usp_draft_module;

typedef struct usp_draft_stack {
    uint64_t thread_id;
    const char *name;
    bool has_crashed;
    bool is_history; /* it shows an earlier event, such as an allocation, and no thread */
    bool has_thrown; /* that event led to the crash, as the throwing of an exception does */
    usp_end end;
    uint64_t next_number;
    size_t first_frame, frame_count;
} usp_draft_stack;

typedef struct usp_draft {
    usp_snapshot *snapshot;
    usp_lines lines;
    const char *only_named_file; /* the one file that the user named, or NULL */

    /* For the reader to set. */
    usp_os os;                  /* if it is not set, the modules' names tell */
    const char *os_name;        /* in place of the usual one */
    const char *program;        /* the executable's name, if the report gives it */
    usp_saved_thread registers; /* of the crashed thread */
    /* The recorded paths are also those of this machine's own files, which are seldom the same
     * builds. A file without an identity must then fit the frames. */
    bool has_everyday_paths;
    bool hides_interruptions; /* the frame that a signal interrupted looks like a return address */
    size_t other_report_count;

    usp_draft_stack stack; /* the one that is being read */
    bool is_in_stack;
    USP_VECTOR(usp_draft_stack) stacks;
    USP_VECTOR(usp_draft_frame) frames;
    USP_VECTOR(usp_symbol) calls;
    USP_VECTOR(usp_draft_module) modules;
    usp_map module_numbers; /* by the hash of a path */
    usp_arena demangled;
} usp_draft;

/* Forgets all that was read, in favour of a report that starts here. */
void usp_draft_restart(usp_draft *draft);
void usp_draft_deinit(usp_draft *draft);

/* A trimmed copy of the text, cut to fit USP_PATH_SIZE, that lasts as long as the snapshot. NULL if
 * the text is empty. */
const char *usp_draft_keep(usp_draft *draft, usp_bytes text);
/* Adds to the program's last words, after a space. */
void usp_draft_add_message(usp_draft *draft, usp_bytes text);
/* Adds nothing if the value is empty. */
void usp_draft_annotate(usp_draft *draft, const char *key, usp_bytes value);

/* Both end the current stack, if there is one. */
void usp_draft_start_stack(usp_draft *draft, uint64_t thread_id, const char *name);
void usp_draft_end_stack(usp_draft *draft);
/* Forgets the frames of the current stack. */
void usp_draft_empty_stack(usp_draft *draft);

/* Adds a call that is inlined into the next frame. */
void usp_draft_add_inlined(usp_draft *draft, usp_reported_call call);
/* Passes over a frame whose number has been used, as logs repeat lines. A frame with the previous
 * frame's place, but another name, is taken for the function that the previous frame is inlined
 * into. */
void usp_draft_add_frame(usp_draft *draft, const usp_reported_frame *frame);
/* Says that the report leaves out these frames of the current stack. */
void usp_draft_warn_of_gap(usp_draft *draft, uint64_t first, uint64_t last);

/* Adds a module that owns the frames in a range, whatever they call it. The result is valid until
 * the next module is added, and is NULL if the range is impossible or a limit is reached. */
usp_draft_module *usp_draft_add_image(usp_draft *draft, const usp_reported_module *module,
                                      uint64_t address, uint64_t size);
/* Gives its identity to a module that frames have named without one. */
void usp_draft_identify(usp_draft *draft, const usp_reported_module *module);

/* The system that the modules' names point to. */
usp_os usp_draft_guess_os(const usp_draft *draft);

#endif
