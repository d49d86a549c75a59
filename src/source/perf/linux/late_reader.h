/* Reads the frames that a language keeps on its heap a moment after a sample, for a thread that may
 * be neither stopped nor copied. The thread has run on meanwhile, so those frames make a stack of
 * their own, and are never joined to the sample's native ones. Not thread-safe. */
#ifndef USP_SOURCE_PERF_LINUX_LATE_READER_H
#define USP_SOURCE_PERF_LINUX_LATE_READER_H

#include "source/process/processes.h"
#include "source/sample.h"

typedef enum usp_late_outcome {
    USP_LATE_HAS_FRAMES,
    USP_LATE_HAS_NONE, /* the thread runs no code of the language's */
    USP_LATE_IS_TORN,  /* the frames kept changing, or the sample was too long ago */
} usp_late_outcome;

/* Start one as `(usp_late_reader){.mixer.allocator = allocator}`. */
typedef struct usp_late_reader {
    usp_mixer mixer;
    USP_VECTOR(usp_entry) earlier; /* what the previous reading gave */
} usp_late_reader;

void usp_late_reader_deinit(usp_late_reader *reader);

/* If the thread has frames, makes them the sample's stack, which is valid until the next call. The
 * sample has registers. False when memory runs out. */
bool usp_late_reader_read(usp_late_reader *reader, usp_processes *processes, usp_sample *sample,
                          usp_late_outcome *outcome);

#endif
