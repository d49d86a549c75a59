/* Puts a draft's modules into the snapshot, and gives every frame an address. */
#ifndef USP_SOURCE_REPORT_PLACEMENT_H
#define USP_SOURCE_REPORT_PLACEMENT_H

#include "source/report/draft.h"

/* The snapshot has its address space by now. Afterwards a module's `loaded` borrows from the
 * snapshot, and is empty if the module was left out. */
void usp_place_modules(usp_draft *draft);

#endif
