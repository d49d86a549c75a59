/* Writes names that came from untrusted input as text, whatever they contain. Each usp_put_ call
 * writes to a printer what the usp_write_ call of its name writes to a file. */
#ifndef USP_OUTPUT_TEXT_H
#define USP_OUTPUT_TEXT_H

#include "base/text.h"
#include "output/printer.h"

/* Whether `text` would be written unchanged by usp_write_plain. */
bool usp_is_plain(const char *text, const char *separators);

/* For terminals and line formats: control characters and invalid UTF-8 become U+FFFD, and any of
 * `separators` an underscore. */
void usp_write_plain(FILE *out, const char *text, const char *separators);
void usp_put_plain(usp_printer *printer, const char *text, const char *separators);

/* A JSON string with its quotes, or null. Invalid UTF-8 becomes U+FFFD. Safe inside HTML's script
 * element when `is_in_html`. */
void usp_write_json_string(FILE *out, const char *text, bool is_in_html);
void usp_put_json_string(usp_printer *printer, const char *text, bool is_in_html);

/* As usp_write_plain, for the content of an XML element. */
void usp_write_xml_text(FILE *out, const char *text);

#endif
