/* Windows programs as Wine lays them out in a Linux process.
 *
 * Wine reserves anonymous memory for a PE image and maps its header page from the file. A section
 * is mapped from the file only if its offset there is page-aligned, and is otherwise copied, so
 * code usually looks anonymous. The header therefore claims all of SizeOfImage. */
#ifndef USP_RUNTIME_WINE_LOADER_H
#define USP_RUNTIME_WINE_LOADER_H

#include "runtime/loader.h"

extern const usp_loader usp_wine_loader;

#endif
