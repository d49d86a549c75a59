/* What an agent is to watch, and where its profiles are to go. All is borrowed, for as long as the
 * agent lives. */
#ifndef USP_AGENT_LINUX_OPTIONS_H
#define USP_AGENT_LINUX_OPTIONS_H

#include "source/source.h"

/* Only `url` is needed. The files are read anew for each request, unless they are pipes. */
typedef struct usp_receiver_options {
    const char *url; /* NULL if there is no such receiver */
    const char *headers_file, *token_file;
} usp_receiver_options;

typedef struct usp_agent_options {
    usp_source_options source; /* the agent supplies the sink */
    bool with_inlines;
    uint64_t interval_ns;
    const usp_label *labels; /* for every sample */
    size_t label_count;
    const char *service, *host; /* the names that receivers know these profiles by */

    const char *folder; /* may be NULL, as may `http` */
    uint64_t folder_size;
    const char *http; /* an address to serve at */
    usp_receiver_options pyroscope, otlp;
    const char *authorities; /* a PEM file of certificates to trust; NULL for the system's */
    size_t queue_size;       /* in bytes, for the folder and for each receiver */

    /* Hears what the operator should know. Any thread but the sampling one may call it. */
    void (*say)(bool is_warning, const char *message);
} usp_agent_options;

#endif
