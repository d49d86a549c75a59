/* Prints the STACK records of one stretch of code. One sweep serves one thread. */
#ifndef USP_OUTPUT_SYM_SWEEP_H
#define USP_OUTPUT_SYM_SWEEP_H

#include "machine/arch.h"
#include "output/printer.h"
#include "output/sym.h"

typedef struct usp_sym_sweep usp_sym_sweep;

typedef struct usp_sym_stretch {
    const usp_segment *segment;
    uint64_t start, end;     /* offsets into the module */
    uint64_t analysis_limit; /* in instructions */
    bool is_tentative;       /* so the sweep gives up at that limit */

    /* What a sweep takes from the stretch before, and leaves for the next. */
    uint64_t entry_end;    /* of the table's entry that the sweep is in */
    uint64_t padding_size; /* of the run of padding that the sweep is in */

    uint64_t analysis_spent;
    size_t record_count;
} usp_sym_stretch;

/* Borrows the subject. NULL when memory runs out. */
usp_sym_sweep *usp_sym_sweep_create(const usp_sym_subject *subject, const usp_arch *arch);
void usp_sym_sweep_destroy(usp_sym_sweep *sweep);

/* The first place after `at` where one stretch can end and the next start, or else `limit`. */
uint64_t usp_sym_sweep_find_break(usp_sym_sweep *sweep, uint64_t at, uint64_t limit);

/* False when memory runs out. */
bool usp_sym_sweep_run(usp_sym_sweep *sweep, usp_sym_stretch *stretch, usp_printer *out);

#endif
