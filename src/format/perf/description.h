/* What a recording says about itself: its events, its machine and the build IDs of its files.
 * A perf.data file has this in its header and in feature sections after the data; a piped
 * recording has it in records. Specification: perf.data-file-format.txt in the kernel's tree. */
#ifndef USP_FORMAT_PERF_DESCRIPTION_H
#define USP_FORMAT_PERF_DESCRIPTION_H

#include "base/interner.h"
#include "format/perf/event.h"
#include "format/perf/trace_records.h"

#include <unspool/machine.h>

typedef struct usp_perf_description {
    USP_VECTOR(usp_perf_event) events;
    usp_cpu machine;
    const char *kernel_release; /* NULL if it is not known */
    const char *cpu_model;      /* the same; as "GenuineIntel,6,61,4" */
    usp_perf_clock clock;
    bool is_from_simpleperf;
    bool may_lack_events; /* the records that describe a piped recording's events are damaged */

    usp_map event_by_id;
    usp_interner text;
    usp_map build_id_by_path; /* both by their number in `text` */
} usp_perf_description;

void usp_perf_description_init(usp_perf_description *description, const usp_allocator *allocator);
void usp_perf_description_deinit(usp_perf_description *description);

/* `ids` are the 64-bit numbers by which records refer to the event. */
usp_status usp_perf_add_event(usp_perf_description *description,
                              const usp_perf_attributes *attributes, usp_bytes ids, usp_error *err);

enum { USP_PERF_PIPE_HEADER_SIZE = 16 };

/* Whether a file that begins with `start` is a recording, though perhaps of a kind that we
 * refuse. */
bool usp_perf_has_magic(usp_bytes start);
/* Looks at the start of a recording, of which a pipe's header is enough. */
usp_status usp_perf_recognise(usp_bytes start, bool *is_piped, usp_error *err);

typedef struct usp_perf_data_section {
    uint64_t offset;
    usp_bytes bytes;
    bool is_cut_short; /* the file ends before all of the recording does */
} usp_perf_data_section;

/* Reads the header and the features of a whole recording that is not piped. */
usp_status usp_perf_describe_file(usp_perf_description *description, usp_bytes file,
                                  usp_perf_data_section *data, usp_error *err);

/* Takes what a record of the perf tool's own says, if anything. */
usp_status usp_perf_describe_record(usp_perf_description *description,
                                    const usp_perf_record *record, usp_error *err);

/* The index of the record's event. False if there is none. */
bool usp_perf_event_of(usp_perf_description *description, const usp_perf_record *record,
                       size_t *index);

/* The index of the event that has this id. False if there is none. */
bool usp_perf_event_with_id(usp_perf_description *description, uint64_t id, size_t *index);

/* The build ID of the file at `path`; empty if none was recorded. */
usp_bytes usp_perf_build_id_of(usp_perf_description *description, const char *path);

#endif
