#include "locate/environment.h"

#include "locate/headers_file.h"
#include "locate/locator.h"
#include "net/urls.h"

#include <stdlib.h>
#include <strings.h>

enum { MAX_SECONDS = 24 * 3600, MAX_RETRIES = 100 };

/* Takes the next word that is not empty. A word that is too long comes out as "". */
static bool take_word(const char **text, const char *separators, char word[USP_PATH_SIZE]) {
    if (!*text)
        return false;
    *text += strspn(*text, separators);
    size_t size = strcspn(*text, separators);
    if (size >= USP_PATH_SIZE || !usp_format(word, USP_PATH_SIZE, "%.*s", (int)size, *text))
        word[0] = '\0';
    *text += size;
    return size > 0;
}

static usp_status add_file_url(usp_places *places, const char *path, usp_error *err) {
    if (usp_path_kind(path) == USP_FILE_FOLDER)
        return usp_places_add_store(places, path, err);
    usp_error problem;
    usp_fail(&problem, USP_E_MISSING, "no such folder");
    usp_error_add_subject(&problem, "DEBUGINFOD_URLS: %s", path);
    usp_places_warn(places, &problem);
    return USP_OK;
}

/* URLs between blanks. Words such as "ima:enforcing" are for elfutils' own client. */
static usp_status add_debuginfod_urls(usp_places *places, const char *text,
                                      const usp_header_line *headers, usp_error *err) {
    for (char word[USP_PATH_SIZE]; take_word(&text, " \t\r\n", word);) {
        char path[USP_PATH_SIZE];
        char url[USP_PATH_SIZE];
        bool is_bare_host = word[0] && !strstr(word, "://") && !usp_starts_with(word, "ima:") &&
                            usp_format(url, sizeof url, "http://%s", word);
        if (usp_path_of_file_url(word, path))
            USP_TRY(add_file_url(places, path, err));
        else if (is_bare_host || usp_is_http_url(word))
            USP_TRY(usp_places_add_server(places, is_bare_host ? url : word, USP_SERVES_BUILD_IDS,
                                          headers, err));
    }
    return USP_OK;
}

/* Headers hold secrets, which are meant for the servers of DEBUGINFOD_URLS. Only if that names no
 * server are the headers taken to be meant for the servers that were added before. */
static usp_status add_debuginfod_servers(usp_places *places, usp_error *err) {
    const char *urls = getenv("DEBUGINFOD_URLS");
    const char *path = getenv("DEBUGINFOD_HEADERS_FILE");
    bool has_urls = urls && urls[strspn(urls, " \t\r\n")];
    const usp_header_line *headers = NULL;
    if (path && path[0] && (has_urls || places->served_layouts))
        USP_TRY(usp_read_headers_file(places, path, &headers, err));
    if (has_urls)
        return add_debuginfod_urls(places, urls, headers, err);
    for (size_t i = 0; i < places->list.count; i++)
        if (places->list.items[i].server.layouts & USP_SERVES_BUILD_IDS)
            places->list.items[i].server.headers = headers;
    return USP_OK;
}

/* Reads a symbol path such as "C:\symbols;srv*C:\cache*https://example.com/symbols". Every URL in
 * it is a server, and every folder that exists here a store to read; the rest is syntax, or of
 * another machine. */
static usp_status add_symbol_path(usp_places *places, const char *text, usp_error *err) {
    for (char word[USP_PATH_SIZE]; take_word(&text, ";*", word);) {
        bool is_keyword =
            text[0] == '*' && (strcasecmp(word, "srv") == 0 || strcasecmp(word, "symsrv") == 0 ||
                               strcasecmp(word, "cache") == 0);
        if (usp_is_http_url(word))
            USP_TRY(usp_places_add_server(places, word, USP_SERVES_MICROSOFT, NULL, err));
        else if (!is_keyword && usp_path_kind(word) == USP_FILE_FOLDER)
            USP_TRY(usp_places_add_store(places, word, err));
    }
    return USP_OK;
}

/* The number in an environment variable. A number below zero counts as 0, and anything but a number
 * as `usual`. */
static uint64_t number_from(const char *variable, uint64_t usual) {
    const char *text = getenv(variable);
    char word[USP_PATH_SIZE];
    uint64_t value = 0;
    if (!take_word(&text, " \t\r\n", word) ||
        !usp_parse_decimal(usp_bytes_of_string(word + (word[0] == '-')), &value))
        return usual;
    return word[0] == '-' ? 0 : value;
}

/* Specification: elfutils' debuginfod-client-config(7). There 0 lifts a limit of time or size. */
static void apply_limits(usp_places *places) {
    usp_http *http = &places->http;
    uint64_t patience = number_from("DEBUGINFOD_TIMEOUT", (uint64_t)http->patience_seconds);
    http->patience_seconds = (long)usp_min(patience, MAX_SECONDS);
    http->max_seconds = (long)usp_min(number_from("DEBUGINFOD_MAXTIME", 0), MAX_SECONDS);
    uint64_t max_size = number_from("DEBUGINFOD_MAXSIZE", http->max_size);
    http->max_size = max_size ? max_size : UINT64_MAX;
    uint64_t retry_limit = number_from("DEBUGINFOD_RETRY_LIMIT", places->retry_limit);
    places->retry_limit = (unsigned)usp_min(retry_limit, MAX_RETRIES);
}

/* A folder that the program has chosen outweighs the environment's. */
static usp_status move_cache(usp_places *places, usp_error *err) {
    const char *folder = getenv("DEBUGINFOD_CACHE_PATH");
    if (!folder || !folder[0] || places->options.cache_folder)
        return USP_OK;
    places->moved_cache_folder = usp_arena_copy(&places->text, folder, strlen(folder));
    return places->moved_cache_folder ? USP_OK : usp_fail_memory(err);
}

usp_status usp_places_add_environment(usp_places *places, usp_error *err) {
    apply_limits(places);
    USP_TRY(move_cache(places, err));
    USP_TRY(add_debuginfod_servers(places, err));
    return add_symbol_path(places, getenv("_NT_SYMBOL_PATH"), err);
}
