/* An agent profiles running processes for as long as it is left to, an interval at a time. The
 * caller's thread samples, and waits for nothing else:
 *
 *     source ─► slicer ─► publisher ─┬─► outboxes ─► a folder, Pyroscope, OTLP
 *                                    └─► history ─► site
 *
 * The order of calls is: create, poll until satisfied, finish, destroy. */
#ifndef USP_AGENT_LINUX_AGENT_H
#define USP_AGENT_LINUX_AGENT_H

#include "agent/linux/publisher.h"

typedef struct usp_agent usp_agent;

/* Sampling starts at once. USP_E_ARG names the option that cannot be used. */
usp_status usp_agent_create(const usp_agent_options *options, usp_agent **agent, usp_error *err);
/* Gives the destinations a few seconds to take what is queued. */
void usp_agent_destroy(usp_agent *agent);

/* As in "http://127.0.0.1:6060"; NULL if nothing is served. */
const char *usp_agent_url(const usp_agent *agent);

/* Waits a short while at most, less if a signal arrives. `has_ended` says whether nothing is left
 * to follow. */
usp_status usp_agent_poll(usp_agent *agent, bool *has_ended, usp_error *err);

/* Ends the open interval, after a failed poll too. */
usp_status usp_agent_finish(usp_agent *agent, usp_agent_totals *totals, usp_error *err);

#endif
