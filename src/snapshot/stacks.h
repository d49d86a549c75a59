/* From a snapshot's threads to named stacks. Each distinct address is named once. */
#ifndef USP_SNAPSHOT_STACKS_H
#define USP_SNAPSHOT_STACKS_H

#include "snapshot/named_stack.h"
#include "snapshot/place_names.h"
#include "snapshot/signature/signature.h"
#include "snapshot/walk.h"
#include "stack/namer.h"
#include "stack/problems.h"

#include <unspool/stacks.h>
#include <unspool/symbol.h>

/* What became of the search for a module's files. All zero if no frame is in it. */
typedef struct usp_module_report {
    bool is_used;
    bool has_binary, has_debug_file;
    bool has_names;     /* for any frame */
    bool is_unverified; /* a file was taken on its name alone */
    const char *url;    /* that a file was downloaded from, or NULL; borrowed from the module */
    /* Why a file that was found could not be used, or NULL. Borrowed from the module. */
    const usp_error *problem;
    usp_problems problems; /* all that there is to warn of, a missing binary included */
} usp_module_report;

/* The identity that the input records, or else that of the binary which was found. */
const usp_identity *usp_module_report_identity(const usp_loaded_module *loaded,
                                               const usp_module_report *report);

struct usp_stacks {
    const usp_snapshot *snapshot; /* borrowed */
    usp_named_stack *stacks;      /* one for each of its threads */
    usp_module_report *modules;   /* one for each of its modules */
    /* One line each. The cause is NULL unless more is known than the crash's reason. */
    const char *cause, *signature;
    usp_blame blame;
    /* The most frames of one stack that writers show, or 0 for their own choice. The caller may set
     * this. */
    size_t max_frames;
    USP_VECTOR(const char *) warnings;
    usp_arena arena;
};

/* What is worth keeping from one snapshot to the next. Not thread-safe. */
typedef struct usp_stack_maker {
    usp_context *context;
    usp_walker *walker;
    usp_namer namer; /* holds the modules of the latest snapshot */
    usp_mixer mixer;
    USP_VECTOR(usp_frame) frames;
    USP_VECTOR(usp_registers) registers;
    bool explains, keeps_registers; /* the caller may set these */
    /* If the caller sets this, only the thread that the signature describes is walked, and only to
     * so many frames. Names are then remembered, and stacks last only until the next are made. */
    size_t signature_depth;
    usp_place_names remembered;
} usp_stack_maker;

/* Deinitialise a maker, and stacks, after a failed init too. */
usp_status usp_stack_maker_init(usp_stack_maker *maker, usp_context *context, usp_error *err);
void usp_stack_maker_deinit(usp_stack_maker *maker);
/* Frees what only further stacks would need. The stacks that have been made stay valid. */
void usp_stack_maker_end_walks(usp_stack_maker *maker);

usp_status usp_stacks_init(usp_stacks *stacks, usp_stack_maker *maker, const usp_snapshot *snapshot,
                           usp_error *err);
void usp_stacks_deinit(usp_stacks *stacks);

/* Why the walk stopped, or why there was none. */
const char *usp_named_stack_end_text(const usp_named_stack *stack);

#endif
