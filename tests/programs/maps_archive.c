/* maps_archive ARCHIVE OFFSET: runs the function at a file offset of an archive, as Android runs a
 * library that it has not unpacked. The function calls back, and the program then waits. */
#ifdef AS_LIBRARY
__attribute__((visibility("default"))) int in_archive(int (*callback)(void)) {
    volatile char frame[40] = {0};
    return callback() + frame[0];
}
#else
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

typedef int callback(void);

static int wait_for_input(void) {
    puts("ready");
    fflush(stdout);
    return getchar();
}

int main(int count, char **words) {
    if (count != 3)
        return 2;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    long page = sysconf(_SC_PAGESIZE);
    long offset = strtol(words[2], NULL, 0);
    int file = open(words[1], O_RDONLY);
    char *code = mmap(NULL, page, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, offset - offset % page);
    if (code == MAP_FAILED)
        return 1;
    int (*function)(callback *) = (int (*)(callback *))(uintptr_t)(code + offset % page);
    return function(wait_for_input) != EOF;
}
#endif
