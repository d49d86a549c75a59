#include "output/printer.h"

#include "base/vector.h"

#include <stdarg.h>

void usp_printer_flush(usp_printer *printer) {
    if (!printer->out || printer->size == 0)
        return;
    fwrite(printer->text, 1, printer->size, printer->out);
    printer->size = 0;
}

void usp_printer_deinit(usp_printer *printer) {
    usp_free(printer->allocator, printer->text);
    *printer = usp_printer_to_memory(printer->allocator);
}

bool usp_printer_make_room(usp_printer *printer, size_t size) {
    if (printer->out) {
        usp_printer_flush(printer);
        return size <= printer->capacity;
    }
    size_t total = 0;
    bool has_room = !__builtin_add_overflow(printer->size, size, &total) &&
                    (total <= printer->capacity ||
                     usp_vector_grow(printer->allocator, (void *)&printer->text, &printer->capacity,
                                     (size_t)usp_max(total, USP_PRINTER_LEAST_SIZE), 1));
    printer->is_out_of_memory |= !has_room;
    return has_room;
}

void usp_printer_overflow(usp_printer *printer, const void *bytes, size_t size) {
    if (size == 0)
        return;
    if (usp_printer_make_room(printer, size)) {
        memcpy(printer->text + printer->size, bytes, size);
        printer->size += size;
    } else if (printer->out) {
        fwrite(bytes, 1, size, printer->out);
    }
}

void usp_put_decimal(usp_printer *printer, uint64_t number) {
    char *to = usp_printer_room(printer, USP_DIGITS_ROOM);
    if (to)
        usp_printer_advance(printer, usp_spell_decimal(to, number));
}

void usp_put_signed(usp_printer *printer, int64_t number) {
    char *to = usp_printer_room(printer, USP_DIGITS_ROOM);
    if (to)
        usp_printer_advance(printer, usp_spell_signed(to, number));
}

void usp_put_hex(usp_printer *printer, uint64_t number, unsigned least_digits) {
    char *to = usp_printer_room(printer, USP_DIGITS_ROOM);
    if (to)
        usp_printer_advance(printer, usp_spell_hex(to, number, least_digits));
}

void usp_put_format(usp_printer *printer, const char *format, ...) {
    char text[USP_PRINTER_LEAST_SIZE];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    size_t size = length < 0 ? 0 : (size_t)length;
    if (size < sizeof text) {
        usp_put_bytes(printer, text, size);
        return;
    }
    va_start(arguments, format);
    if (usp_printer_make_room(printer, size + 1)) {
        vsnprintf(printer->text + printer->size, size + 1, format, arguments);
        printer->size += size;
    } else if (printer->out) {
        vfprintf(printer->out, format, arguments);
    }
    va_end(arguments);
}
