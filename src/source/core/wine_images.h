/* The PE images in a core of a Wine process. */
#ifndef USP_SOURCE_CORE_WINE_IMAGES_H
#define USP_SOURCE_CORE_WINE_IMAGES_H

#include "source/core/core.h"

/* Adds the image of which this mapping is the header, and returns its size; or 0 if it is none. */
uint64_t usp_core_add_wine_image(const usp_core *core, const usp_core_file *header);

#endif
