/* What tells one build of a module from another. Inputs and files each record some of it. */
#ifndef USP_MODULE_IDENTITY_H
#define USP_MODULE_IDENTITY_H

#include "base/bytes.h"

#include <unspool/machine.h>

enum {
    USP_MAX_BUILD_ID_SIZE = 64,
    USP_GUID_SIZE = 16,
    USP_IDENTITY_TEXT_SIZE = 2 * USP_MAX_BUILD_ID_SIZE + 1,
};

typedef struct usp_identity {
    /* An ELF build ID or a Mach-O UUID. */
    uint8_t build_id[USP_MAX_BUILD_ID_SIZE];
    uint8_t build_id_size;

    /* A PDB's GUID as it is stored, its first three fields little-endian; or what Breakpad puts
     * in its place for other formats. */
    bool has_guid;
    uint8_t guid[USP_GUID_SIZE];
    uint32_t age;

    /* From a PE file's headers. Known if `image_size` is not 0. */
    uint32_t timestamp, image_size;
} usp_identity;

typedef enum usp_match {
    USP_MATCH_UNKNOWN, /* they have nothing to compare */
    USP_MATCH_SAME,
    USP_MATCH_DIFFERENT,
} usp_match;

/* Each of these ignores an id that is all zero. The first two also set the GUID. */
void usp_identity_set_build_id(usp_identity *identity, usp_bytes build_id);
void usp_identity_set_uuid(usp_identity *identity, const uint8_t uuid[USP_GUID_SIZE]);
void usp_identity_set_guid(usp_identity *identity, const uint8_t guid[USP_GUID_SIZE], uint32_t age);

/* Each reads an id as the matching call below writes it. False if it is malformed. */

/* Old symbol files leave the age out. */
bool usp_identity_parse_debug_id(usp_identity *identity, usp_bytes text);
bool usp_identity_parse_code_id(usp_identity *identity, usp_os os, usp_bytes text);

/* Whether it has any id that tells one build from another. */
static inline bool usp_identity_is_known(const usp_identity *identity) {
    return identity->has_guid || identity->build_id_size || identity->image_size;
}

usp_match usp_identity_compare(const usp_identity *a, const usp_identity *b);

/* Each writes at most USP_IDENTITY_TEXT_SIZE bytes, "" if it is not known, and returns `text`. */

/* GUID and age, as symbol stores spell them. */
const char *usp_identity_debug_id(const usp_identity *identity, char *text);
/* The build ID, or the timestamp and size. */
const char *usp_identity_code_id(const usp_identity *identity, char *text);
/* The debug id or the code id, whichever a comparison with `other` goes by. */
const char *usp_identity_describe(const usp_identity *identity, const usp_identity *other,
                                  char *text);

#endif
