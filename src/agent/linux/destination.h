/* A place that gets the profile of each interval: a folder, or a receiver of one protocol. Each
 * kind is one usp_destination_kind. An outbox does the queueing and the retrying for all of them.
 */
#ifndef USP_AGENT_LINUX_DESTINATION_H
#define USP_AGENT_LINUX_DESTINATION_H

#include "agent/linux/options.h"
#include "base/buffer.h"
#include "profile/profile.h"

#include <stdatomic.h>

enum { USP_DELIVERY_NOTE_SIZE = 512 };

/* One interval's profile, as a destination wants it. */
typedef struct usp_parcel {
    usp_buffer body;
    uint64_t start_calendar_ns, duration_ns;
    uint64_t sample_interval_ns;

    /* The outbox's own. */
    struct usp_parcel *next;
    uint64_t deliveries_at_failure; /* how many others had been delivered when it last failed */
    unsigned lone_failures;         /* failures that followed another parcel's delivery */
} usp_parcel;

typedef enum usp_delivery_outcome {
    USP_DELIVERED,
    USP_DELIVERY_FAILED,  /* the same parcel may succeed later */
    USP_DELIVERY_REFUSED, /* in whole or in part, and it must not be sent again */
} usp_delivery_outcome;

typedef struct usp_delivery {
    usp_delivery_outcome outcome;
    bool may_be_parcels_fault;         /* so that another parcel might not have failed */
    uint64_t retry_after_seconds;      /* the pause that the destination asks for, or 0 */
    char note[USP_DELIVERY_NOTE_SIZE]; /* for the operator, and free of secrets; may be empty */
} usp_delivery;

typedef struct usp_destination usp_destination;

typedef struct usp_destination_kind {
    const char *name; /* as its option is spelled, such as "otlp" */
    size_t size;      /* of the kind's own struct, which starts with a usp_destination */

    bool (*is_wanted)(const usp_agent_options *options);
    /* Gets a zeroed struct with its usp_destination filled in, and sets `place`. */
    usp_status (*open)(usp_destination *destination, usp_error *err);
    /* Runs after a failed open too. */
    void (*close)(usp_destination *destination);

    /* May run while another thread delivers, so it gets only the options. An empty `body` is not
     * delivered. NULL if the body is to be the profile as a .pb.gz file has it. */
    usp_status (*encode)(const usp_agent_options *options, const usp_profile *profile,
                         usp_buffer *body, usp_error *err);
    usp_delivery (*deliver)(usp_destination *destination, const usp_parcel *parcel);
} usp_destination_kind;

struct usp_destination {
    const usp_agent_options *options;
    const char *place; /* its path or URL */
    /* By usp_monotonic_ns: when a delivery is to be given up, since the agent is ending. */
    _Atomic uint64_t deadline;
};

extern const usp_destination_kind usp_destination_folder, usp_destination_pyroscope,
    usp_destination_otlp;

static inline usp_delivery usp_delivery_of_error(usp_delivery_outcome outcome,
                                                 const usp_error *err) {
    usp_delivery delivery = {.outcome = outcome};
    usp_error_format(err, delivery.note, sizeof delivery.note);
    return delivery;
}

#endif
