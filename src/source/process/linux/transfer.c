#include "source/process/linux/transfer.h"

#include "base/cursor.h"
#include "base/text.h"
#include "machine/arch.h"
#include "source/process/live.h"

#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

enum {
    LARGEST_TRANSFER = 0x7ffff000, /* the kernel's limit for one call */
    MAX_VECTORS = 1024,
    LARGEST_WORD = 8,
    MEMORY_DEVICES = 1, /* the major number of /dev/zero and /dev/urandom */
    PROC_PATH_SIZE = 64,
    PROTOCOL_NAME_SIZE = 32,
    X86_SOCKETCALL = 102,
};

/* Where a call's arguments say which bytes to move. */
typedef enum shape {
    BUFFER,        /* a descriptor, an address, a size, and on a socket flags */
    VECTOR,        /* a descriptor, an array of iovecs and their count */
    MESSAGE,       /* a socket, a struct msghdr and flags */
    ONLY_A_BUFFER, /* an address and a size */
    BETWEEN_FILES, /* two descriptors, an offset that the kernel moves on, and a size */
} shape;

typedef enum call_name {
    READ,
    WRITE,
    READV,
    WRITEV,
    SENDTO,
    RECVFROM,
    SEND,
    RECV,
    SENDMSG,
    RECVMSG,
    GETRANDOM,
    SENDFILE,
    SENDFILE64,
    CALL_COUNT
} call_name;

typedef struct usp_transfer_kind {
    shape shape;
    call_name for_the_rest; /* the call that moves one buffer in the same way */
    usp_call_numbers numbers;
} kind;

static const kind kinds[CALL_COUNT] = {
    [READ] = {BUFFER, READ, {0, 3, 63, 3}},
    [WRITE] = {BUFFER, WRITE, {1, 4, 64, 4}},
    [READV] = {VECTOR, READ, {19, 145, 65, 145}},
    [WRITEV] = {VECTOR, WRITE, {20, 146, 66, 146}},
    [SENDTO] = {BUFFER, SENDTO, {44, 369, 206, 290}},
    [RECVFROM] = {BUFFER, RECVFROM, {45, 371, 207, 292}},
    [SEND] = {BUFFER, SENDTO, {USP_NO_CALL, USP_NO_CALL, USP_NO_CALL, 289}},
    [RECV] = {BUFFER, RECVFROM, {USP_NO_CALL, USP_NO_CALL, USP_NO_CALL, 291}},
    [SENDMSG] = {MESSAGE, SENDTO, {46, 370, 211, 296}},
    [RECVMSG] = {MESSAGE, RECVFROM, {47, 372, 212, 297}},
    [GETRANDOM] = {ONLY_A_BUFFER, GETRANDOM, {318, 355, 278, 384}},
    [SENDFILE] = {BETWEEN_FILES, SENDFILE, {40, 187, 71, 187}},
    [SENDFILE64] = {BETWEEN_FILES, SENDFILE64, {USP_NO_CALL, 239, USP_NO_CALL, 239}},
};

/* Reads `count` of the thread's words, at most two for each iovec that a call can have. */
static bool read_words(const usp_transfer *transfer, uint64_t address, uint64_t *words,
                       size_t count) {
    uint8_t bytes[2 * MAX_VECTORS * LARGEST_WORD];
    size_t word_size = usp_arch_of(transfer->call.cpu)->word_size;
    if (!usp_live_read_memory(transfer->tid, address, bytes, count * word_size))
        return false;
    usp_cursor c = usp_cursor_over("arguments", (usp_bytes){bytes, count * word_size});
    for (size_t i = 0; i < count; i++)
        words[i] = usp_cursor_uint(&c, word_size);
    return true;
}

/* On x86, one call stands for all those on sockets, and takes their arguments from memory. */
static bool unpack_socket_call(usp_transfer *transfer) {
    static const struct {
        uint8_t selector, argument_count;
        call_name name;
    } rows[] = {{9, 4, SENDTO},    {10, 4, RECVFROM}, {11, 4, SENDTO},
                {12, 4, RECVFROM}, {16, 3, SENDMSG},  {17, 3, RECVMSG}};
    usp_system_call *call = &transfer->call;
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        if (rows[i].selector == call->arguments[0]) {
            call->number = kinds[rows[i].name].numbers.x86;
            return read_words(transfer, call->arguments[1], call->arguments,
                              rows[i].argument_count);
        }
    }
    return false;
}

/* Moves `*address` and `*size` to the rest of the buffer that holds the byte at `position`, and
 * returns the size of all buffers. Returns 0 if they cannot be read. */
static uint64_t search_vectors(const usp_transfer *transfer, uint64_t position, uint64_t *address,
                               uint64_t *size) {
    uint64_t words[2 * MAX_VECTORS];
    if (transfer->vector_count > MAX_VECTORS ||
        !read_words(transfer, transfer->address, words, 2 * (size_t)transfer->vector_count))
        return 0;
    uint64_t total = 0;
    for (size_t i = 0; i < transfer->vector_count; i++) {
        uint64_t length = usp_min(words[2 * i + 1], LARGEST_TRANSFER);
        if (position >= total && position - total < length) {
            *address = words[2 * i] + (position - total);
            *size = length - (position - total);
        }
        total += length;
    }
    return total;
}

static void use_vectors(usp_transfer *transfer, uint64_t address, uint64_t count) {
    uint64_t unused = 0;
    transfer->address = address;
    transfer->vector_count = count;
    transfer->size = search_vectors(transfer, 0, &unused, &unused);
}

/* A receive that takes ancillary data ends early where that arrives, so it is no transfer. */
static void use_message(usp_transfer *transfer) {
    enum { VECTORS = 2, COUNT, CONTROL, FIELD_COUNT };
    uint64_t header[FIELD_COUNT];
    transfer->flags = transfer->call.arguments[2];
    if (read_words(transfer, transfer->call.arguments[1], header, FIELD_COUNT) &&
        (transfer->kind == &kinds[SENDMSG] || header[CONTROL] == 0))
        use_vectors(transfer, header[VECTORS], header[COUNT]);
}

static void find_bytes(usp_transfer *transfer) {
    const uint64_t *arguments = transfer->call.arguments;
    switch (transfer->kind->shape) {
    case BUFFER:
        transfer->address = arguments[1];
        transfer->size = arguments[2];
        transfer->flags = arguments[3];
        break;
    case VECTOR:
        use_vectors(transfer, arguments[1], arguments[2]);
        break;
    case MESSAGE:
        use_message(transfer);
        break;
    case ONLY_A_BUFFER:
        transfer->address = arguments[0];
        transfer->size = arguments[1];
        break;
    case BETWEEN_FILES:
        transfer->size = arguments[3];
        break;
    }
    transfer->size = usp_min(transfer->size, LARGEST_TRANSFER);
}

/* A datagram socket gives one datagram for each call, however large the buffer. */
static bool is_stream_socket(const char *path) {
    char protocol[PROTOCOL_NAME_SIZE] = "";
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return strstr(protocol, "TCP") || strcmp(protocol, "UNIX-STREAM") == 0;
}

/* Only a fatal signal interrupts a regular file's reads and writes. sendfile to a pipe is meant to
 * return when the pipe is full. */
static bool moves_all_bytes(const usp_transfer *transfer) {
    call_name name = transfer->kind->for_the_rest;
    char path[PROC_PATH_SIZE];
    struct stat file;
    usp_format(path, sizeof path, "/proc/%u/fd/%u", transfer->tid,
               (uint32_t)transfer->call.arguments[0]);
    if (name == GETRANDOM)
        return true;
    if (name == RECVFROM)
        return (transfer->flags & (MSG_WAITALL | MSG_PEEK | MSG_OOB | MSG_ERRQUEUE)) ==
                   MSG_WAITALL &&
               is_stream_socket(path);
    if (name == SENDTO)
        return !(transfer->flags & MSG_OOB);
    if (stat(path, &file) != 0)
        return false;
    if (name == READ)
        return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICES;
    if (name == WRITE)
        return S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) || S_ISCHR(file.st_mode);
    return !S_ISFIFO(file.st_mode);
}

bool usp_transfer_recognise(uint32_t tid, const usp_system_call *call, usp_transfer *transfer) {
    *transfer = (usp_transfer){.tid = tid, .call = *call};
    if (call->number < 0 || (call->cpu == USP_CPU_X86 && call->number == X86_SOCKETCALL &&
                             !unpack_socket_call(transfer)))
        return false;
    for (size_t i = 0; i < CALL_COUNT; i++)
        if (usp_call_number(&kinds[i].numbers, call->cpu) == transfer->call.number)
            transfer->kind = &kinds[i];
    if (!transfer->kind)
        return false;
    find_bytes(transfer);
    return transfer->size > 0 && call->result < (int64_t)transfer->size &&
           moves_all_bytes(transfer);
}

bool usp_transfer_next_call(const usp_transfer *transfer, uint64_t done, usp_system_call *next) {
    if (done >= transfer->size)
        return false;
    uint64_t address = transfer->address + done;
    uint64_t size = transfer->size - done;
    if (transfer->vector_count && search_vectors(transfer, done, &address, &size) <= done)
        return false;
    const kind *rest = &kinds[transfer->kind->for_the_rest];
    *next = transfer->call;
    next->number = usp_call_number(&rest->numbers, next->cpu);
    uint64_t *arguments = next->arguments;
    if (rest->shape == BETWEEN_FILES) {
        arguments[3] = size;
    } else if (rest->shape == ONLY_A_BUFFER) {
        arguments[0] = address;
        arguments[1] = size;
    } else {
        arguments[1] = address;
        arguments[2] = size;
        /* The first call has made the connection, and has its own notice of a zero-copy send. */
        arguments[3] = transfer->flags & ~(uint64_t)(MSG_FASTOPEN | MSG_ZEROCOPY);
        arguments[4] = arguments[5] = 0;
    }
    return true;
}

/* A small write goes into a pipe in one piece, and nearly always into a socket or a terminal. */
bool usp_waits_within_transfer(uint32_t tid, usp_cpu cpu, usp_bytes text) {
    usp_system_call call;
    usp_transfer transfer;
    return usp_parse_waiting_call(text, cpu, &call) &&
           usp_transfer_recognise(tid, &call, &transfer) &&
           (transfer.size > PIPE_BUF || transfer.kind->for_the_rest == RECVFROM);
}
