#include "source/call_names.h"

enum { NONE = USP_NO_CALL, X86_SOCKETCALL = 102, X86_IPC = 117 };

static const struct {
    const char *name;
    usp_call_numbers numbers;
} calls[] = {
    {"accept", {43, NONE, 202, 285}},
    {"accept4", {288, 364, 242, 366}},
    {"access", {21, 33, NONE, 33}},
    {"brk", {12, 45, 214, 45}},
    {"chdir", {80, 12, 49, 12}},
    {"chmod", {90, 15, NONE, 15}},
    {"clock_nanosleep", {230, 267, 115, 265}},
    {"clock_nanosleep", {NONE, 407, NONE, 407}},
    {"clone", {56, 120, 220, 120}},
    {"clone3", {435, 435, 435, 435}},
    {"close", {3, 6, 57, 6}},
    {"close_range", {436, 436, 436, 436}},
    {"connect", {42, 362, 203, 283}},
    {"copy_file_range", {326, 377, 285, 391}},
    {"creat", {85, 8, NONE, 8}},
    {"epoll_ctl", {233, 255, 21, 251}},
    {"epoll_pwait", {281, 319, 22, 346}},
    {"epoll_pwait2", {441, 441, 441, 441}},
    {"epoll_wait", {232, 256, NONE, 252}},
    {"execve", {59, 11, 221, 11}},
    {"execveat", {322, 358, 281, 387}},
    {"exit", {60, 1, 93, 1}},
    {"exit_group", {231, 252, 94, 248}},
    {"faccessat", {269, 307, 48, 334}},
    {"faccessat2", {439, 439, 439, 439}},
    {"fadvise64", {221, 250, 223, NONE}},
    {"fallocate", {285, 324, 47, 352}},
    {"fchmod", {91, 94, 52, 94}},
    {"fchmodat", {268, 306, 53, 333}},
    {"fchown", {93, 95, 55, 95}},
    {"fchownat", {260, 298, 54, 325}},
    {"fcntl", {72, 55, 25, 55}},
    {"fcntl", {NONE, 221, NONE, 221}},
    {"fdatasync", {75, 148, 83, 148}},
    {"flock", {73, 143, 32, 143}},
    {"fork", {57, 2, NONE, 2}},
    {"fstat", {5, 108, 80, 108}},
    {"fstat", {NONE, 197, NONE, 197}},
    {"fstatfs", {138, 100, 44, 100}},
    {"fsync", {74, 118, 82, 118}},
    {"ftruncate", {77, 93, 46, 93}},
    {"ftruncate", {NONE, 194, NONE, 194}},
    {"futex", {202, 240, 98, 240}},
    {"futex", {NONE, 422, NONE, 422}},
    {"futex_waitv", {449, 449, 449, 449}},
    {"getdents", {78, 141, NONE, 141}},
    {"getdents64", {217, 220, 61, 217}},
    {"getrandom", {318, 355, 278, 384}},
    {"getxattr", {191, 229, 8, 229}},
    {"io_destroy", {207, 246, 1, 244}},
    {"io_getevents", {208, 247, 4, 245}},
    {"io_pgetevents", {333, 385, 292, 399}},
    {"io_pgetevents", {NONE, 416, NONE, 416}},
    {"io_submit", {209, 248, 2, 246}},
    {"io_uring_enter", {426, 426, 426, 426}},
    {"ioctl", {16, 54, 29, 54}},
    {"lgetxattr", {192, 230, 9, 230}},
    {"link", {86, 9, NONE, 9}},
    {"linkat", {265, 303, 37, 330}},
    {"lseek", {8, 19, 62, 19}},
    {"lseek", {NONE, 140, NONE, 140}},
    {"lstat", {6, 107, NONE, 107}},
    {"lstat", {NONE, 196, NONE, 196}},
    {"madvise", {28, 219, 233, 220}},
    {"membarrier", {324, 375, 283, 389}},
    {"mkdir", {83, 39, NONE, 39}},
    {"mkdirat", {258, 296, 34, 323}},
    {"mlock", {149, 150, 228, 150}},
    {"mlockall", {151, 152, 230, 152}},
    {"mmap", {9, 90, 222, NONE}},
    {"mmap", {NONE, 192, NONE, 192}},
    {"mount", {165, 21, 40, 21}},
    {"mprotect", {10, 125, 226, 125}},
    {"mq_timedreceive", {243, 280, 183, 277}},
    {"mq_timedreceive", {NONE, 419, NONE, 419}},
    {"mq_timedsend", {242, 279, 182, 276}},
    {"mq_timedsend", {NONE, 418, NONE, 418}},
    {"mremap", {25, 163, 216, 163}},
    {"msgrcv", {70, 401, 188, 302}},
    {"msgsnd", {69, 400, 189, 301}},
    {"msync", {26, 144, 227, 144}},
    {"munmap", {11, 91, 215, 91}},
    {"nanosleep", {35, 162, 101, 162}},
    {"newfstatat", {262, NONE, 79, NONE}},
    {"newfstatat", {NONE, 300, NONE, 327}},
    {"open", {2, 5, NONE, 5}},
    {"openat", {257, 295, 56, 322}},
    {"openat2", {437, 437, 437, 437}},
    {"pause", {34, 29, NONE, 29}},
    {"perf_event_open", {298, 336, 241, 364}},
    {"poll", {7, 168, NONE, 168}},
    {"ppoll", {271, 309, 73, 336}},
    {"ppoll", {NONE, 414, NONE, 414}},
    {"pread64", {17, 180, 67, 180}},
    {"preadv", {295, 333, 69, 361}},
    {"preadv2", {327, 378, 286, 392}},
    {"process_vm_readv", {310, 347, 270, 376}},
    {"process_vm_writev", {311, 348, 271, 377}},
    {"pselect6", {270, 308, 72, 335}},
    {"pselect6", {NONE, 413, NONE, 413}},
    {"ptrace", {101, 26, 117, 26}},
    {"pwrite64", {18, 181, 68, 181}},
    {"pwritev", {296, 334, 70, 362}},
    {"pwritev2", {328, 379, 287, 393}},
    {"read", {0, 3, 63, 3}},
    {"readahead", {187, 225, 213, 225}},
    {"readlink", {89, 85, NONE, 85}},
    {"readlinkat", {267, 305, 78, 332}},
    {"readv", {19, 145, 65, 145}},
    {"recv", {NONE, NONE, NONE, 291}},
    {"recvfrom", {45, 371, 207, 292}},
    {"recvmmsg", {299, 337, 243, 365}},
    {"recvmmsg", {NONE, 417, NONE, 417}},
    {"recvmsg", {47, 372, 212, 297}},
    {"rename", {82, 38, NONE, 38}},
    {"renameat", {264, 302, 38, 329}},
    {"renameat2", {316, 353, 276, 382}},
    {"rmdir", {84, 40, NONE, 40}},
    {"rt_sigsuspend", {130, 179, 133, 179}},
    {"rt_sigtimedwait", {128, 177, 137, 177}},
    {"rt_sigtimedwait", {NONE, 421, NONE, 421}},
    {"sched_setaffinity", {203, 241, 122, 241}},
    {"select", {23, 82, NONE, NONE}},
    {"select", {NONE, 142, NONE, 142}},
    {"semop", {65, NONE, 193, 298}},
    {"semtimedop", {220, NONE, 192, 312}},
    {"semtimedop", {NONE, 420, NONE, 420}},
    {"send", {NONE, NONE, NONE, 289}},
    {"sendfile", {40, 187, 71, 187}},
    {"sendfile", {NONE, 239, NONE, 239}},
    {"sendmmsg", {307, 345, 269, 374}},
    {"sendmsg", {46, 370, 211, 296}},
    {"sendto", {44, 369, 206, 290}},
    {"shutdown", {48, 373, 210, 293}},
    {"splice", {275, 313, 76, 340}},
    {"stat", {4, 106, NONE, 106}},
    {"stat", {NONE, 195, NONE, 195}},
    {"statfs", {137, 99, 43, 99}},
    {"statx", {332, 383, 291, 397}},
    {"symlink", {88, 83, NONE, 83}},
    {"symlinkat", {266, 304, 36, 331}},
    {"sync", {162, 36, 81, 36}},
    {"sync_file_range", {277, 314, 84, NONE}},
    {"syncfs", {306, 344, 267, 373}},
    {"syslog", {103, 103, 116, 103}},
    {"tee", {276, 315, 77, 342}},
    {"truncate", {76, 92, 45, 92}},
    {"truncate", {NONE, 193, NONE, 193}},
    {"umount2", {166, 52, 39, 52}},
    {"unlink", {87, 10, NONE, 10}},
    {"unlinkat", {263, 301, 35, 328}},
    {"unshare", {272, 310, 97, 337}},
    {"utimensat", {280, 320, 88, 348}},
    {"vfork", {58, 190, NONE, 190}},
    {"vmsplice", {278, 316, 75, 343}},
    {"wait4", {61, 114, 260, 114}},
    {"waitid", {247, 284, 95, 280}},
    {"waitpid", {NONE, 7, NONE, NONE}},
    {"write", {1, 4, 64, 4}},
    {"writev", {20, 146, 66, 146}},
};

/* On x86, socketcall and ipc each stand for many calls, and their first argument says which. */
static const struct {
    const char *name;
    int32_t number;
    uint16_t choice;
} x86_choices[] = {
    {"connect", X86_SOCKETCALL, 3},   {"accept", X86_SOCKETCALL, 5},
    {"send", X86_SOCKETCALL, 9},      {"recv", X86_SOCKETCALL, 10},
    {"sendto", X86_SOCKETCALL, 11},   {"recvfrom", X86_SOCKETCALL, 12},
    {"sendmsg", X86_SOCKETCALL, 16},  {"recvmsg", X86_SOCKETCALL, 17},
    {"accept4", X86_SOCKETCALL, 18},  {"recvmmsg", X86_SOCKETCALL, 19},
    {"sendmmsg", X86_SOCKETCALL, 20}, {"semop", X86_IPC, 1},
    {"semtimedop", X86_IPC, 4},       {"msgsnd", X86_IPC, 11},
    {"msgrcv", X86_IPC, 12},
};

int32_t usp_call_number(const usp_call_numbers *numbers, usp_cpu cpu) {
    switch (cpu) {
    case USP_CPU_X86_64:
        return numbers->x86_64;
    case USP_CPU_X86:
        return numbers->x86;
    case USP_CPU_AARCH64:
        return numbers->aarch64;
    default:
        return numbers->arm;
    }
}

bool usp_call_resumes_another(const usp_system_call *call) {
    static const usp_call_numbers restart_syscall = {219, 0, 128, 0};
    return call->number == usp_call_number(&restart_syscall, call->cpu);
}

const char *usp_call_name(const usp_system_call *call) {
    for (size_t i = 0; call->number != NONE && i < USP_COUNT_OF(calls); i++)
        if (usp_call_number(&calls[i].numbers, call->cpu) == call->number)
            return calls[i].name;
    for (size_t i = 0; call->cpu == USP_CPU_X86 && i < USP_COUNT_OF(x86_choices); i++)
        if (x86_choices[i].number == call->number &&
            x86_choices[i].choice == (uint16_t)call->arguments[0])
            return x86_choices[i].name;
    return usp_call_resumes_another(call) ? "restart_syscall" : NULL;
}
