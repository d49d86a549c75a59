/* A file that the user named, for whichever module it belongs to. The user expects it to be used,
 * so if it never is, a warning says why. */
#ifndef USP_LOCATE_NAMED_FILE_H
#define USP_LOCATE_NAMED_FILE_H

#include "locate/places.h"

/* Fails if the file cannot be read; only warns if it is of no use. */
usp_status usp_named_file_open(usp_places *places, const char *path, usp_named_file *file,
                               usp_error *err);
void usp_named_file_close(const usp_places *places, usp_named_file *file);

/* True if the file was taken. */
bool usp_propose_named_file(const usp_proposer *proposer, const usp_place *place);

#endif
