/* ext4 puts off choosing a file's blocks, but when the file replaces another, the rename chooses
 * them and starts the writing, which takes longer than making the file did. Blocks that were asked
 * for beforehand spare that. Other file systems gain nothing, and Btrfs would not compress them. */
#include "os/disk_space.h"

#include <fcntl.h>
#include <sys/statfs.h>

enum { EXT4_MAGIC = 0xef53 };

void usp_disk_space_reserve(FILE *stream, size_t size) {
    int descriptor = fileno(stream);
    struct statfs system;
    if (descriptor < 0 || fstatfs(descriptor, &system) != 0 || system.f_type != EXT4_MAGIC)
        return;
    off_t position = ftello(stream);
    if (position >= 0)
        fallocate(descriptor, FALLOC_FL_KEEP_SIZE, position, (off_t)size);
}
