/* A walked stack of this process with each frame's module, and the record in which a crashing
 * process hands that to another for naming. Async-signal-safe.
 *
 * The record is text, with hexadecimal numbers:
 *     unspool-trace-1 CPU END PID [SP]...
 *     INDEX PC FLAGS METHOD LOAD_ADDRESS TIMESTAMP IMAGE_SIZE xBUILD_ID PATH      (for each frame)
 *
 * The stack pointers are those of the first frames. They are in the head because the handler and
 * the naming program may be of different releases, and older readers ignore the rest of that line.
 */
#ifndef USP_SELF_BACKTRACE_RECORD_H
#define USP_SELF_BACKTRACE_RECORD_H

#include "base/safe_text.h"
#include "base/text.h"
#include "module/identity.h"

#include <unspool/walk.h>

enum {
    USP_BACKTRACE_MAX_DEPTH = 1 << 20,
    /* Of a stack that is deeper than this, only the two ends are shown. */
    USP_BACKTRACE_MAX_SHOWN = 256,
};

/* The namer gives this warning if the process runs a language, but may not be read. */
#define USP_BACKTRACE_REFUSAL                                                                      \
    "the language's frames are missing: the process's memory may not be read"

typedef struct usp_backtrace_head {
    usp_cpu cpu;
    usp_end end;
    uint64_t pid;
    usp_bytes stack_pointers; /* of a head that has been read, as text; may be empty */
} usp_backtrace_head;

typedef struct usp_placed_frame {
    size_t index;
    usp_frame frame;
    uint64_t load_address; /* of its module; 0 if it is in none */
    usp_identity identity;
    char path[USP_PATH_SIZE];
} usp_placed_frame;

/* The index of the frame that is shown after the one at `index`, in a stack of `count`. */
size_t usp_backtrace_next_shown(size_t index, size_t count);

/* Goes through the frames to show. `placed` starts out zeroed, and `position` at 0. */
bool usp_backtrace_next_frame(const usp_frame *frames, size_t count, size_t *position,
                              usp_placed_frame *placed);

void usp_backtrace_record_add_head(usp_safe_text *record, const usp_backtrace_head *head,
                                   const usp_frame *frames, size_t count);
void usp_backtrace_record_add_frame(usp_safe_text *record, const usp_placed_frame *placed);

/* Each of these two functions takes one line off `record`. False at its end, or if the line is
 * malformed. */
bool usp_backtrace_record_take_head(usp_bytes *record, usp_backtrace_head *head);
bool usp_backtrace_record_take_frame(usp_bytes *record, usp_placed_frame *placed);

#endif
