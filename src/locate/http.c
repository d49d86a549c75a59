#include "locate/http.h"

#include "base/alloc.h"
#include "os/library.h"
#include "os/thread.h"

#include <strings.h>

enum {
    DEFAULT_PATIENCE_SECONDS = 60, /* debuginfod may first have to unpack a large package */
    MAX_GIGABYTES = 16,
};

bool usp_is_http_url(const char *text) {
    return strncasecmp(text, "http://", strlen("http://")) == 0 ||
           strncasecmp(text, "https://", strlen("https://")) == 0;
}

const char *usp_show_url(const char *url, char shown[USP_PATH_SIZE]) {
    const char *slashes = strstr(url, "//");
    const char *start = slashes ? slashes + 2 : url;
    const char *host = start + strcspn(start, "/");
    while (host > start && host[-1] != '@')
        host--;
    usp_format(shown, USP_PATH_SIZE, "%.*s%s", (int)(start - url), url, host);
    return shown;
}

void usp_http_init(usp_http *http, const usp_context_options *options) {
    *http = (usp_http){.options = options,
                       .patience_seconds = DEFAULT_PATIENCE_SECONDS,
                       .max_size = (uint64_t)MAX_GIGABYTES << 30};
}

#if USP_HAVE_CURL

/* The options that replace the deprecated ones are missing from libcurls that are still in use. */
#define CURL_DISABLE_DEPRECATION
#include <curl/curl.h>

enum {
    CONNECT_SECONDS = 10,
    MAX_REDIRECTS = 8,
    MIN_BYTES = 100 << 10, /* within the patience, as for elfutils' client */
    PROGRESS_INTERVAL_NS = 100000000,
    HTTP_OK = 200,
    HTTP_NOT_FOUND = 404,
    HTTP_GONE = 410,
};

/* One handle serves all requests, so that connections are reused. */
typedef struct usp_curl {
    CURL *handle;
    CURL *(*create)(void);
    void (*destroy)(CURL *);
    CURLcode (*set)(CURL *, CURLoption, ...);
    CURLcode (*get)(CURL *, CURLINFO, ...);
    CURLcode (*perform)(CURL *);
    const char *(*explain)(CURLcode);
} usp_curl;

typedef struct transfer {
    const usp_http *http;
    FILE *out;
    uint64_t size;
    uint64_t last_report_ns;
    char shown_url[USP_PATH_SIZE];
} transfer;

static size_t on_data(char *data, size_t item_size, size_t count, void *context) {
    transfer *t = context;
    t->size += item_size * count;
    return t->size <= t->http->max_size ? fwrite(data, item_size, count, t->out) : 0;
}

static int on_progress(void *context, curl_off_t total, curl_off_t received, curl_off_t to_send,
                       curl_off_t sent) {
    (void)to_send, (void)sent;
    transfer *t = context;
    const usp_context_options *options = t->http->options;
    uint64_t now = usp_monotonic_ns();
    if (now - t->last_report_ns >= PROGRESS_INTERVAL_NS) {
        t->last_report_ns = now;
        options->on_progress(options->listener, t->shown_url, (uint64_t)received, (uint64_t)total);
    }
    return 0;
}

static bool load(usp_curl *curl) {
    const usp_import imports[] = {
        {"curl_easy_init", (void *)&curl->create},
        {"curl_easy_cleanup", (void *)&curl->destroy},
        {"curl_easy_setopt", (void *)&curl->set},
        {"curl_easy_getinfo", (void *)&curl->get},
        {"curl_easy_perform", (void *)&curl->perform},
        {"curl_easy_strerror", (void *)&curl->explain},
    };
    return usp_library_load("libcurl.so.4", imports, USP_COUNT_OF(imports)) ||
           usp_library_load("libcurl-gnutls.so.4", imports, USP_COUNT_OF(imports));
}

static usp_status start(usp_http *http, usp_error *err) {
    if (!http->curl && !(http->curl = usp_alloc(http->options->allocator, 1, sizeof *http->curl)))
        return usp_fail_memory(err);
    usp_curl *curl = http->curl;
    if (curl->handle)
        return USP_OK;
    if (!load(curl))
        return usp_fail(err, USP_E_UNSUPPORTED, "symbol servers need libcurl: install libcurl4");
    curl->handle = curl->create();
    return curl->handle ? USP_OK : usp_fail_memory(err);
}

static CURLcode configure(const usp_http *http, const char *url, transfer *t) {
    const usp_curl *curl = http->curl;
    bool is_secure = strncasecmp(url, "https", strlen("https")) == 0;
    long protocols = CURLPROTO_HTTPS | (is_secure ? 0 : CURLPROTO_HTTP);
    const struct {
        CURLoption option;
        long value;
    } numbers[] = {
        {CURLOPT_PROTOCOLS, protocols},
        {CURLOPT_REDIR_PROTOCOLS, protocols},
        {CURLOPT_FOLLOWLOCATION, 1},
        {CURLOPT_MAXREDIRS, MAX_REDIRECTS},
        {CURLOPT_NOSIGNAL, 1},
        {CURLOPT_CONNECTTIMEOUT, (long)usp_min(CONNECT_SECONDS, (uint64_t)http->patience_seconds)},
        {CURLOPT_LOW_SPEED_LIMIT, MIN_BYTES / http->patience_seconds},
        {CURLOPT_LOW_SPEED_TIME, http->patience_seconds},
        {CURLOPT_TIMEOUT, http->max_seconds},
        {CURLOPT_NOPROGRESS, !http->options->on_progress},
    };
    for (size_t i = 0; i < USP_COUNT_OF(numbers); i++) {
        CURLcode code = curl->set(curl->handle, numbers[i].option, numbers[i].value);
        if (code != CURLE_OK)
            return code;
    }
    curl->set(curl->handle, CURLOPT_USERAGENT, "unspool/" USP_VERSION);
    curl->set(curl->handle, CURLOPT_ACCEPT_ENCODING, "");
    curl->set(curl->handle, CURLOPT_WRITEFUNCTION, on_data);
    curl->set(curl->handle, CURLOPT_WRITEDATA, t);
    curl->set(curl->handle, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl->set(curl->handle, CURLOPT_XFERINFODATA, t);
    return curl->set(curl->handle, CURLOPT_URL, url);
}

static bool is_unreachable(CURLcode code) {
    return code == CURLE_COULDNT_RESOLVE_PROXY || code == CURLE_COULDNT_RESOLVE_HOST ||
           code == CURLE_COULDNT_CONNECT || code == CURLE_OPERATION_TIMEDOUT ||
           code == CURLE_SSL_CONNECT_ERROR || code == CURLE_PEER_FAILED_VERIFICATION;
}

static usp_reply classify(const transfer *t, CURLcode code, usp_error *err) {
    const usp_curl *curl = t->http->curl;
    if (t->size > t->http->max_size) {
        usp_fail(err, USP_E_LIMIT, "the file is too large; DEBUGINFOD_MAXSIZE sets the limit");
        return USP_REPLY_ERROR;
    }
    if (code != CURLE_OK) {
        usp_fail(err, USP_E_SYSTEM, curl->explain(code));
        return is_unreachable(code) ? USP_REPLY_UNREACHABLE : USP_REPLY_ERROR;
    }
    long status = 0;
    curl->get(curl->handle, CURLINFO_RESPONSE_CODE, &status);
    if (status == HTTP_OK)
        return USP_REPLY_FILE;
    if (status == HTTP_NOT_FOUND || status == HTTP_GONE) {
        usp_fail(err, USP_E_MISSING, "the server does not have it");
        return USP_REPLY_NOT_FOUND;
    }
    usp_fail(err, USP_E_SYSTEM, "the server refused");
    usp_error_add_subject(err, "HTTP status %ld", status);
    return USP_REPLY_ERROR;
}

usp_reply usp_http_get(usp_http *http, const char *url, FILE *out, usp_error *err) {
    if (start(http, err) != USP_OK)
        return USP_REPLY_UNREACHABLE;
    transfer t = {.http = http, .out = out};
    usp_show_url(url, t.shown_url);
    CURLcode code = configure(http, url, &t);
    if (code == CURLE_OK)
        code = http->curl->perform(http->curl->handle);
    if (t.last_report_ns)
        http->options->on_progress(http->options->listener, NULL, 0, 0);
    http->curl->set(http->curl->handle, CURLOPT_NOPROGRESS, 1L); /* `t` is about to go */
    return classify(&t, code, err);
}

void usp_http_deinit(usp_http *http) {
    if (http->curl && http->curl->handle)
        http->curl->destroy(http->curl->handle);
    usp_free(http->options->allocator, http->curl);
}

#else

usp_reply usp_http_get(usp_http *http, const char *url, FILE *out, usp_error *err) {
    (void)http, (void)url, (void)out;
    usp_fail(err, USP_E_UNSUPPORTED, "this build has no libcurl, which symbol servers need");
    return USP_REPLY_UNREACHABLE;
}

void usp_http_deinit(usp_http *http) {
    (void)http;
}

#endif
