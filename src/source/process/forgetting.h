/* Keeps a table of processes small, for a source that watches for weeks. */
#ifndef USP_SOURCE_PROCESS_FORGETTING_H
#define USP_SOURCE_PROCESS_FORGETTING_H

#include "source/process/processes.h"

/* Starts the table's next period. It drops the processes that are gone, and those that have been
 * idle for long if `forgets_idle_ones`; they are adopted again when they next run. The names that
 * the table has given out are no longer valid. */
usp_status usp_processes_end_period(usp_processes *processes, bool forgets_idle_ones,
                                    usp_error *err);

#endif
