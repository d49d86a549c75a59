/* What an agent serves, on a thread of its own: the page, pprof for scrapers, and its metrics. */
#ifndef USP_AGENT_LINUX_SITE_H
#define USP_AGENT_LINUX_SITE_H

#include "agent/linux/publisher.h"
#include "net/linux/server.h"

/* All zero is a site that is not open. */
typedef struct usp_site {
    usp_publisher *publisher; /* borrowed; it has a history */
    usp_server *server;
    bool is_only_for_localhost;
    usp_task task;
    atomic_bool is_closing;
    /* For the sampling thread: a slice that started before this time is to be cut. */
    _Atomic uint64_t wanted_cut_time;
    uint64_t rest_end_time; /* no profile is put together before this */
} usp_site;

/* The site stays in place. Close it after a failure too. */
usp_status usp_site_open(usp_site *site, const char *address, usp_publisher *publisher,
                         usp_error *err);
/* Clients that wait for a profile get what there is. */
void usp_site_close(usp_site *site);

#endif
