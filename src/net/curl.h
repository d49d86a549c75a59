/* libcurl, which is loaded on first use: linking it would slow every start. Only for builds that
 * have its header. */
#ifndef USP_NET_CURL_H
#define USP_NET_CURL_H

#include "net/headers.h"

/* The options that replace the deprecated ones are missing from libcurls that are still in use. */
#define CURL_DISABLE_DEPRECATION
#include <curl/curl.h>

/* One handle serves all of a client's requests, so that connections are reused. */
typedef struct usp_curl {
    CURL *handle;
    CURL *(*create)(void);
    void (*destroy)(CURL *);
    CURLcode (*set)(CURL *, CURLoption, ...);
    CURLcode (*get)(CURL *, CURLINFO, ...);
    CURLcode (*perform)(CURL *);
    const char *(*explain)(CURLcode);
    struct curl_slist *(*append)(struct curl_slist *, const char *);
    void (*free_list)(struct curl_slist *);
} usp_curl;

/* `absence` is the error's static text if the library is not installed. */
usp_status usp_curl_create(const usp_allocator *allocator, const char *absence, usp_curl **curl,
                           usp_error *err);
void usp_curl_destroy(const usp_allocator *allocator, usp_curl *curl);

/* The HTTP status of the latest reply; 0 before the first. */
long usp_curl_status(const usp_curl *curl);
/* The pause that the latest reply has asked for, or 0. */
uint64_t usp_curl_retry_after_seconds(const usp_curl *curl);

/* Appends to a list that the caller frees, after a failure too. False when memory runs out. */
bool usp_curl_add_headers(const usp_curl *curl, const usp_header_line *headers,
                          struct curl_slist **list);

#endif
