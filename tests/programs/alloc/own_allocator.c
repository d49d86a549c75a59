/* A program that has a malloc of its own, which never frees. It exits with the number of its
 * arguments. */
#include <stddef.h>
#include <string.h>

enum { ALIGNMENT = 16 };

static _Alignas(ALIGNMENT) char heap[1 << 22];
static size_t used;

void *malloc(size_t size) {
    void *block = heap + used;
    used += (size + ALIGNMENT) / ALIGNMENT * ALIGNMENT;
    return block;
}

void free(void *block) {
    (void)block;
}

int main(int count, char **arguments) {
    return strdup(arguments[0]) ? count - 1 : -1; /* NOLINT(clang-analyzer-unix.Malloc) */
}
