/* Where folders, stores and systems keep binaries and debug files. Each call offers paths until one
 * is taken, and says whether one was. */
#ifndef USP_LOCATE_LAYOUTS_H
#define USP_LOCATE_LAYOUTS_H

#include "locate/places.h"

bool usp_propose_in_folder(const usp_proposer *proposer, const usp_place *place);
/* Anywhere below a folder, under the file's usual names. Only its identity speaks for such a file.
 */
bool usp_propose_in_subfolders(const usp_proposer *proposer, const usp_place *place);
/* At the recorded paths, beside the binary, and in the system's debug folder. */
bool usp_propose_in_system(const usp_proposer *proposer);
/* The same, but in the container of the module's process, if that has one. */
bool usp_propose_in_own_root(const usp_proposer *proposer);

#endif
