#include "locate/environment.h"

#include "locate/locator.h"

#include <stdlib.h>
#include <strings.h>

enum { MAX_SECONDS = 24 * 3600 };

/* Takes the next word that is not empty. One that is too long comes out as "". */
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

/* URLs between blanks. Words such as "ima:enforcing" are for elfutils' own client. */
static usp_status add_debuginfod_urls(usp_places *places, const char *text, usp_error *err) {
    for (char word[USP_PATH_SIZE]; take_word(&text, " \t\n", word);) {
        char url[USP_PATH_SIZE];
        bool is_bare_host = word[0] && !strstr(word, "://") && !usp_starts_with(word, "ima:") &&
                            usp_format(url, sizeof url, "http://%s", word);
        if (is_bare_host || usp_is_http_url(word))
            USP_TRY(usp_places_add_server(places, is_bare_host ? url : word, USP_SERVES_BUILD_IDS,
                                          err));
    }
    return USP_OK;
}

/* Such as "C:\symbols;srv*C:\cache*https://example.com/symbols". Every URL in it is a server, and
 * every folder that exists here a store to read; the rest is syntax, or of another machine. */
static usp_status add_symbol_path(usp_places *places, const char *text, usp_error *err) {
    for (char word[USP_PATH_SIZE]; take_word(&text, ";*", word);) {
        bool is_keyword =
            text[0] == '*' && (strcasecmp(word, "srv") == 0 || strcasecmp(word, "symsrv") == 0 ||
                               strcasecmp(word, "cache") == 0);
        if (usp_is_http_url(word))
            USP_TRY(usp_places_add_server(places, word, USP_SERVES_MICROSOFT, err));
        else if (!is_keyword && usp_path_kind(word) == USP_FILE_FOLDER)
            USP_TRY(usp_places_add(places, word, err));
    }
    return USP_OK;
}

/* As for elfutils' client, zero or less lifts a limit. */
static uint64_t limit_from(const char *variable, uint64_t usual, uint64_t lifted) {
    const char *text = getenv(variable);
    bool is_negative = text && text[0] == '-';
    uint64_t value = 0;
    if (!text || !usp_parse_decimal(usp_bytes_of_string(text + is_negative), &value))
        return usual;
    return is_negative || value == 0 ? lifted : value;
}

usp_status usp_places_add_environment(usp_places *places, usp_error *err) {
    usp_http *http = &places->http;
    uint64_t patience =
        limit_from("DEBUGINFOD_TIMEOUT", (uint64_t)http->patience_seconds, MAX_SECONDS);
    http->patience_seconds = (long)usp_min(patience, MAX_SECONDS);
    http->max_seconds = (long)usp_min(limit_from("DEBUGINFOD_MAXTIME", 0, 0), MAX_SECONDS);
    http->max_size = limit_from("DEBUGINFOD_MAXSIZE", http->max_size, UINT64_MAX);
    USP_TRY(add_debuginfod_urls(places, getenv("DEBUGINFOD_URLS"), err));
    return add_symbol_path(places, getenv("_NT_SYMBOL_PATH"), err);
}
