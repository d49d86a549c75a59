/* A profile: a tree of named frames, the values that were measured in each stack, and how far those
 * can be trusted. It owns all that it refers to, and knows no source. Each stack in the tree is a
 * thread, then a mark if the stack is incomplete, then functions. */
#ifndef USP_PROFILE_PROFILE_H
#define USP_PROFILE_PROFILE_H

#include "base/interner.h"
#include "module/identity.h"
#include "profile/call_tree.h"
#include "stack/end.h"

/* How much a profile records. Each level includes the one above it, and needs more time and memory.
 */
typedef enum usp_profile_detail {
    USP_DETAIL_NAMES,    /* frames have no addresses, and unlabelled threads are their process */
    USP_DETAIL_LINES,    /* each address, thread and set of labels has frames of its own */
    USP_DETAIL_TIMES,    /* samples are kept with their times, but thinned once there are many */
    USP_DETAIL_TIMELINE, /* each sample is kept too, with its time */
} usp_profile_detail;

typedef enum usp_frame_kind {
    USP_FRAME_IS_THREAD, /* named after its process */
    USP_FRAME_IS_MARK,
    USP_FRAME_IS_FUNCTION,
    USP_FRAME_IS_INLINED,
} usp_frame_kind;

#define USP_NO_OWNER UINT32_MAX

/* These stand in for what a saved profile does not tell: the process of stacks that name none, and
 * the event. */
#define USP_NO_PROCESS "[all]"
#define USP_UNKNOWN_EVENT "event unknown"

/* In the structs below, a uint32_t that stands for text is a number in the profile's `text`, where
 * 0 is the empty string. */

/* One row of the table of functions. Threads and marks have one too, for their names. */
typedef struct usp_profile_function {
    uint32_t name;
    uint32_t module_name;      /* 0 if the function is in no module */
    uint32_t file, first_line; /* of its first instruction; 0 if they are not known */
} usp_profile_function;

/* Frames are compared as bytes, so this struct has no padding. */
typedef struct usp_profile_frame {
    uint64_t offset; /* in its module */
    uint32_t function;
    uint32_t file, line;
    uint32_t owner;  /* an index into `threads` or `modules`, or USP_NO_OWNER */
    uint32_t labels; /* of a thread's frame: a number in `label_sets` */
    uint32_t kind;
} usp_profile_frame;

typedef struct usp_profile_module {
    uint32_t name;
    const char *path; /* NULL for code that has no file */
    usp_identity identity;
    bool is_kernel;
    bool is_language; /* it stands for all code in one language, such as "[Python]" */
    bool is_program;  /* rather than a library */
    bool has_binary;
    bool awaits_names; /* a saved profile gave only its frames' offsets, which are in its file */
    bool has_names, has_lines, has_inlines; /* were at hand for any of its frames */
    /* From the binary: the address that it must be loaded at, or 0 if any will do; the offsets that
     * its executable code spans, and where that code starts in the file. */
    uint64_t fixed_address;
    uint64_t code_start, code_end, code_file_offset;
    uint64_t lowest_offset, highest_offset; /* among its frames */
} usp_profile_module;

typedef struct usp_profile_thread {
    uint32_t pid, tid;
    uint32_t process_name, name;
} usp_profile_thread;

typedef struct usp_profile_label {
    uint32_t key, value;
} usp_profile_label;

/* One kind of value, in pprof's words, such as "samples" and "count". */
typedef struct usp_profile_column {
    const char *type, *unit;
    bool counts_calls;
} usp_profile_column;

/* A sample, or a run of equal samples. A thread that waits for an hour is one such run, so code
 * that looks at a range of time has to cut runs with usp_profile_clip_run. */
typedef struct usp_timed_sample {
    uint64_t time;     /* in nanoseconds, on the same clock as the profile's `start_time` */
    uint64_t repeats;  /* how many more samples follow the first, `interval_ns` apart */
    uint64_t weight;   /* of the whole run in the main column, unless that counts samples */
    uint64_t left_out; /* how many nearby samples thinning has dropped; `weight` includes them */
    uint32_t node;
    uint32_t cpu_us; /* the thread's CPU time that each sample stands for; 0 if it is not known */
} usp_timed_sample;

typedef USP_VECTOR(usp_timed_sample) usp_timeline;

/* How many samples had stacks that ended for one reason in one module. */
typedef struct usp_profile_ending {
    usp_stack_end end;
    uint32_t module_name; /* of their outermost frame; 0 if they have no frame there */
    uint64_t samples;
} usp_profile_ending;

typedef USP_VECTOR(const char *) usp_profile_lines;

/* What stands between the samples and the truth. */
typedef struct usp_profile_quality {
    USP_VECTOR(usp_profile_ending) endings; /* of the incomplete stacks */
    uint64_t samples_by_frame_pointer;      /* that needed the frame pointer for some step */
    uint64_t samples_in_unnamed_jit_code;
    uint64_t samples_with_doubtful_names; /* at addresses that a JIT has used more than once */
    uint64_t lost_samples;
    uint64_t torn_reads; /* of a language's frames, whose samples have only native ones instead */
    uint64_t other_event_samples;    /* left out, since they measure something else */
    uint64_t cpu_ns, sampled_cpu_ns; /* both 0 if the CPU time that was used is not known */
    /* Once filters have dropped stacks, `endings` is of the stacks that are left, while the counts
     * above are still of all. */
    bool is_filtered;
    uint64_t unfiltered_samples, unfiltered_weight;
    bool lacks_stacks; /* filters dropped stacks, in this run or before the profile was saved */
    /* In a range that was cut from a thinned timeline, how many of the profile's samples add no
     * evidence, being inferred from the others. */
    uint64_t estimated_samples;
    bool excludes_kernel, lacks_kernel_names;
    bool is_recorded_by_perf, may_copy_more_stack, has_largest_stack_copy;
    bool has_unmarked_stacks;   /* from another tool, so it is not known which are incomplete */
    usp_profile_lines remarks;  /* the source's own */
    usp_profile_lines problems; /* with the files of modules and JITs */
} usp_profile_quality;

typedef USP_VECTOR(uint32_t) usp_frame_index;

typedef struct usp_profile {
    usp_profile_detail detail;
    usp_call_tree tree;
    usp_interner text;
    USP_VECTOR(usp_profile_function) functions;
    USP_VECTOR(usp_profile_frame) frames;
    USP_VECTOR(usp_profile_module) modules;
    USP_VECTOR(usp_profile_thread) threads;
    usp_interner label_sets; /* arrays of usp_profile_label; number 0 is empty */
    usp_timeline timeline;   /* in time order; empty if times are not known */

    const char *event;
    const char *noun;                       /* for what `sample_count` counts */
    USP_VECTOR(usp_profile_column) columns; /* one for each of the tree's */
    size_t main_column;                     /* a stack's weight */
    uint64_t sample_count;
    uint64_t interval_ns; /* between samples; 0 if they do not come by time */
    /* The mean between samples of memory, where another tool's file states it; else 0. */
    uint64_t interval_bytes;
    uint64_t start_time, duration_ns;
    uint64_t start_calendar_ns; /* the start, since 1970; 0 if it is not known */
    usp_profile_quality quality;

    usp_interner words; /* the text of the `const char *` fields above */
    usp_map function_numbers;
    usp_interner frame_numbers, thread_numbers;
    /* At USP_DETAIL_NAMES, 1 + the number of a frame. Code has two entries for each function, as it
     * is called and as it is inlined; other frames go by their number in `frame_numbers`. */
    usp_frame_index code_frames, other_frames;
} usp_profile;

/* Each function here that returns bool is false when memory runs out. */

/* Deinitialise the profile after a failure too. Add its columns before any values. */
bool usp_profile_init(usp_profile *profile, const usp_allocator *allocator,
                      usp_profile_detail detail);
void usp_profile_deinit(usp_profile *profile);

/* Points `*text` at the profile's own copy of it. */
bool usp_profile_keep_words(usp_profile *profile, const char **text);
bool usp_profile_add_column(usp_profile *profile, usp_profile_column column);
/* Adds a copy of the line, unless `words` has that text already, as it has every earlier line. */
bool usp_profile_add_line(usp_profile *profile, usp_profile_lines *lines, const char *line);

/* Each of the next seven gives the number of an item, which is added if it is new. */

/* `text` may be NULL. */
bool usp_profile_add_text(usp_profile *profile, const char *text, uint32_t *number);
bool usp_profile_add_function(usp_profile *profile, const char *name, uint32_t module_name,
                              uint32_t *function);
/* The same, for a name that is in `text` already. */
bool usp_profile_find_function(usp_profile *profile, uint32_t name, uint32_t module_name,
                               uint32_t *function);
bool usp_profile_add_frame(usp_profile *profile, usp_profile_frame frame, uint32_t *number);
/* Gives the frame of a thread, which goes by the last name that it was given. */
bool usp_profile_add_thread(usp_profile *profile, uint32_t pid, uint32_t tid,
                            const char *process_name, const char *name, uint32_t labels,
                            uint32_t *frame);
/* The same, for names that are in `text` already. Threads with no id are told apart by name. */
bool usp_profile_find_thread(usp_profile *profile, usp_profile_thread thread, uint32_t labels,
                             uint32_t *frame);
/* Gives the frame "[incomplete: REASON]". */
bool usp_profile_add_mark(usp_profile *profile, usp_stack_end end, uint32_t *frame);

enum { USP_MARK_NAME_SIZE = 128 };

/* The name of that frame. Returns `name`. */
const char *usp_format_mark(usp_stack_end end, char name[USP_MARK_NAME_SIZE]);

/* The function is then found under both its names. */
bool usp_profile_rename_function(usp_profile *profile, uint32_t function, const char *name);

/* Adds the ending's samples to the count for its reason and module. `numbers` is an index of the
 * profile's endings, which the caller keeps between calls. */
bool usp_profile_count_ending(usp_profile *profile, usp_map *numbers, usp_profile_ending ending);

static inline const char *usp_profile_text(const usp_profile *profile, uint32_t number) {
    return usp_interner_get(&profile->text, number);
}

static inline const usp_profile_frame *usp_profile_frame_of(const usp_profile *profile,
                                                            uint32_t node) {
    return &profile->frames.items[profile->tree.nodes.items[node].frame];
}

static inline bool usp_node_is_thread(const usp_profile *profile, uint32_t node) {
    return profile->tree.nodes.items[node].parent == USP_NO_NODE;
}

/* A number in the profile's `text`. */
static inline uint32_t usp_profile_name_of(const usp_profile *profile,
                                           const usp_profile_frame *frame) {
    return profile->functions.items[frame->function].name;
}

static inline bool usp_frame_is_code(const usp_profile_frame *frame) {
    return frame->kind == USP_FRAME_IS_FUNCTION || frame->kind == USP_FRAME_IS_INLINED;
}

static inline bool usp_frame_is_in_language(const usp_profile *profile,
                                            const usp_profile_frame *frame) {
    return usp_frame_is_code(frame) && frame->owner != USP_NO_OWNER &&
           profile->modules.items[frame->owner].is_language;
}

static inline const usp_profile_label *
usp_profile_labels_of(const usp_profile *profile, const usp_profile_frame *frame, size_t *count) {
    *count = profile->label_sets.entries.items[frame->labels].size / sizeof(usp_profile_label);
    return usp_interner_get(&profile->label_sets, frame->labels);
}

/* The weight of the stack that ends at this node. */
static inline uint64_t usp_profile_weight(const usp_profile *profile, uint32_t node) {
    const uint64_t *values = usp_call_tree_values(&profile->tree, node);
    return values ? values[profile->main_column] : 0;
}

/* Whether the first column is the number of samples. It need not be the main column. */
static inline bool usp_profile_counts_samples(const usp_profile *profile) {
    return strcmp(profile->columns.items[0].type, "samples") == 0;
}

/* Whether a stack's weight is its number of samples. */
static inline bool usp_profile_goes_by_number(const usp_profile *profile) {
    return profile->main_column == 0 && usp_profile_counts_samples(profile);
}

/* The column of what was measured: the main one, unless that only counts samples of the last. */
static inline size_t usp_profile_measured_column(const usp_profile *profile) {
    return usp_profile_goes_by_number(profile) ? profile->columns.count - 1 : profile->main_column;
}

/* What a weight is a number of, such as "samples", "bytes" or "page-faults". */
static inline const char *usp_profile_weight_unit(const usp_profile *profile) {
    const usp_profile_column *column = &profile->columns.items[profile->main_column];
    return strcmp(column->unit, "count") == 0 ? column->type : column->unit;
}

/* How many samples an entry of the timeline stands for. */
static inline uint64_t usp_timed_count(const usp_timed_sample *run) {
    return 1 + run->repeats + run->left_out;
}

static inline uint64_t usp_profile_run_weight(const usp_profile *profile,
                                              const usp_timed_sample *run) {
    return usp_profile_goes_by_number(profile) ? usp_timed_count(run) : run->weight;
}

/* Keeps those of the run's samples whose times are at least `since` and below `until`. False if
 * there are none. */
bool usp_profile_clip_run(const usp_profile *profile, usp_timed_sample *run, uint64_t since,
                          uint64_t until);

/* The node with the most weight of its own; USP_NO_NODE if there is none. */
uint32_t usp_profile_heaviest_stack(const usp_profile *profile);
/* The name of that stack's process. */
const char *usp_profile_title(const usp_profile *profile);

/* Gives the program through which the most weight passes, as an index into `modules`; USP_NO_OWNER
 * if no stack reaches a program. False when memory runs out. */
bool usp_profile_find_main_module(const usp_profile *profile, uint32_t *module);

/* Fills `merged`, which is empty and has the profile's columns, with the same stacks and values,
 * each frame replaced by `replacements[frame]`. */
bool usp_profile_merge_frames(const usp_profile *profile, const uint32_t *replacements,
                              usp_call_tree *merged);
/* The same, and gives each node's number in `merged`. */
bool usp_profile_merge_nodes(const usp_profile *profile, const uint32_t *replacements,
                             usp_call_tree *merged, uint32_t *merged_nodes);

#endif
