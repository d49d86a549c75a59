/* The crash handler of a program that links the library, and can so name its frames by itself. */
#include "crash/linux/handler.h"
#include "crash/linux/sandbox.h"
#include "crash/settings.h"
#include "os/thread.h"
#include "output/backtrace.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unspool/self.h>

#if USP_HAVE_LIBDEFLATE
#include <libdeflate.h>
#endif

enum {
    HEADER_SIZE = 16 /* keeps a block's size, and its alignment */
};

/* The crash may have left malloc locked or damaged, so each block is a mapping. */
static void *resize_mapping(void *context, void *block, size_t size) {
    (void)context;
    size_t *header = block ? (size_t *)(void *)((uint8_t *)block - HEADER_SIZE) : NULL;
    if (size == 0) {
        if (header)
            munmap(header, *header);
        return NULL;
    }
    size += HEADER_SIZE;
    header = header ? mremap(header, *header, size, MREMAP_MAYMOVE)
                    : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (header == MAP_FAILED)
        return NULL;
    *header = size;
    return (uint8_t *)header + HEADER_SIZE;
}

#if USP_HAVE_LIBDEFLATE
static void *allocate_mapping(size_t size) {
    return resize_mapping(NULL, NULL, size);
}

static void free_mapping(void *block) {
    resize_mapping(NULL, block, 0);
}
#endif

/* This runs in a copy of the process, so it may change what is global. stderr is the one stream
 * that allocates no buffer. */
static void name_here(usp_bytes record) {
    usp_forgo_threads();
#if USP_HAVE_LIBDEFLATE
    libdeflate_set_memory_allocator(allocate_mapping, free_mapping);
#endif
    if (usp_write_backtrace(stderr, record, &(usp_allocator){resize_mapping, NULL}, NULL) == USP_OK)
        putc('\0', stderr);
    fflush(stderr);
}

usp_status usp_crash_handler_install_with(const usp_crash_options *options, usp_error *err) {
    USP_TRY(usp_crash_configure(options, secure_getenv, err));
    usp_sandbox_survey(false);
    usp_crash_prepare_process(name_here);
    /* A static program's tables are found through its file, which a sandbox may later hide. */
    usp_backtrace(&(void *){NULL}, 1);
    usp_crash_chain_actions();
    return usp_crash_handler_prepare_thread(err);
}
