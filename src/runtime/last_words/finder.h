/* What the finders of last words share. No symbol says where a runtime keeps its message, so each
 * finder tries the words of the stack, or of a module's data, as pointers to a record of a known
 * shape. The shape must be too particular to occur by chance. */
#ifndef USP_RUNTIME_LAST_WORDS_FINDER_H
#define USP_RUNTIME_LAST_WORDS_FINDER_H

#include "base/safe_text.h"
#include "machine/arch.h"
#include "machine/memory.h"
#include "runtime/last_words/dying_process.h"

enum {
    USP_FINDER_CHUNK_SIZE = 256,
    USP_FINDER_MAX_RANGES = 16,
};

typedef struct usp_data_range {
    uint64_t start, end;
    uint64_t first_zeroed; /* from here on the file gives the data no initial value */
} usp_data_range;

typedef struct usp_finder {
    const usp_dying_process *process;
    const usp_arch *arch;
    uint64_t word; /* the size of a word */
    uint64_t sp;
    /* The writable data of the modules that run the innermost calls, and of Android's loader. */
    usp_data_range data[USP_FINDER_MAX_RANGES];
    size_t data_count;
    usp_safe_text *text;
} usp_finder;

/* A finder adds its kind of last words to the text. If it returns false, the caller discards what
 * was added. */
typedef bool usp_finder_fn(const usp_finder *finder);
usp_finder_fn usp_find_abort_message, usp_find_sanitizer_headline, usp_find_failed_assertion,
    usp_find_rust_panic, usp_find_go_panic, usp_find_itanium_exception, usp_find_msvc_exception;

void usp_finder_list_data(usp_finder *finder);

/* These reads give 0 for memory that cannot be read. usp_finder_probe is for a mere guess at a
 * pointer, and reads only `saved_memory` if there is any. */
uint64_t usp_finder_uint(const usp_finder *finder, uint64_t address, size_t size);
uint64_t usp_finder_word(const usp_finder *finder, uint64_t address);
uint64_t usp_finder_probe(const usp_finder *finder, uint64_t address, size_t size);

/* Whether the target has these characters at `address`. */
bool usp_finder_has_text(const usp_finder *finder, uint64_t address, const char *text);
/* Adds the target's text up to its terminator, or `size` bytes, as one line. False if there is
 * none, or it holds a byte that no message would. */
bool usp_finder_add_text(const usp_finder *finder, uint64_t address, uint64_t size);
/* Adds ": " and the target's text as usp_finder_add_text does, or nothing if there is no such
 * text. */
void usp_finder_add_message(const usp_finder *finder, uint64_t address, uint64_t size);

/* Goes through the words of a range. A word that cannot be read is passed over, or given as 0. */
typedef struct usp_word_scan {
    const usp_finder *finder;
    uint64_t next, end;
    uint64_t address, value; /* of the latest word */
    uint64_t chunk_end;
    uint8_t chunk[USP_FINDER_CHUNK_SIZE];
} usp_word_scan;

usp_word_scan usp_scan_words(const usp_finder *finder, uint64_t start, uint64_t size);
bool usp_scan_next(usp_word_scan *scan);

#endif
