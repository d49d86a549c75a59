#include "locate/http.h"

#include "base/alloc.h"
#include "net/http_status.h"
#include "net/urls.h"
#include "os/thread.h"

#include <strings.h>

enum {
    DEFAULT_PATIENCE_SECONDS = 90, /* debuginfod may first have to unpack a large package */
    MAX_GIGABYTES = 16,
};

void usp_http_init(usp_http *http, const usp_context_options *options) {
    *http = (usp_http){.options = options,
                       .patience_seconds = DEFAULT_PATIENCE_SECONDS,
                       .max_size = (uint64_t)MAX_GIGABYTES << 30};
}

#if USP_HAVE_CURL

#include "net/curl.h"

enum {
    CONNECT_SECONDS = 10,
    MAX_REDIRECTS = 8,
    MIN_BYTES = 100 << 10, /* within the patience, as for elfutils' client */
    MAX_ERROR_PAGE_SIZE = 64 << 10,
    PROGRESS_INTERVAL_NS = 100000000,
};

typedef struct transfer {
    const usp_http *http;
    FILE *out;
    struct curl_slist *headers;
    uint64_t size;
    uint64_t start_ns, last_report_ns;
    bool is_chunked;
    char shown_url[USP_PATH_SIZE];
} transfer;

static bool starts_in_any_case(const char *line, size_t size, const char *prefix) {
    return size >= strlen(prefix) && strncasecmp(line, prefix, strlen(prefix)) == 0;
}

/* A status line starts the headers of each reply, and a redirect is followed by another reply. */
static size_t on_header(char *line, size_t item_size, size_t count, void *context) {
    transfer *t = context;
    if (starts_in_any_case(line, item_size * count, "HTTP/"))
        t->is_chunked = false;
    if (starts_in_any_case(line, item_size * count, "Transfer-Encoding: chunked"))
        t->is_chunked = true;
    return count;
}

/* A short error page is read to its end, so that the connection can be used again. */
static size_t on_data(char *data, size_t item_size, size_t count, void *context) {
    transfer *t = context;
    t->size += item_size * count;
    if (usp_curl_status(t->http->curl) != USP_HTTP_OK)
        return t->size <= MAX_ERROR_PAGE_SIZE ? count : 0;
    return t->size <= t->http->max_size ? fwrite(data, item_size, count, t->out) : 0;
}

/* libcurl calls this at least once a second, and gives up if it returns true. */
static int on_progress(void *context, curl_off_t total, curl_off_t received, curl_off_t to_send,
                       curl_off_t sent) {
    (void)to_send, (void)sent;
    transfer *t = context;
    const usp_context_options *options = t->http->options;
    uint64_t now = usp_monotonic_ns();
    if (options->on_progress && now - t->last_report_ns >= PROGRESS_INTERVAL_NS) {
        t->last_report_ns = now;
        options->on_progress(options->listener, t->shown_url, (uint64_t)received, (uint64_t)total);
    }
    return usp_http_is_cancelled(t->http);
}

static usp_status start(usp_http *http, usp_error *err) {
    return http->curl
               ? USP_OK
               : usp_curl_create(http->options->allocator,
                                 "symbol servers need libcurl: install libcurl4", &http->curl, err);
}

static CURLcode set_limits(const usp_http *http, const char *url) {
    const usp_curl *curl = http->curl;
    bool is_secure = strncasecmp(url, "https", strlen("https")) == 0;
    long protocols = CURLPROTO_HTTPS | (is_secure ? 0 : CURLPROTO_HTTP);
    long patience = http->patience_seconds;
    const struct {
        CURLoption option;
        long value;
    } numbers[] = {
        {CURLOPT_PROTOCOLS, protocols},
        {CURLOPT_REDIR_PROTOCOLS, protocols},
        {CURLOPT_FOLLOWLOCATION, 1},
        {CURLOPT_MAXREDIRS, MAX_REDIRECTS},
        {CURLOPT_CONNECTTIMEOUT,
         patience && patience < CONNECT_SECONDS ? patience : CONNECT_SECONDS},
        {CURLOPT_LOW_SPEED_LIMIT, patience ? MIN_BYTES / patience : 0},
        {CURLOPT_LOW_SPEED_TIME, patience},
        {CURLOPT_TIMEOUT, http->max_seconds},
        {CURLOPT_NOPROGRESS, 0},
    };
    for (size_t i = 0; i < USP_COUNT_OF(numbers); i++) {
        CURLcode code = curl->set(curl->handle, numbers[i].option, numbers[i].value);
        if (code != CURLE_OK)
            return code;
    }
    curl_off_t max_size = (curl_off_t)usp_min(http->max_size, INT64_MAX);
    return curl->set(curl->handle, CURLOPT_MAXFILESIZE_LARGE, max_size);
}

static CURLcode configure(transfer *t, const char *url, const usp_header_line *headers) {
    const usp_curl *curl = t->http->curl;
    if (!usp_curl_add_headers(curl, headers, &t->headers))
        return CURLE_OUT_OF_MEMORY;
    curl->set(curl->handle, CURLOPT_HTTPHEADER, t->headers);
    curl->set(curl->handle, CURLOPT_ACCEPT_ENCODING, "");
    curl->set(curl->handle, CURLOPT_HEADERFUNCTION, on_header);
    curl->set(curl->handle, CURLOPT_HEADERDATA, t);
    curl->set(curl->handle, CURLOPT_WRITEFUNCTION, on_data);
    curl->set(curl->handle, CURLOPT_WRITEDATA, t);
    curl->set(curl->handle, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl->set(curl->handle, CURLOPT_XFERINFODATA, t);
    CURLcode code = set_limits(t->http, url);
    return code == CURLE_OK ? curl->set(curl->handle, CURLOPT_URL, url) : code;
}

/* Ends the reports of progress, and takes the transfer's headers off the handle, which is
 * reused. */
static void finish(transfer *t) {
    const usp_curl *curl = t->http->curl;
    const usp_context_options *options = t->http->options;
    if (t->last_report_ns)
        options->on_progress(options->listener, NULL, 0, 0);
    curl->set(curl->handle, CURLOPT_NOPROGRESS, 1L);
    curl->set(curl->handle, CURLOPT_HTTPHEADER, NULL);
    curl->free_list(t->headers);
}

static usp_reply_kind kind_of_status(long status) {
    switch (status) {
    case USP_HTTP_NOT_FOUND:
    case USP_HTTP_GONE:
        return USP_REPLY_NOT_FOUND;
    case USP_HTTP_FORBIDDEN:
        return USP_REPLY_FORBIDDEN;
    case USP_HTTP_TOO_MANY_REQUESTS:
    case USP_HTTP_UNAVAILABLE:
        return USP_REPLY_BUSY;
    case USP_HTTP_REQUEST_TIMEOUT:
    case USP_HTTP_INTERNAL_ERROR:
    case USP_HTTP_BAD_GATEWAY:
    case USP_HTTP_GATEWAY_TIMEOUT:
        return USP_REPLY_BROKEN;
    default:
        return USP_REPLY_ERROR;
    }
}

static usp_reply describe_refusal(const usp_curl *curl, long status, usp_error *err) {
    usp_reply reply = {.kind = kind_of_status(status),
                       .is_unavailable = status == USP_HTTP_UNAVAILABLE};
    if (reply.kind == USP_REPLY_NOT_FOUND) {
        usp_fail(err, USP_E_MISSING, "the server does not have it");
        return reply;
    }
    if (reply.kind == USP_REPLY_FORBIDDEN) {
        usp_fail(err, USP_E_MISSING, "the server does not have it, or will not give it");
    } else if (reply.kind == USP_REPLY_BUSY) {
        usp_fail(err, USP_E_SYSTEM, "the server is busy or out of service");
        reply.retry_after_seconds = usp_curl_retry_after_seconds(curl);
    } else {
        usp_fail(err, USP_E_SYSTEM, "the server refused");
    }
    usp_error_add_subject(err, "HTTP status %ld", status);
    return reply;
}

static usp_reply_kind kind_of_code(CURLcode code, bool has_answered) {
    switch (code) {
    case CURLE_ABORTED_BY_CALLBACK:
        return USP_REPLY_CANCELLED;
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_PEER_FAILED_VERIFICATION:
        return has_answered ? USP_REPLY_ERROR : USP_REPLY_UNREACHABLE;
    case CURLE_PARTIAL_FILE:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
        return USP_REPLY_BROKEN;
    default:
        return USP_REPLY_ERROR;
    }
}

static usp_reply_kind describe_failure(const transfer *t, CURLcode code, long status,
                                       usp_error *err) {
    const usp_http *http = t->http;
    if (code == CURLE_FILESIZE_EXCEEDED || t->size > http->max_size) {
        usp_fail(err, USP_E_LIMIT, "the file is too large; DEBUGINFOD_MAXSIZE sets the limit");
        return USP_REPLY_OVER_LIMIT;
    }
    /* The time is rounded, because libcurl's clock may end a transfer a little before ours
     * would. */
    uint64_t seconds =
        (usp_monotonic_ns() - t->start_ns + USP_NS_PER_SECOND / 2) / USP_NS_PER_SECOND;
    if (code == CURLE_OPERATION_TIMEDOUT && status == USP_HTTP_OK && http->max_seconds &&
        seconds >= (uint64_t)http->max_seconds) {
        usp_fail(err, USP_E_LIMIT, "Timeout was reached; DEBUGINFOD_MAXTIME sets the limit");
        return USP_REPLY_OVER_LIMIT;
    }
    usp_fail(err, USP_E_SYSTEM, http->curl->explain(code));
    return kind_of_code(code, status != 0);
}

/* From HTTP/2 on, every reply ends with a mark. */
static bool is_end_marked(const transfer *t) {
    const usp_curl *curl = t->http->curl;
    curl_off_t length = -1;
    long version = 0;
    curl->get(curl->handle, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    curl->get(curl->handle, CURLINFO_HTTP_VERSION, &version);
    return length >= 0 || t->is_chunked || version >= CURL_HTTP_VERSION_2_0;
}

static usp_reply perform(const transfer *t, usp_error *err) {
    const usp_curl *curl = t->http->curl;
    CURLcode code = curl->perform(curl->handle);
    long status = usp_curl_status(curl);
    /* After an error status, it does not matter whether the error page arrived whole. */
    if (status >= USP_HTTP_BAD_REQUEST || (code == CURLE_OK && status != USP_HTTP_OK))
        return describe_refusal(curl, status, err);
    if (code != CURLE_OK)
        return (usp_reply){.kind = describe_failure(t, code, status, err)};
    return (usp_reply){.kind = USP_REPLY_FILE, .is_end_marked = is_end_marked(t)};
}

usp_reply usp_http_get(usp_http *http, const char *url, const usp_header_line *headers, FILE *out,
                       usp_error *err) {
    if (start(http, err) != USP_OK)
        return (usp_reply){.kind = USP_REPLY_UNREACHABLE};
    transfer t = {.http = http, .out = out, .start_ns = usp_monotonic_ns()};
    usp_show_url(url, t.shown_url);
    usp_reply reply = {.kind = USP_REPLY_ERROR};
    CURLcode code = configure(&t, url, headers);
    if (code == CURLE_OK)
        reply = perform(&t, err);
    else
        usp_fail(err, USP_E_SYSTEM, http->curl->explain(code));
    finish(&t);
    if (http->on_reply)
        http->on_reply(t.shown_url, reply.kind == USP_REPLY_FILE ? NULL : err);
    return reply;
}

void usp_http_deinit(usp_http *http) {
    usp_curl_destroy(http->options->allocator, http->curl);
}

#else

usp_reply usp_http_get(usp_http *http, const char *url, const usp_header_line *headers, FILE *out,
                       usp_error *err) {
    (void)http, (void)url, (void)headers, (void)out;
    usp_fail(err, USP_E_UNSUPPORTED, "this build has no libcurl, which symbol servers need");
    return (usp_reply){.kind = USP_REPLY_UNREACHABLE};
}

void usp_http_deinit(usp_http *http) {
    (void)http;
}

#endif
