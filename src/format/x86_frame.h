/* How Windows x86 describes a stack frame. A PDB holds these as FrameData and FPO records, and a
 * Breakpad file holds copies as STACK WIN records. */
#ifndef USP_FORMAT_X86_FRAME_H
#define USP_FORMAT_X86_FRAME_H

#include "base/bytes.h"

typedef enum usp_x86_frame_kind {
    USP_X86_FRAME_PROGRAM,   /* a postfix program recovers the caller's registers */
    USP_X86_FRAME_KEEPS_EBP, /* only the sizes are known, and ebp is left alone */
    USP_X86_FRAME_SAVES_EBP, /* only the sizes are known, and ebp is among the saved registers */
    USP_X86_FRAME_CHAINED,   /* ebp points at a frame record */
} usp_x86_frame_kind;

typedef struct usp_x86_frame {
    uint64_t start, end;
    usp_x86_frame_kind kind;
    uint32_t prologue_size; /* of what is left of it at `start` */
    uint32_t parameter_size, saved_size, locals_size;
    usp_bytes program; /* borrowed */
} usp_x86_frame;

#endif
