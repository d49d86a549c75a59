/* Replaces itself with itself, as many times as its argument says. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int left = argc > 1 ? atoi(argv[1]) : 0;
    char fewer[16];
    snprintf(fewer, sizeof fewer, "%d", left - 1);
    return left > 0 ? execl(argv[0], argv[0], fewer, (char *)NULL) : 0;
}
