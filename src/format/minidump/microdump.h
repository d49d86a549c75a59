/* Breakpad's microdumps: one thread's crash as lines of text, usually within Android's log.
 * Borrows the log and allocates nothing. Specification: Breakpad's microdump_writer.cc.
 * Each line may follow a prefix from the logger, and other programs' lines may come between. */
#ifndef USP_FORMAT_MINIDUMP_MICRODUMP_H
#define USP_FORMAT_MINIDUMP_MICRODUMP_H

#include "base/bytes.h"

typedef enum usp_microdump_kind {
    USP_MICRODUMP_SYSTEM = 'O',  /* A or L, CPU, CPU count, machine, version... */
    USP_MICRODUMP_REASON = 'R',  /* signal, its name, address */
    USP_MICRODUMP_STACK = 'S',   /* address, bytes; or in the first: 0, sp, address, size */
    USP_MICRODUMP_CONTEXT = 'C', /* bytes */
    USP_MICRODUMP_MODULE = 'M',  /* address, file offset, size, id, name */
} usp_microdump_kind;

typedef struct usp_microdump {
    usp_bytes lines; /* those that are left between the marks */
    bool is_tagged;  /* its lines have a logger's prefix */
    bool is_whole;   /* it has its closing mark */
} usp_microdump;

/* Finds the first microdump in a log. False if there is none. */
bool usp_microdump_find(usp_bytes log, usp_microdump *dump);

/* Takes lines off up to the next of a kind. `fields` is what follows its letter. */
bool usp_microdump_next(usp_microdump *dump, usp_microdump_kind kind, usp_bytes *fields);

#endif
