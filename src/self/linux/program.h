/* What the crash handler needs to know of this process's ELF images. */
#ifndef USP_SELF_LINUX_PROGRAM_H
#define USP_SELF_LINUX_PROGRAM_H

#include "self/host.h"

/* All but usp_image_remember_program are async-signal-safe. */
void usp_image_find_program(usp_image *image);
/* Empty if the image has none. */
usp_bytes usp_image_build_id(const usp_image *image);
/* The size of the file up to the end of its section headers, which only the vDSO has in memory. */
uint64_t usp_image_file_size(const usp_image *image);

/* Keeps the program's path for usp_image_identify, which may later be unable to read /proc. */
void usp_image_remember_program(void);

#endif
