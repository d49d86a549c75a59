/* What unspool and the library that it preloads into a program share. Both are of one build.
 *
 * They meet in System V shared memory, which needs no descriptor and no path, and cannot be cut
 * short. unspool makes the lobby and names it in the environment. Each process makes a ring of its
 * own, announces that in the lobby, and writes records to it under a lock of its own. So a process
 * that is stopped or killed holds up no other, and what it has written outlives it.
 *
 * A stack goes by a key: a hash that the thread computes. Only a new key's frames are sent. */
#ifndef USP_SOURCE_ALLOC_LINUX_PROTOCOL_H
#define USP_SOURCE_ALLOC_LINUX_PROTOCOL_H

#include "runtime/frame_chain.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <unspool/machine.h>

/* Its value is the lobby's id and its token, in hexadecimal, with a space between them. */
#define USP_LOBBY_VARIABLE "UNSPOOL_ALLOC"

enum {
    USP_LOBBY_ARRIVALS = 64,
    USP_LOBBY_EXPECTED = 256,
    USP_EXPECTED_NAME_SIZE = 56,
    USP_RING_WORDS = 1 << 17,
    USP_MAX_SENT_FRAMES = 8192,
    USP_THREAD_NAME_SIZE = 16,
    USP_HEARTBEAT_SIZE = 1,
};

/* A program that is being started. It takes itself off the list if it loads the library. */
typedef struct usp_expected_program {
    _Atomic uint64_t mark; /* of its pid or its name; 0 if the place is free */
    char name[USP_EXPECTED_NAME_SIZE];
} usp_expected_program;

typedef struct usp_lobby {
    uint64_t token;
    uint64_t interval;
    /* The id of a segment that only unspool holds, so that it goes when unspool does. */
    int32_t heartbeat;
    _Atomic uint32_t is_closed;
    _Atomic uint32_t bell;         /* a futex, which a process changes to wake unspool */
    _Atomic uint32_t has_failures; /* some process could not be recorded to its end */
    /* Each is 0, or 1 + the id of a new ring until unspool has tried to attach that ring. */
    _Atomic uint32_t arrivals[USP_LOBBY_ARRIVALS];
    usp_expected_program expected[USP_LOBBY_EXPECTED];
} usp_lobby;

/* A record is a header and then `word_count` 64-bit words. Each kind is listed with its words. */
typedef enum usp_record_kind {
    USP_RECORD_ALLOCATE = 1, /* the stack's key, address, size */
    USP_RECORD_FREE,         /* address */
    USP_RECORD_MOVE,         /* address; a free that the thread may yet take back */
    USP_RECORD_STAY,         /* address; takes the thread's last move back */
    USP_RECORD_MAP,          /* key, address, size */
    USP_RECORD_UNMAP,        /* address, size */
    USP_RECORD_REMAP,        /* key, address, size, old address, how much was unmapped there */
    USP_RECORD_THREAD,       /* its name */
    USP_RECORD_STACK,        /* key, usp_end, and a packed frame each, innermost first */
    /* After these two the thread waits until the record has been read, and takes the answer. */
    USP_RECORD_NEW_CODE, /* an address in the library's code, and one in the program's */
    USP_RECORD_QUESTION, /* usp_stack_question */
} usp_record_kind;

typedef struct usp_record_header {
    uint8_t kind;
    uint8_t intervals; /* how many an allocation stands for; 0 if it counts at its own size */
    uint16_t word_count;
    uint32_t tid;
} usp_record_header;

/* A packed frame has its pc in the low bits. */
enum { USP_PACKED_METHOD_SHIFT = 56, USP_PACKED_FLAGS_SHIFT = 60 };

/* Asks unspool to walk the thread, with its language's frames. The chain's root and the counts say
 * which frames the thread has hashed into the key. */
typedef struct usp_stack_question {
    uint64_t key;
    uint64_t chain_root;
    uint32_t native_count, chain_count; /* of frames */
    usp_registers registers;
} usp_stack_question;

typedef struct usp_answer {
    /* The question's key if that covers the whole stack; else a key for this one sample. */
    uint64_t key;
    uint64_t has_language; /* so the process is to ask about its new stacks */
    usp_frame_chain chain;
} usp_answer;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps cache lines apart */
typedef struct usp_alloc_ring {
    uint64_t token;
    usp_answer answer;
    /* Both count words, and wrap. `read_count` is a futex too. */
    _Alignas(64) _Atomic uint32_t written_count;
    _Alignas(64) _Atomic uint32_t read_count;
    _Atomic uint32_t has_waiter, is_closed;
    _Alignas(64) uint64_t words[USP_RING_WORDS];
} usp_alloc_ring;

#endif
