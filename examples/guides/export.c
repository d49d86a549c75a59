/* Exports a table as CSV. export.patch makes it slower, and docs/guides/changes.md catches that. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 400000, FIELD_SIZE = 200 };

static void fetch_row(unsigned row, char *field) {
    for (int i = 0; i < FIELD_SIZE - 1; i++) {
        row = row * 1103515245 + 12345;
        field[i] = (char)(' ' + (row >> 16) % 90);
    }
    field[FIELD_SIZE - 1] = '\0';
}

static size_t quote_field(const char *field, char *out) {
    size_t length = 0;
    out[length++] = '"';
    for (size_t i = 0; field[i] != '\0'; i++) {
        if (field[i] == '"')
            out[length++] = '"';
        out[length++] = field[i];
    }
    out[length++] = '"';
    return length;
}

static unsigned add_to_checksum(unsigned sum, const char *bytes, size_t length) {
    for (size_t i = 0; i < length; i++)
        sum = (sum ^ (unsigned char)bytes[i]) * 16777619U;
    return sum;
}

int main(void) {
    char field[FIELD_SIZE];
    char quoted[2 * FIELD_SIZE + 2];
    unsigned sum = 0;
    for (unsigned row = 0; row < ROWS; row++) {
        fetch_row(row, field);
        sum = add_to_checksum(sum, quoted, quote_field(field, quoted));
    }
    printf("%d rows, checksum %08x\n", ROWS, sum);
    return EXIT_SUCCESS;
}
