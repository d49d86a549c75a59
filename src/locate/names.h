/* A request, spelled as folders, stores and servers spell it. Each name is a single part of a path,
 * so that no input can reach outside the folder, cache or server that it is looked up in. */
#ifndef USP_LOCATE_NAMES_H
#define USP_LOCATE_NAMES_H

#include "base/text.h"
#include "module/search.h"

enum {
    USP_NAME_SIZE = 256,
    USP_KEY_SIZE = 3 * USP_NAME_SIZE,
};

/* Each string is "" if it is not known. */
typedef struct usp_file_names {
    char binary[USP_NAME_SIZE];
    char file[USP_NAME_SIZE];   /* of the file that the request is for */
    char shelf[USP_NAME_SIZE];  /* of the folder in which a store keeps that file's builds */
    char soname[USP_NAME_SIZE]; /* only for a Breakpad file */
    char store_id[USP_IDENTITY_TEXT_SIZE];
    /* MinGW's binaries carry their own DWARF, and stripping changes their timestamp and size. A
     * store therefore has the unstripped binary under its debug id, which this field holds. */
    char unstripped_id[USP_IDENTITY_TEXT_SIZE];
    char store_key[USP_KEY_SIZE];          /* shelf/ID/file, in a Microsoft or Breakpad store */
    char build_id[USP_IDENTITY_TEXT_SIZE]; /* only for the roles that are filed by build ID */
    bool ignores_case;                     /* it is a Windows module */
    bool may_be_macho;
} usp_file_names;

/* False if the module cannot have such a file. */
bool usp_file_names_init(usp_file_names *names, const usp_file_request *request);

/* What stands for the id in the key of a Windows debug file that only a debug link's checksum
 * identifies. Writes at most USP_IDENTITY_TEXT_SIZE bytes. */
void usp_spell_checksum_id(uint32_t checksum, char *id);

/* Turns a recorded path, with slashes or backslashes, into one with no "." or ".." in it, no drive,
 * and no slash at its start. It then stays below any folder that it is put after. */
bool usp_confine_path(const char *recorded, char confined[USP_PATH_SIZE]);

#endif
