/* Adds places, and looks for a file in them in order: in those on this machine that the user named,
 * in the system's own, in the named folders' subfolders, and then on servers. module/search.h
 * judges the files. */
#ifndef USP_LOCATE_LOCATOR_H
#define USP_LOCATE_LOCATOR_H

#include "locate/places.h"

/* Deinitialise the places after a failure too. */
usp_status usp_places_init(usp_places *places, usp_context *context,
                           const usp_context_options *options, usp_error *err);
/* Warns of each named file that belonged to no module, and of each server that gave nothing but
 * refusals. */
void usp_places_deinit(usp_places *places);
usp_status usp_places_add(usp_places *places, const char *place, usp_error *err);
/* Adds a folder whose layouts are searched, but not its subfolders. */
usp_status usp_places_add_store(usp_places *places, const char *folder, usp_error *err);
/* A server that has been added before gains the layouts. `headers` may be NULL. */
usp_status usp_places_add_server(usp_places *places, const char *url, unsigned layouts,
                                 const usp_header_line *headers, usp_error *err);

/* A locator's functions, whose state is a usp_places. */
void usp_places_find(void *places, const usp_searcher *searcher);
void usp_places_propose(void *places, const usp_file_request *request, usp_offer_fn *offer,
                        void *offer_state);

#endif
