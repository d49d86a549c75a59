/* Where downloaded and unpacked files are kept. It is laid out as a store, and a file enters it in
 * one step, once it has proved to be whole and of the right build. Processes may share it. */
#ifndef USP_LOCATE_CACHE_H
#define USP_LOCATE_CACHE_H

#include "locate/places.h"
#include "os/output_file.h"

/* A file that is not in the cache yet. */
typedef struct usp_incoming_file {
    usp_output_file output;
    char origin[USP_PATH_SIZE]; /* its URL or its cabinet, fit to be shown */
    bool is_end_marked;         /* its source said how long it is */
} usp_incoming_file;

/* A path in the cache's folder, even if downloads have been moved. False if there is no folder. */
bool usp_cache_usual_path(const usp_places *places, const char *relative, char path[USP_PATH_SIZE]);

/* The functions that take a proposer return whether the search took a file. */

bool usp_cache_propose(const usp_proposer *proposer);
/* A last resort: also offers a cached Breakpad file that ends within a line, and so may be cut
 * short. Earlier versions kept such files. */
bool usp_cache_propose_doubtful(const usp_proposer *proposer);

/* Opens a temporary file in the cache. Discard it, or pass it to usp_cache_keep. */
usp_status usp_cache_start(const usp_places *places, usp_output_file *file, usp_error *err);
/* Checks an incoming file, moves it into the cache and offers it. A file that cannot be proved
 * whole serves this search, and is not kept. */
bool usp_cache_keep(const usp_proposer *proposer, usp_incoming_file *file);

/* Unpacks the cabinet at `path`, and passes its file to usp_cache_keep. */
bool usp_cache_unpack(const usp_proposer *proposer, const char *path, const char *origin);

/* That a server lacks a file is remembered for an hour. The headers count too, since with other
 * credentials the server may have the file. */
void usp_cache_note_miss(const usp_places *places, const char *url, const usp_header_line *headers);
bool usp_cache_has_miss(const usp_places *places, const char *url, const usp_header_line *headers);

#endif
