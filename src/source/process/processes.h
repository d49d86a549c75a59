/* The processes that a source follows, with their names and mappings. The source reports each
 * change in time order, so a sample always meets the mappings of its own moment. Not
 * thread-safe. */
#ifndef USP_SOURCE_PROCESS_PROCESSES_H
#define USP_SOURCE_PROCESS_PROCESSES_H

#include "base/interner.h"
#include "source/process/live.h"
#include "source/process/mapper.h"
#include "source/process/page_copies.h"
#include "stack/jit.h"
#include "stack/languages.h"

/* A thread is sampled on its way out even after its end was reported, so this many of the processes
 * that ended last are kept. */
enum { USP_LINGERING_PROCESSES = 256 };

/* What a source has found out about the program that a process runs. It starts as all zero. */
typedef struct usp_process_watch {
    uint64_t round; /* the lookout's round that last updated this struct */
    usp_language_needs needs;
    bool is_unreadable;
    bool has_told_copier;
    bool is_program_reviewed;
    uint64_t first_sample_time; /* of the samples that found the process untraced */
    uint64_t seize_time;        /* the process is not to be traced before this time */
    uint32_t debugger;          /* if not 0, it is not to be traced while this pid lives */
    unsigned noted_fallbacks;   /* a bit for each reason that the source has counted it under */
} usp_process_watch;

typedef struct usp_process {
    uint32_t pid;
    const char *name; /* lasts as long as the table, or as its period */
    usp_address_space *space;
    usp_jit *jit;
    usp_languages *languages; /* NULL if its frames are to stay native */
    usp_memory memory;        /* for the languages' runtimes, through `live` */
    usp_live_memory live;
    usp_process_watch watch;
    size_t thread_count;
    /* The process is in execve: the new program is being mapped, but the saved registers are still
     * those of the old one. The source clears this when it sees the new program run. */
    bool is_between_programs;

    /* Not NULL if the process runs a program of this loader's, and goes by that program's name. It
     * may load other programs as data, but only its own gives the main thread a name. */
    const usp_loader *loader;
    bool is_name_settled;

    /* Only for a table that watches at length. */
    bool has_known_mappings;
    size_t mapping_count; /* of mappings added since they were last listed */
    uint64_t active_time; /* when it last had a sample or a child, or started */
    usp_reach reach;
    uint64_t reach_time; /* when `reach` was read for this program; 0 if it is only inherited */
} usp_process;

typedef struct usp_thread_key {
    uint32_t pid, tid;
} usp_thread_key;

/* A value of the table's `threads`. */
typedef struct usp_known_thread {
    uint32_t pid;
    uint32_t name; /* 1 + its number in the table's `text`; 0 if it is not known */
} usp_known_thread;

static inline usp_known_thread usp_known_thread_of(const usp_map_value *value) {
    return (usp_known_thread){(uint32_t)value->number, (uint32_t)(value->number >> 32)};
}

static inline usp_map_value usp_known_thread_value(usp_known_thread thread) {
    return (usp_map_value){(uint64_t)thread.name << 32 | thread.pid};
}

typedef struct usp_processes {
    usp_mapper mapper;
    bool are_live;
    bool adopts_on_demand;
    usp_frame_choice frames;
    /* A source forgets these pages whenever it has samples that are younger than the copies. */
    usp_page_copies pages;
    /* If a source sets this, it receives the pid of each process that maps code from a file. */
    usp_thread_ids *remapped;
    /* For generated code. A source sets `has_monotonic_times` if its times are on CLOCK_MONOTONIC,
     * as those of live processes are. It keeps `time` at the time of the change that it reports, on
     * the clock of its samples. */
    bool has_monotonic_times;
    uint64_t time;
    usp_map by_pid;
    usp_map threads; /* a usp_known_thread for each tid */
    usp_interner text;
    uint32_t ended[USP_LINGERING_PROCESSES]; /* a ring of pids */
    size_t ended_count;
    uint64_t thread_exits; /* so far */
} usp_processes;

/* Only live processes show the frames of their languages, whatever `frames` says. */
void usp_processes_init(usp_processes *processes, usp_context *context, bool are_live,
                        usp_frame_choice frames);
void usp_processes_deinit(usp_processes *processes);

/* Readies a new table of live processes for watching them at length, a whole machine's perhaps. A
 * process that was not announced is then adopted when it first runs, and no process is trusted: its
 * files are opened within its own limits. */
void usp_processes_watch_at_length(usp_processes *processes);
/* For a table that watches at length, after changes were missed: each process is adopted again when
 * it next runs. */
void usp_processes_doubt_mappings(usp_processes *processes);

/* NULL if the process is not known. */
usp_process *usp_processes_find(usp_processes *processes, uint32_t pid);

/* A process that was never announced starts with no mappings, and with its pid for a name. */
usp_status usp_processes_get(usp_processes *processes, uint32_t pid, usp_process **process,
                             usp_error *err);

/* As usp_processes_get, for a process that has just run. A table that watches at length adopts it
 * if need be. */
usp_status usp_processes_get_active(usp_processes *processes, uint32_t pid, usp_process **process,
                                    usp_error *err);
/* Removes the process, but leaves its threads in the table. */
void usp_processes_remove(usp_processes *processes, uint32_t pid);

/* Forgets all that was read of the process's languages. False when memory runs out. */
bool usp_processes_renew_languages(usp_processes *processes, usp_process *process);

/* NULL if the name is not known. The name lasts as long as the table, or as its period. */
const char *usp_processes_thread_name(usp_processes *processes, uint32_t tid);

/* A new process gets a copy of its parent's mappings, unless it `was_running` before the
 * recording. */
usp_status usp_processes_fork(usp_processes *processes, usp_thread_key child, usp_thread_key parent,
                              bool was_running, usp_error *err);
/* The process starts another program, so nothing is mapped any more. */
usp_status usp_processes_exec(usp_processes *processes, uint32_t pid, usp_error *err);
usp_status usp_processes_rename(usp_processes *processes, usp_thread_key thread, const char *name,
                                usp_error *err);
void usp_processes_exit(usp_processes *processes, uint32_t tid);
usp_status usp_processes_map(usp_processes *processes, uint32_t pid,
                             const usp_process_mapping *mapping, usp_error *err);

/* Whether a running process's memory can be read. If the thread that it was read through has ended,
 * another takes its place. */
usp_live_access usp_process_reach_memory(usp_process *process);

/* Appends the ids of the processes that have not ended. False when memory runs out. */
bool usp_processes_list_living(usp_processes *processes, usp_thread_ids *pids);

/* A loader such as Wine may run the user's program in a process that outlives the command. The
 * first says whether such a program still runs, not counting the loader's own services. The second
 * says whether this process ran one, and has ended. */
bool usp_processes_has_loaded_program(usp_processes *processes);
bool usp_processes_has_finished_loaded_program(usp_processes *processes, uint32_t pid);

/* The functions below learn from /proc about what is already running. */
usp_status usp_processes_adopt_thread(usp_processes *processes, usp_thread_key thread,
                                      usp_error *err);
/* `maps` is the text of /proc/PID/maps, and replaces all that was mapped. */
usp_status usp_processes_adopt_maps(usp_processes *processes, uint32_t pid, usp_bytes maps,
                                    usp_error *err);
usp_status usp_processes_adopt(usp_processes *processes, uint32_t pid, usp_error *err);

#endif
