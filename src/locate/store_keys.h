/* The keys under which a store or a server may keep one file. Tools disagree on how to
 * spell a PDB's age, and on which of a library's names to file it under. */
#ifndef USP_LOCATE_STORE_KEYS_H
#define USP_LOCATE_STORE_KEYS_H

#include "locate/names.h"

enum { USP_MAX_STORE_KEYS = 4 };

/* The likeliest comes first. */
typedef struct usp_store_keys {
    char items[USP_MAX_STORE_KEYS][USP_KEY_SIZE];
    size_t count;
} usp_store_keys;

/* Empty if the names have no store key. */
void usp_store_keys_init(usp_store_keys *keys, const usp_file_names *names,
                         const usp_file_request *request);

/* The keys under which a store keeps `binary`, for all of its roles. Empty if it has no
 * identity. */
void usp_store_keys_of_file(usp_store_keys *keys, const usp_binary *binary);

/* Whether a folder is a Microsoft store that has each name below its first two letters. */
bool usp_store_has_two_tiers(const char *folder);

/* The path of the file below a debuginfod server's URL. The names have a build ID. */
void usp_debuginfod_key(const usp_file_names *names, usp_role role, char key[USP_KEY_SIZE]);

/* The length of what the names of one ELF library have in common, such as "libgame" in
 * libgame.so.1, libgame.so.1.2.3 and libgame-1.2.so; 0 if `name` is no such library's. */
size_t usp_library_stem_size(const char *name);

#endif
