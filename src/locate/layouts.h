/* Where folders, stores and systems keep binaries and debug files. Each call offers paths until one
 * is taken, and says whether one was. */
#ifndef USP_LOCATE_LAYOUTS_H
#define USP_LOCATE_LAYOUTS_H

#include "locate/places.h"

bool usp_propose_in_folder(const usp_proposer *proposer, const usp_place *place);
/* Looks anywhere below a folder, under the file's usual names. Such a file is taken only if its
 * identity matches. */
bool usp_propose_in_subfolders(const usp_proposer *proposer, const usp_place *place);
/* Looks at the recorded paths, beside the binary, and in the system's debug folder. */
bool usp_propose_in_system(const usp_proposer *proposer);
/* Looks in those places within the container of the module's process, if it has one. */
bool usp_propose_in_own_root(const usp_proposer *proposer);

#endif
