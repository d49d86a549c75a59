/* The loading that all crash reports in text share. */
#ifndef USP_SOURCE_REPORT_LOAD_H
#define USP_SOURCE_REPORT_LOAD_H

#include "source/report/draft.h"
#include "source/snapshot_loader.h"

/* Reads the draft's lines into the draft. */
typedef usp_status usp_report_reader(usp_draft *draft, usp_error *err);

usp_status usp_load_report(usp_snapshot *snapshot, const usp_snapshot_input *input,
                           usp_report_reader *read, usp_error *err);

#endif
