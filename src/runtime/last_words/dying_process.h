/* What the search for a program's last words is given, and the forms of its result. */
#ifndef USP_RUNTIME_LAST_WORDS_DYING_PROCESS_H
#define USP_RUNTIME_LAST_WORDS_DYING_PROCESS_H

#include "format/minidump/minidump.h"
#include "format/minidump/windows_status.h"

enum { USP_LAST_WORDS_SIZE = 1024 };

/* The last words of a C++ exception are one of these prefixes, the mangled type, ": " and the text
 * of what(). */
#define USP_WORDS_UNCAUGHT "uncaught exception "
#define USP_WORDS_HANDLING "aborted while handling exception "

/* Where the header of the executable or library that holds `address` is mapped; 0 if none does. */
typedef uint64_t usp_image_start_fn(void *context, uint64_t address);

typedef struct usp_dying_process {
    const usp_memory *memory;       /* with the modules' code and constants */
    const usp_memory *saved_memory; /* without code and constants, for guesses; may be NULL */
    const usp_registers *registers; /* of the crashed thread; their CPU gives the word size */
    usp_os os;
    /* On Linux and Android its `code` is the signal, and no other field is used. On Windows its
     * parameters are used too, and a call of abort() is USP_STATUS_FATAL_APP_EXIT. */
    const usp_minidump_exception *exception;
    usp_image_start_fn *image_start;
    void *context;
    /* The last two fields are for Linux and Android, and are 0 where they are not known. */
    uint64_t thread_pointer; /* the crashed thread's, as __builtin_thread_pointer gives it */
    uint64_t loader;         /* AT_BASE */
} usp_dying_process;

#endif
