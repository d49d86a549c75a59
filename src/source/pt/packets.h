/* A stream's packets, decoded by libipt's query decoder into the outcomes of branches and the
 * events between them. libipt is loaded on first use. Specification: Intel SDM volume 3, "Intel
 * Processor Trace", and libipt's howto_libipt.md.
 * An event comes up as soon as the outcomes before it are used up, which is before the code has
 * reached the place where it happens. */
#ifndef USP_SOURCE_PT_PACKETS_H
#define USP_SOURCE_PT_PACKETS_H

#include "source/pt/gap.h"
#include "source/pt/window.h"

typedef enum usp_pt_event_kind {
    USP_PT_NOTHING,
    USP_PT_ENTER,     /* user code goes on at `to` */
    USP_PT_LEAVE,     /* by the next branch that can, for `to` */
    USP_PT_INTERRUPT, /* before the instruction `at`; to the kernel, or else to `to` */
    USP_PT_STATUS,    /* the periodic report that the code is at `to` */
    USP_PT_MODE,      /* from `to` on */
    USP_PT_BREAK,     /* a gap, after which the code is at `to` */
    USP_PT_END,
} usp_pt_event_kind;

/* Addresses that the trace does not give are 0. */
typedef struct usp_pt_event {
    usp_pt_event_kind kind;
    uint64_t at, to;
    bool is_64_bit; /* for a status or mode */
    usp_pt_gap gap;
} usp_pt_event;

typedef struct usp_pt_packets {
    bool has_event; /* else the outcome of a branch is next */

    const struct usp_libipt *library;
    struct pt_query_decoder *decoder;
    int (*query_condition)(struct pt_query_decoder *decoder, int *is_taken);
    int status;             /* libipt's latest */
    bool has_run_out;       /* what was rejected is only the piece's end, within a packet */
    size_t next_search;     /* for a PSB in the piece */
    uint64_t repeats_until; /* the time up to which a snapshot holds what the last one did */
    usp_pt_window window;
} usp_pt_packets;

/* USP_E_UNSUPPORTED if libipt is absent, from the build or from this machine. */
usp_status usp_libipt_load(const usp_allocator *allocator, struct usp_libipt **library,
                           usp_error *err);

static inline void usp_pt_packets_init(usp_pt_packets *packets, const struct usp_libipt *library,
                                       const usp_pt_recording *recording,
                                       const usp_pt_stream *stream) {
    *packets = (usp_pt_packets){.has_event = true,
                                .library = library,
                                .window = {.recording = recording, .stream = stream}};
}

void usp_pt_packets_deinit(usp_pt_packets *packets);

/* Takes the next event; call it only while `has_event` is set. False when memory runs out. */
bool usp_pt_packets_event(usp_pt_packets *packets, usp_pt_event *event);

/* Records the status that libipt gave for one of the queries below. False if the query failed. */
bool usp_pt_packets_take_status(usp_pt_packets *packets, int status);

/* Each is false if the next outcome is not of its kind. */
bool usp_pt_packets_target(usp_pt_packets *packets, uint64_t *target);

static inline bool usp_pt_packets_condition(usp_pt_packets *packets, bool *is_taken) {
    int taken = 0;
    int status = packets->query_condition(packets->decoder, &taken);
    *is_taken = taken;
    return status == 0 || usp_pt_packets_take_status(packets, status);
}

/* For a trace that does not fit the code. The next event is a gap, up to the next PSB. */
void usp_pt_packets_reject(usp_pt_packets *packets);

/* The time of the latest outcome or event, on the records' clock; 0 if it is not known. It may lag
 * behind the true time. */
uint64_t usp_pt_packets_time(const usp_pt_packets *packets);

#endif
