/* Downloads one URL into a temporary file of the cache. This decides when a request is made again,
 * and when a failing server is left alone. The caller holds the download lock. */
#ifndef USP_LOCATE_DOWNLOAD_H
#define USP_LOCATE_DOWNLOAD_H

#include "locate/cache.h"

typedef enum usp_outcome {
    USP_OUTCOME_FILE,   /* the caller keeps or discards the file */
    USP_OUTCOME_ABSENT, /* the server may still have the file under another name */
    USP_OUTCOME_FAILED,
} usp_outcome;

/* Any outcome other than a file is noted in the search, and a fault is warned of. */
usp_outcome usp_download(const usp_proposer *proposer, usp_server *server, const char *url,
                         usp_incoming_file *file);

/* Warns of a server that has forbidden all that it was asked for. */
void usp_warn_if_forbidding(const usp_places *places, const usp_place *place);

#endif
