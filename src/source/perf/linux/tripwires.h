/* Hardware breakpoints that signal their thread as a trigger does, and so stop it harmlessly at a
 * chosen place. Those on the C library's ptrace and execve let a tracer step aside before a call
 * that it would get in the way of. A machine need not have any. */
#ifndef USP_SOURCE_PERF_LINUX_TRIPWIRES_H
#define USP_SOURCE_PERF_LINUX_TRIPWIRES_H

#include "module/address_space.h"

#include <signal.h>

enum { USP_TRIPWIRE_COUNT = 2 };

typedef struct usp_tripwire_places {
    uint64_t addresses[USP_TRIPWIRE_COUNT]; /* those that are unused are 0, and come last */
} usp_tripwire_places;

/* Finds ptrace and execve, unless there are places already or no C library is mapped yet. */
void usp_tripwires_find_places(const usp_address_space *space, usp_tripwire_places *places);

/* All zero means that no tripwire is laid. */
typedef struct usp_tripwires {
    size_t count;
    int descriptors[USP_TRIPWIRE_COUNT];
    int removed; /* the descriptor that was closed last, whose signal may still be on its way */
} usp_tripwires;

/* Lays the missing tripwires, and gives all of them `signal`. False unless USP_TRIPWIRE_COUNT are
 * laid. */
bool usp_tripwires_lay(usp_tripwires *wires, const usp_tripwire_places *places, uint32_t tid,
                       int signal);
void usp_tripwires_remove(usp_tripwires *wires);

bool usp_tripwires_have_sent(const usp_tripwires *wires, const siginfo_t *info);

#endif
