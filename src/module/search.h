/* Finding a file for a module. The context's locator proposes paths; a file is taken only if it
 * can play the role and its identity does not differ. */
#ifndef USP_MODULE_SEARCH_H
#define USP_MODULE_SEARCH_H

#include "module/locator.h"

typedef struct usp_attempt {
    const char *path; /* or URL */
    usp_status status;
} usp_attempt;

typedef struct usp_search {
    usp_binary *found; /* owned; NULL if none */
    const char *url;   /* where this search has downloaded the file from, or NULL */
    bool is_verified;  /* by identity or checksum; else only the file's name fits */
    usp_error problem; /* the most telling reason why no file was taken */
    bool has_warned;   /* the context's listener has been warned, so do not repeat `problem` */
    bool has_met_shortage;
    atomic_bool has_skipped_servers;
    _Atomic uint64_t made_at; /* by usp_monotonic_ns; 0 for a result that does not expire */
    USP_VECTOR(usp_attempt) attempts;
    usp_arena paths;
} usp_search;

/* Always fills `search`, which the caller then ends with usp_search_deinit. */
void usp_search_run(usp_search *search, usp_context *context, const usp_file_request *request);
void usp_search_deinit(usp_search *search);

/* Whether the search failed, and is worth making again: the file may have appeared since, or the
 * calling thread may ask the servers that the search skipped. */
bool usp_search_has_expired(const usp_search *search);

/* While this is on, the calling thread's searches ask no server, and read no tree of folders. A
 * thread that drains samples turns it on, since it would lose samples while it waited. */
void usp_search_skip_servers(bool skips);

/* While this is on, the calling thread's searches are ones that will be made again. They ask no
 * server, give no warning, and keep what they read of a tree of folders from all other searches. */
void usp_search_be_provisional(bool is_on);
bool usp_search_is_provisional(void);

/* For locators. */

typedef enum usp_evidence {
    USP_EVIDENCE_NAME,     /* the path was made for this module: enough, if no identity differs */
    USP_EVIDENCE_IDENTITY, /* the path is a guess, so the identity must be the same */
} usp_evidence;

/* Returns true once a file has been taken, which ends the search. */
bool usp_searcher_offer(const usp_searcher *searcher, const char *path, usp_evidence needed);
/* Checks that a file is undamaged and has the wanted identity, without taking it. Errors name
 * `origin`; `err` is not NULL. */
usp_status usp_searcher_judge(const usp_searcher *searcher, const char *path, const char *origin,
                              usp_error *err);
/* Offers a copy of a file that is about to be removed. The copy is called `origin`. */
bool usp_searcher_offer_copy(const usp_searcher *searcher, const char *path, const char *origin);
/* Records where the file that was just taken has been downloaded from. */
void usp_searcher_note_url(const usp_searcher *searcher, const char *url);
/* Whether a locator may take long, as a download does. Notes a refusal in the search. */
bool usp_searcher_may_wait(const usp_searcher *searcher);
/* Records a failure at a place that is not a file to offer. */
void usp_searcher_note(const usp_searcher *searcher, const char *place, const usp_error *failure);

/* An error that shows both identities. */
usp_status usp_fail_other_build(const usp_identity *wanted, const usp_identity *found,
                                usp_error *err);

#endif
