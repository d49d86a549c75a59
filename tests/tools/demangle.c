/* Demangles each line of standard input; with any argument, without parameters. */
#include "symbol/demangle.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    (void)argv;
    usp_arena arena = {0};
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) > 0) {
        line[strcspn(line, "\n")] = '\0';
        puts(usp_demangle(line, argc == 1, &arena));
        usp_arena_clear(&arena);
    }
    free(line);
    usp_arena_deinit(&arena);
    return 0;
}
