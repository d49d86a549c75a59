/* The symbol places that other tools' environment variables name. */
#ifndef USP_LOCATE_ENVIRONMENT_H
#define USP_LOCATE_ENVIRONMENT_H

#include "locate/places.h"

/* Fails only for want of memory: these variables serve other tools and systems too. */
usp_status usp_places_add_environment(usp_places *places, usp_error *err);

#endif
