/* Searches code for paths, by control flow alone, trying those with the fewest calls first. */
#ifndef USP_UNWIND_ANALYSIS_PATHS_H
#define USP_UNWIND_ANALYSIS_PATHS_H

#include "unwind/analysis/request.h"

enum {
    USP_BLOCK_BITS = 10,
    USP_MAX_BLOCKS = 768,
    USP_MAX_DEAD_ENDS = 12,
    USP_KNOWN_CALLEES = 16,
};

typedef enum usp_returning {
    USP_RETURNS_SURELY,
    USP_RETURNS_PROBABLY,
    USP_RETURNS_HARDLY, /* only by what looks like running into another function */
    USP_RETURNS_NEVER,
} usp_returning;

/* What a call does for its caller. */
typedef struct usp_callee {
    uint64_t address;
    usp_returning returning;
    bool knows_popped;
    uint16_t popped;
    bool is_helper; /* it builds or removes part of its caller's frame, so it must be followed */
    bool sets_frame_pointer; /* x86: a helper that points the frame pointer at a new frame */
    bool is_probe;           /* it lowers sp by as much as the probe register says */
} usp_callee;

/* What the searches for one rule share. */
typedef struct usp_analysis {
    const usp_analysis_request *request;
    const usp_arch *arch;
    uint32_t steps_left, look_ups_left;
    uint64_t work; /* in instructions, or what takes as long */
    uint32_t dead_end_count;
    uint64_t dead_ends[USP_MAX_DEAD_ENDS]; /* return addresses that are never returned to */
    uint32_t callee_count;
    usp_callee callees[USP_KNOWN_CALLEES];
} usp_analysis;

void usp_analysis_init(usp_analysis *analysis, const usp_analysis_request *request);
/* Takes the work done from the request's allowance. */
void usp_analysis_charge(const usp_analysis *analysis);
/* Renews the limits on steps and look-ups, and forgets the dead ends, for the other direction. */
void usp_analysis_refresh(usp_analysis *analysis);

/* usp_decode, which also fails once the analysis has used up its steps. */
static inline bool usp_analysis_decode(usp_analysis *analysis, uint64_t address, uint8_t it_state,
                                       usp_instruction *instruction) {
    if (analysis->steps_left == 0)
        return false;
    analysis->steps_left--;
    analysis->work++;
    return usp_decode(analysis->arch, analysis->request->code, address, it_state, instruction);
}

/* Asks the request's tables for the rule at a return address. The number of look-ups is limited,
 * since an entry may take long to read. */
bool usp_analysis_describe_call(usp_analysis *analysis, uint64_t return_address, usp_rule *rule);

/* The nearest address from `lowest` to `address` that is known to be called, or 0. */
uint64_t usp_analysis_find_called(const usp_analysis *analysis, uint64_t lowest, uint64_t address);

static inline bool usp_analysis_is_called(const usp_analysis *analysis, uint64_t address) {
    return usp_analysis_find_called(analysis, address, address) != 0;
}

/* Whether what follows a call looks like another function. */
bool usp_analysis_looks_cut_off(usp_analysis *analysis, uint64_t return_address);

/* How a block is entered from the one before. */
typedef enum usp_edge {
    USP_EDGE_ONWARD,   /* past a branch that is not taken, or a call */
    USP_EDGE_TAKEN,    /* by a branch */
    USP_EDGE_CUT_OFF,  /* past a call, into what looks like another function */
    USP_EDGE_SUPPOSED, /* no branch was seen to lead here, so a switch or an exception must */
} usp_edge;

/* Instructions up to the first that may pass control elsewhere. */
typedef struct usp_block {
    uint64_t start;
    uint16_t parent, cost;
    uint8_t edge;
    uint8_t exit_condition; /* of its last instruction */
    bool is_scanned;
} usp_block;

typedef enum usp_path_end {
    USP_PATH_NONE, /* the search is over */
    USP_PATH_RETURN,
    USP_PATH_INDIRECT_JUMP,
    USP_PATH_JUMP_AWAY, /* out of the request's entry; the search goes on at its target */
    USP_PATH_CALL,      /* the search goes on after it */
    USP_PATH_SWITCH,
    USP_PATH_THREAD_EXIT,
    USP_PATH_GOAL,
} usp_path_end;

typedef struct usp_paths {
    usp_analysis *analysis;
    bool seeks_pc;        /* the request's pc is its goal */
    bool is_incomplete;   /* there is code that it could not follow */
    bool has_found_cases; /* of the latest switch */
    uint16_t block_limit, block_count, queue_size;
    uint16_t last;         /* the block that ends the latest path */
    uint64_t last_address; /* of that block's last instruction */
    usp_instruction last_instruction;
    usp_block blocks[USP_MAX_BLOCKS];
    uint32_t queue[USP_MAX_BLOCKS];
    uint16_t by_start[1 << USP_BLOCK_BITS]; /* 1 + a block's index */
} usp_paths;

void usp_paths_init(usp_paths *paths, usp_analysis *analysis, uint64_t start, bool seeks_pc,
                    uint16_t block_limit);
usp_path_end usp_paths_next(usp_paths *paths);
/* Lets the search go on at `start`, as if the block `parent` led there. */
void usp_paths_suppose(usp_paths *paths, uint16_t parent, uint64_t start);
/* The latest path's blocks, in order. Returns how many. */
size_t usp_paths_list(const usp_paths *paths, uint16_t blocks[USP_MAX_BLOCKS]);

#endif
