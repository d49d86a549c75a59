/* The text of URLs. */
#ifndef USP_NET_URLS_H
#define USP_NET_URLS_H

#include "base/text.h"

bool usp_is_http_url(const char *text);

/* The URL without its user and password, for messages. Returns `shown`. */
const char *usp_show_url(const char *url, char shown[USP_PATH_SIZE]);

/* Puts a relative path after a server's URL, and escapes it. False if the result is too long. */
bool usp_join_url(const char *server, const char *path, char url[USP_PATH_SIZE]);

/* Escapes `text` and adds it, so that it stays text in a path or a query. False if the result is
 * too long. */
bool usp_append_to_url(char url[USP_PATH_SIZE], const char *text);

/* Undoes percent escapes; a percent sign that starts none stands for itself. `plain` may be `text`.
 * False if the result is longer than `size` allows. */
bool usp_unescape_url_text(const char *text, char *plain, size_t size);

/* False unless `url` is a well-formed file URL of this machine. Specification: RFC 8089. */
bool usp_path_of_file_url(const char *url, char path[USP_PATH_SIZE]);

#endif
