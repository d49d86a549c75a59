/* Serves a guest's profiles over HTTP, at the paths that Go's net/http/pprof uses. It shares the
 * sampler's thread, so it never blocks on a client. */
#ifndef USP_CLI_LINUX_PPROF_SERVER_H
#define USP_CLI_LINUX_PPROF_SERVER_H

#include "source/source.h"

typedef struct cli_pprof_server cli_pprof_server;

/* `address` is "PORT", ":PORT" or "HOST:PORT". USP_E_ARG if it is none of those. */
usp_status cli_pprof_server_create(const char *address, usp_context *context, bool with_inlines,
                                   cli_pprof_server **server, usp_error *err);
/* Clients that wait for a CPU profile get the samples taken so far. */
void cli_pprof_server_destroy(cli_pprof_server *server);

/* Call this before the first sample and the first wait. The source must outlive the server. */
void cli_pprof_server_set_source(cli_pprof_server *server, const usp_source *source);
/* Call this with each of the source's samples. */
usp_status cli_pprof_server_add(cli_pprof_server *server, const usp_sample *sample, usp_error *err);

/* As in "http://127.0.0.1:6060". */
const char *cli_pprof_server_url(const cli_pprof_server *server);

/* Waits for at most `wait_ns`, and serves the requests that are ready. */
void cli_pprof_server_wait(cli_pprof_server *server, uint64_t wait_ns);

#endif
