/* Where downloaded and unpacked files are kept. It is laid out as a store, and a file enters it in
 * one step, once it has proved to be whole and of the right build. Processes may share it. */
#ifndef USP_LOCATE_CACHE_H
#define USP_LOCATE_CACHE_H

#include "locate/places.h"
#include "os/output_file.h"

/* Those that return a bool say whether the search took a file. In errors, a file is called by its
 * `origin`. */

bool usp_cache_propose(const usp_proposer *proposer);

/* Opens a temporary file in the cache. Discard it, or pass it to usp_cache_keep. */
usp_status usp_cache_start(const usp_places *places, usp_output_file *file, usp_error *err);
bool usp_cache_keep(const usp_proposer *proposer, usp_output_file *file, const char *origin);

/* Keeps the file that is in a cabinet. */
bool usp_cache_unpack(const usp_proposer *proposer, const char *path, const char *origin);

/* That a server lacks a file is remembered for an hour. */
void usp_cache_note_miss(const usp_places *places, const char *url);
bool usp_cache_has_miss(const usp_places *places, const char *url);

#endif
