/* Handles as many uploads as its argument says, and grows as it does so.
 * docs/guides/leaks.md finds out why. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER_SIZE = 2048, BODY_SIZE = 32768, INDEX_SIZE = 8 << 20 };

typedef struct upload {
    char *header, *body;
} upload;

char *upload_index; /* lives as long as the program */

static char *receive(size_t size, int first_byte) {
    char *bytes = malloc(size);
    if (!bytes)
        abort();
    return memset(bytes, first_byte, size);
}

static void load_index(void) {
    upload_index = receive(INDEX_SIZE, 0);
}

static void read_header(upload *request, int number) {
    request->header = receive(HEADER_SIZE, number % 10 == 0 ? '?' : 'P');
}

static void read_body(upload *request) {
    request->body = receive(BODY_SIZE, 'x');
}

static bool handle_upload(upload *request, int number) {
    read_header(request, number);
    if (request->header[0] != 'P')
        return false;
    read_body(request);
    upload_index[number % INDEX_SIZE] = request->body[0];
    free(request->body);
    free(request->header);
    return true;
}

int main(int argc, char **argv) {
    int count = argc > 1 ? atoi(argv[1]) : 1000;
    int refused = 0;
    static upload request;
    load_index();
    for (int number = 0; number < count; number++)
        refused += !handle_upload(&request, number);
    printf("%d uploads, %d refused\n", count, refused);
    return EXIT_SUCCESS;
}
