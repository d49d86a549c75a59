/* Asks the servers that the user named: debuginfod, and Microsoft or Breakpad stores over HTTP.
 * Each call says whether the search took a file. One download runs at a time. */
#ifndef USP_LOCATE_SERVERS_H
#define USP_LOCATE_SERVERS_H

#include "locate/places.h"

/* Looks in the cache first, and asks for nothing that the module can do without. */
bool usp_propose_from_servers(const usp_proposer *proposer);

/* Fetches the target of the file.ptr at `origin` if it is on a named server; else says why not. */
bool usp_propose_pointed_url(const usp_proposer *proposer, const char *origin, const char *target);

#endif
