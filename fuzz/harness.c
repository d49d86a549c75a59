#include "harness.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void fuzz_fail(const char *promise, const char *file, int line) {
    fprintf(stderr, "%s:%d: broken promise: %s\n", file, line, promise);
    abort();
}

static const char *path_of_input(const char *name, char path[PATH_MAX]) {
    const char *folder = getenv("UNSPOOL_FUZZ_INPUTS");
    snprintf(path, PATH_MAX, "%s/%s", folder ? folder : "build/fuzz/inputs", name);
    return path;
}

usp_context *fuzz_context_create(void) {
    char empty[PATH_MAX];
    usp_context_options options = {.size = sizeof options,
                                   .flags = USP_CONTEXT_READ_FILES,
                                   .sysroot = path_of_input("empty", empty)};
    usp_context *context = NULL;
    FUZZ_REQUIRE(usp_context_create(&options, &context, NULL) == USP_OK);
    return context;
}

const char *fuzz_file(const uint8_t *data, size_t size) {
    static int descriptor = -1;
    static char path[32];
    if (descriptor < 0) {
        descriptor = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    }
    FUZZ_REQUIRE(ftruncate(descriptor, (off_t)size) == 0);
    FUZZ_REQUIRE(pwrite(descriptor, data, size, 0) == (ssize_t)size);
    return path;
}

const char *fuzz_companion(const char *name) {
    static char path[PATH_MAX];
    return path_of_input(name, path);
}

FILE *fuzz_sink(void) {
    static FILE *sink;
    if (!sink)
        sink = fopen("/dev/null", "w");
    FUZZ_REQUIRE(sink);
    return sink;
}

static volatile size_t text_length;

void fuzz_use_text(const char *text) {
    if (text)
        text_length = strlen(text);
}
