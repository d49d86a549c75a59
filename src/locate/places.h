/* The places that the user named for binaries and debug files, and what searches learn of them. */
#ifndef USP_LOCATE_PLACES_H
#define USP_LOCATE_PLACES_H

#include "locate/http.h"
#include "locate/listings.h"
#include "locate/names.h"
#include "locate/subfolders.h"

typedef enum usp_place_kind {
    USP_PLACE_FILE,
    USP_PLACE_FOLDER, /* flat, or any kind of store */
    USP_PLACE_SERVER,
} usp_place_kind;

/* The layouts that a server may have. */
enum {
    USP_SERVES_BUILD_IDS = 1 << 0, /* debuginfod */
    USP_SERVES_MICROSOFT = 1 << 1,
    USP_SERVES_BREAKPAD = 1 << 2,
    USP_SERVES_ANY = (1 << 3) - 1,
};

/* What searches have learned of a file that the user named. */
typedef struct usp_named_file {
    usp_binary *binary; /* NULL if it is an archive, or of no known format */
    bool is_archive;
    bool belongs_to_module;
    unsigned refusal_rank; /* how likely the user meant it for the module in `refusal`; 0 if none */
    usp_error refusal;
} usp_named_file;

typedef struct usp_server {
    unsigned layouts;
    const usp_header_line *headers; /* for each request */
    bool knows_build_ids;           /* it has answered as debuginfod does */
    bool knows_stores;              /* it has answered as a store does */
    bool has_answered;              /* with a file, or by saying that it lacks one */
    bool has_forbidden;
    uint64_t resting_until_ns[USP_ROLE_COUNT];
    uint8_t errors_in_a_row[USP_ROLE_COUNT];
} usp_server;

typedef struct usp_place {
    usp_place_kind kind;
    const char *location;                   /* a folder's or server's has no slash at its end */
    usp_named_file *file;                   /* of a file; under the places' lock */
    usp_server server;                      /* of a server; under the download lock */
    bool has_two_tiers;                     /* of a folder */
    usp_subfolders *subfolders;             /* of a folder; NULL if only its layouts are searched */
    usp_subfolders *provisional_subfolders; /* a second copy, for provisional searches */
} usp_place;

typedef struct usp_places {
    usp_context *context;
    usp_context_options options; /* with our own copy of `cache_folder` */
    const char *sysroot;         /* "" if none */
    usp_arena text;
    USP_VECTOR(usp_place) list;
    unsigned served_layouts; /* of all the servers */
    unsigned ignored_roles;
    usp_listings listings;
    usp_mutex lock;

    usp_mutex download_lock;
    usp_http http;
    unsigned retry_limit;           /* how often a request that has failed is made again */
    const char *moved_cache_folder; /* where the environment wants downloads, or NULL */
    bool has_announced_cancellation;
} usp_places;

/* One search among the places. */
typedef struct usp_proposer {
    usp_places *places;
    const usp_searcher *searcher;
    const usp_file_request *request;
    usp_file_names names;
    usp_evidence needed; /* for a file that has the right name in the right place */
} usp_proposer;

/* Keeps searches from looking for files in this role. Call it before any search. */
static inline void usp_places_ignore_role(usp_places *places, usp_role role) {
    places->ignored_roles |= 1U << role;
}

static inline void usp_places_warn(const usp_places *places, const usp_error *problem) {
    if (places->options.on_warning && !usp_search_is_provisional())
        places->options.on_warning(places->options.listener, problem);
}

/* Warns of a fault that the search has noted. */
static inline void usp_proposer_warn(const usp_proposer *p, const usp_error *problem) {
    usp_places_warn(p->places, problem);
    if (p->searcher->search && p->places->options.on_warning)
        p->searcher->search->has_warned = true;
}

static inline const usp_places *usp_locator_places(const usp_locator *locator) {
    return locator->state;
}

#endif
