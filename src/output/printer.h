/* Puts text together in a buffer, which spares a writer the lock and the format string of each
 * call of stdio. The text goes on to a file, or stays in memory so that threads can each print a
 * part of an output. output/text.h has the calls for untrusted names. Not thread-safe. */
#ifndef USP_OUTPUT_PRINTER_H
#define USP_OUTPUT_PRINTER_H

#include "base/alloc.h"
#include "base/digits.h"
#include "base/error.h"

#include <stdio.h>

enum {
    USP_PRINTER_LEAST_SIZE = 256,
    USP_PRINTER_GOOD_SIZE = 64 << 10, /* for much text, so that stdio passes it on uncopied */
};

typedef struct usp_printer {
    char *text;
    size_t size, capacity;
    FILE *out; /* NULL if the text stays in memory */
    const usp_allocator *allocator;
    bool is_out_of_memory; /* so the text in memory lacks something */
} usp_printer;

/* Borrows `buffer`, of at least USP_PRINTER_LEAST_SIZE. Flush the printer at the end, and before
 * writing to `out` in any other way. Errors show in ferror(out). */
static inline usp_printer usp_printer_to_file(FILE *out, char *buffer, size_t size) {
    return (usp_printer){.text = buffer, .capacity = size, .out = out};
}

void usp_printer_flush(usp_printer *printer);

/* The text grows as needed, has no terminator, and is emptied by setting `size` to 0. */
static inline usp_printer usp_printer_to_memory(const usp_allocator *allocator) {
    return (usp_printer){.allocator = allocator};
}

/* Only for a printer to memory. */
void usp_printer_deinit(usp_printer *printer);

/* The slow halves of the calls below. */
bool usp_printer_make_room(usp_printer *printer, size_t size);
void usp_printer_overflow(usp_printer *printer, const void *bytes, size_t size);

/* For several fields at once: where up to USP_PRINTER_LEAST_SIZE bytes can be written, or NULL when
 * memory runs out. usp_printer_advance then takes the end of what was written. */
static inline char *usp_printer_room(usp_printer *printer, size_t size) {
    bool fits = size <= printer->capacity - printer->size || usp_printer_make_room(printer, size);
    return fits ? printer->text + printer->size : NULL;
}

static inline void usp_printer_advance(usp_printer *printer, const char *end) {
    printer->size = (size_t)(end - printer->text);
}

static inline void usp_put_bytes(usp_printer *printer, const void *bytes, size_t size) {
    if (size >= printer->capacity - printer->size) {
        usp_printer_overflow(printer, bytes, size);
    } else if (size) {
        char *to = printer->text + printer->size;
        printer->size += size;
        memcpy(to, bytes, size);
    }
}

static inline void usp_put(usp_printer *printer, const char *text) {
    usp_put_bytes(printer, text, strlen(text));
}

static inline void usp_put_char(usp_printer *printer, char character) {
    if (printer->size < printer->capacity || usp_printer_make_room(printer, 1))
        printer->text[printer->size++] = character;
}

void usp_put_decimal(usp_printer *printer, uint64_t number);
void usp_put_signed(usp_printer *printer, int64_t number);
/* In lower case and without a prefix, with at least `least_digits`, from 1 to 16. */
void usp_put_hex(usp_printer *printer, uint64_t number, unsigned least_digits);

/* As slow as printf, so for what is written seldom. */
void usp_put_format(usp_printer *printer, const char *format, ...) USP_PRINTF(2, 3);

#endif
