/* The formats that a profile can be read from. Each is one file, and one row in read.c. */
#ifndef USP_SAVED_READER_H
#define USP_SAVED_READER_H

#include "saved/builder.h"

/* Both functions get the file decompressed, and text as UTF-8 with no byte-order mark. */
typedef struct usp_profile_reader {
    bool (*recognises)(usp_bytes contents);
    usp_status (*read)(usp_profile_builder *builder, usp_bytes contents, usp_error *err);
} usp_profile_reader;

extern const usp_profile_reader usp_gperftools_reader, usp_pprof_reader, usp_page_reader,
    usp_folded_reader;

#endif
