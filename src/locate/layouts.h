/* The names under which folders, stores and systems keep binaries and debug files. Each call
 * offers paths until one is taken, and says whether one was. */
#ifndef USP_LOCATE_LAYOUTS_H
#define USP_LOCATE_LAYOUTS_H

#include "base/text.h"
#include "module/search.h"

enum {
    USP_NAME_SIZE = 256
};

/* A request, spelled out. Names are single parts of a path, so that no input can reach outside the
 * folder that it is looked up in. Each string is "" if it is not known. */
typedef struct usp_proposer {
    const usp_file_request *request;
    usp_offer_fn *offer;
    void *search;
    char name[USP_NAME_SIZE];       /* the binary's */
    char debug_name[USP_NAME_SIZE]; /* of the file that the request is for */
    char store_name[USP_NAME_SIZE]; /* of the folder that a store keeps that file in */
    char build_id[USP_IDENTITY_TEXT_SIZE];
    char store_id[USP_IDENTITY_TEXT_SIZE];
} usp_proposer;

/* False if the module cannot have such a file. */
bool usp_proposer_init(usp_proposer *proposer, const usp_file_request *request, usp_offer_fn *offer,
                       void *search);

bool usp_propose(const usp_proposer *proposer, const char *format, ...) USP_PRINTF(2, 3);

/* A file that the user named, for whichever module it belongs to. */
bool usp_propose_file(const usp_proposer *proposer, const char *path);
bool usp_propose_in_folder(const usp_proposer *proposer, const char *folder);
/* At the recorded paths, beside the binary, and in the system's debug folder. */
bool usp_propose_in_system(const usp_proposer *proposer, const char *sysroot);

#endif
