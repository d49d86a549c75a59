/* Keeps a copy of each seccomp filter that the program installs through prctl or syscall, as
 * libseccomp and most sandboxes do. The handler then makes only calls that those filters permit. */
#ifndef USP_CRASH_PRELOAD_SECCOMP_H
#define USP_CRASH_PRELOAD_SECCOMP_H

/* Looks up the C library's functions, which a signal handler cannot do. */
void usp_seccomp_prepare(void);

#endif
