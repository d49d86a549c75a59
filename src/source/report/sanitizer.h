/* A sanitizer's report within another report. */
#ifndef USP_SOURCE_REPORT_SANITIZER_H
#define USP_SOURCE_REPORT_SANITIZER_H

#include "source/report/draft.h"

/* Looks in `lines` for a sanitizer's report on the draft's process. Its finding becomes the crash's
 * reason and message, and its stacks are added as histories. */
void usp_add_quoted_sanitizer_report(usp_draft *draft, usp_lines lines);

#endif
