/* What has cost a module's frames their names, lines or callers. Every command that warns about a
 * module takes the warnings from here. */
#ifndef USP_STACK_PROBLEMS_H
#define USP_STACK_PROBLEMS_H

#include "module/module.h"

typedef struct usp_problem {
    const usp_error *error; /* borrowed from the module */
    bool was_announced;     /* the context's listener has heard of it */
} usp_problem;

typedef struct usp_problems {
    size_t count;
    usp_problem items[USP_ROLE_COUNT + 1];
} usp_problems;

/* Lists what the module's look-ups so far have met, the binary's problem first. A debug file that
 * is merely absent is no problem, and neither is a missing binary for which a debug file stands in.
 */
usp_problems usp_module_list_problems(usp_module *module);

typedef enum usp_language_access {
    USP_LANGUAGES_ARE_UNWANTED,
    USP_LANGUAGES_ARE_OUT_OF_REACH, /* the input has stacks, but no other memory */
    USP_LANGUAGES_ARE_READ,
} usp_language_access;

enum { USP_LANGUAGE_REMARK_SIZE = 256 };

/* If the module holds a runtime whose language's frames are wanted but cannot be shown, says why in
 * `text` and returns that. Otherwise returns NULL. */
const char *usp_explain_unread_language(usp_module *module, usp_language_access access,
                                        char text[USP_LANGUAGE_REMARK_SIZE]);

#endif
