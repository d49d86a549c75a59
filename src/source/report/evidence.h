/* What a module's file shows about the frames that a report puts in it: where the module was
 * loaded, whether the file can be of the same build, and which frames a signal interrupted. */
#ifndef USP_SOURCE_REPORT_EVIDENCE_H
#define USP_SOURCE_REPORT_EVIDENCE_H

#include "source/report/draft.h"

/* Modules are loaded at multiples of this, whatever the size of the target's pages. */
enum { USP_LOAD_ALIGNMENT = 4096 };

/* Finds the one load address at which frames lie in the functions that the report names. */
bool usp_infer_load_address(usp_draft *draft, const usp_draft_module *module, uint64_t *address);

/* The functions below need the frames to have their addresses. */

/* False if most of the module's return addresses follow no call in `binary`. */
bool usp_frames_fit_code(const usp_draft *draft, const usp_draft_module *module,
                         const usp_binary *binary);
/* Corrects the kinds of a signal's trampoline and of the frame that the signal interrupted. */
void usp_find_interruptions(usp_draft *draft);

#endif
