/* moves_code HOW TENTHS: moves its own code onto anonymous pages at the same addresses, as programs
 * do that want huge pages. It then spins, prints "ready", and spins for TENTHS of a second more, or
 * crashes if that is 0. HOW is "remap", "overwrite", "stay", or "orphan", which moves nothing but
 * ends the main thread. As a library it needs a program that only calls `enter`. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for mremap */
#endif
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

enum { ROUNDS = 2000000 };

static volatile long count;
static int *volatile nowhere;

static FRAME void spin(long tenths) {
    if (tenths == 0)
        *nowhere = 1;
    for (clock_t end = clock() + tenths * (CLOCKS_PER_SEC / 10); clock() < end;)
        for (int i = 0; i < ROUNDS; i++)
            count++;
}

static FRAME void *work(void *tenths) {
    spin(1);
    if (write(STDOUT_FILENO, "ready\n", strlen("ready\n")) > 0)
        spin((long)(intptr_t)tenths);
    exit(0);
}

/* A recorder hears nothing of mremap, but does of the mprotect that "overwrite" adds. */
static void move(char *start, size_t size, const char *how) {
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        abort();
    memcpy(copy, start, size);
    mprotect(copy, size, PROT_READ | PROT_EXEC | PROT_WRITE);
    if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED)
        abort();
    if (strcmp(how, "overwrite") == 0)
        mprotect(start, size, PROT_READ | PROT_EXEC);
}

static int move_own_segment(struct dl_phdr_info *image, size_t size, void *how) {
    (void)size;
    uintptr_t page = (uintptr_t)getpagesize();
    for (size_t i = 0; i < image->dlpi_phnum; i++) {
        uintptr_t start = image->dlpi_addr + image->dlpi_phdr[i].p_vaddr;
        uintptr_t end = start + image->dlpi_phdr[i].p_memsz;
        if (image->dlpi_phdr[i].p_type == PT_LOAD && (uintptr_t)spin - start < end - start) {
            start -= start % page;
            move((char *)start, (end - start + page - 1) / page * page, how);
            return 1;
        }
    }
    return 0;
}

FRAME int enter(char **arguments) {
    char *how = arguments[1];
    void *tenths = (void *)(intptr_t)strtol(arguments[2], NULL, 10);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (strcmp(how, "orphan") == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, tenths);
        pthread_exit(NULL);
    }
    if (strcmp(how, "stay") != 0)
        dl_iterate_phdr(move_own_segment, how);
    work(tenths);
    return 1;
}

#ifndef LIBRARY
int main(int argc, char **argv) {
    return argc == 3 ? enter(argv) + 1 : 2;
}
#endif
