/* The jitdump file in which a JIT compiler logs its code. Borrows the bytes and allocates nothing.
 * Little-endian only. Specification: jitdump-specification.txt in the kernel's tree. */
#ifndef USP_FORMAT_JITDUMP_H
#define USP_FORMAT_JITDUMP_H

#include "base/cursor.h"

enum {
    USP_JITDUMP_LOAD,
    USP_JITDUMP_MOVE,
    USP_JITDUMP_LINES,
    USP_JITDUMP_UNWINDING = 4,
};

typedef struct usp_jitdump_header {
    uint32_t pid;      /* as the process itself knows it */
    bool counts_ticks; /* the times are readings of a CPU's counter, not nanoseconds */
    bool is_from_v8;
} usp_jitdump_header;

typedef struct usp_jitdump_record {
    uint32_t kind;
    uint64_t time;
    usp_cursor body;
} usp_jitdump_record;

/* A function that was compiled or moved. */
typedef struct usp_jitdump_code {
    uint64_t start, size;
    uint64_t serial;  /* a move has the number of the function's load */
    const char *name; /* NULL for a move */
} usp_jitdump_code;

typedef struct usp_jitdump_line {
    uint64_t address;
    uint32_t line;
    const char *file;
} usp_jitdump_line;

/* Each takes its part off `bytes`. USP_E_MISSING, with nothing taken, if the part is not whole. */
usp_status usp_jitdump_take_header(usp_bytes *bytes, usp_jitdump_header *header, usp_error *err);
usp_status usp_jitdump_take_record(usp_bytes *bytes, usp_jitdump_record *record, usp_error *err);

/* Reads a load or a move. False if it is damaged. */
bool usp_jitdump_read_code(usp_jitdump_record record, usp_jitdump_code *code);

/* A record of lines and one of unwinding data both describe the next function to be loaded. */

/* Returns the number of lines, and leaves `body` at the first. Check the cursor after each line. */
uint64_t usp_jitdump_start_lines(usp_cursor *body, uint64_t *code_start);
usp_jitdump_line usp_jitdump_next_line(usp_cursor *body, const usp_jitdump_header *header);

/* The record's .eh_frame; empty if it has none, or is damaged. */
usp_bytes usp_jitdump_eh_frame(usp_cursor body);
/* The address of a function's .eh_frame, from which its relative addresses count. */
uint64_t usp_jitdump_eh_frame_address(uint64_t code_start, uint64_t code_size);

#endif
