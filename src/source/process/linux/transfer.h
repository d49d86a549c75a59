/* Transfers are the system calls that move all the bytes that they are asked to, unless a signal
 * comes: a write to a pipe, a socket or a terminal, a receive with MSG_WAITALL, a read of
 * /dev/zero. The kernel takes a ptrace stop for a signal, and returns the count so far. This file
 * recognises such calls, and says which call would move the rest. */
#ifndef USP_SOURCE_PROCESS_LINUX_TRANSFER_H
#define USP_SOURCE_PROCESS_LINUX_TRANSFER_H

#include "source/process/linux/system_call.h"

typedef struct usp_transfer {
    uint32_t tid;
    const struct usp_transfer_kind *kind;
    usp_system_call call;
    /* The bytes are in one buffer, or in the buffers of an array of iovecs. */
    uint64_t address;
    uint64_t vector_count; /* 0 for one buffer */
    uint64_t flags;        /* of a call on a socket */
    uint64_t size;
} usp_transfer;

/* False if the call is no transfer, or may return a short count of its own accord. */
bool usp_transfer_recognise(uint32_t tid, const usp_system_call *call, usp_transfer *transfer);

/* Gives a call that moves some or all of the bytes from `done` on. It has the first call's pc. */
bool usp_transfer_next_call(const usp_transfer *transfer, uint64_t done, usp_system_call *next);

/* Whether a thread waits in a transfer that may have moved some of its bytes. `text` is that of its
 * /proc/TID/syscall. Such a wait can last for ever, so the thread is better not stopped. */
bool usp_waits_within_transfer(uint32_t tid, usp_cpu cpu, usp_bytes text);

#endif
