/* Counts the distinct visitors in a web server's log, far more slowly than it should.
 * docs/guides/slow.md finds out why. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINES = 40000, ADDRESS_SIZE = 16, LINE_SIZE = 128 };

static char visitors[LINES][ADDRESS_SIZE];
static int visitor_count;

/* Stands in for reading a file. */
void read_line(int number, char *line) {
    unsigned client = (unsigned)number * 7919 % 12007;
    snprintf(line, LINE_SIZE, "10.0.%u.%u GET /item/%d 200", client / 256, client % 256, number);
}

static int find_visitor(const char *address) {
    for (int i = 0; i < visitor_count; i++)
        if (strcmp(visitors[i], address) == 0)
            return i;
    return -1;
}

void count_visit(const char *line) {
    char address[ADDRESS_SIZE];
    if (sscanf(line, "%15s", address) == 1 && find_visitor(address) < 0)
        memcpy(visitors[visitor_count++], address, ADDRESS_SIZE);
}

int main(void) {
    char line[LINE_SIZE];
    for (int number = 0; number < LINES; number++) {
        read_line(number, line);
        count_visit(line);
    }
    printf("%d visitors\n", visitor_count);
    return EXIT_SUCCESS;
}
