/* The inside of a snapshot, and the calls with which a source fills one in.
 * Running out of memory is sticky, as a cursor's failure is: a source adds all that it has, and
 * usp_snapshot_finish reports the failure. */
#ifndef USP_SOURCE_SNAPSHOT_H
#define USP_SOURCE_SNAPSHOT_H

#include "machine/arch.h"
#include "module/address_space.h"
#include "source/crash_facts.h"
#include "source/process/maps.h"
#include "source/process_details.h"
#include "stack/jit.h"
#include "stack/languages.h"

#include <unspool/snapshot.h>
#include <unspool/symbol.h>
#include <unspool/walk.h>

#define USP_NO_THREAD SIZE_MAX

typedef struct usp_saved_region {
    uint64_t address;
    usp_bytes bytes;
} usp_saved_region;

/* A frame that the input lists, in place of the state to find it from. */
typedef struct usp_listed_frame {
    usp_frame frame;
    /* One of the snapshot's modules, or NULL if only the frame's address can tell. */
    usp_module *module;
    /* What the input itself calls the frame: the inlined calls, and then the function. */
    const usp_symbol *calls;
    size_t call_count;
} usp_listed_frame;

typedef struct usp_saved_thread {
    usp_snapshot_thread view; /* a source sets its id and name only */
    const char *absence;      /* why it has no registers, or NULL if it has */
    usp_registers registers;
    bool has_flags;
    uint32_t flags; /* eflags or cpsr */
    bool is_pc_odd; /* as it was recorded, before the Thumb bit was taken from cpsr */
    usp_memory memory;
    const char *last_error; /* the name of what GetLastError would give, or NULL */

    usp_minidump_walk recorded_walk; /* has no frames unless unspool wrote the dump */

    /* A thread that has listed frames is not walked, even if it has registers too. */
    const usp_listed_frame *listed;
    size_t listed_count;
    usp_end listed_end;
} usp_saved_thread;

/* The thread must have registers. */
static inline uint64_t usp_saved_thread_pc(const usp_saved_thread *thread) {
    const usp_arch *arch = usp_arch_of(thread->registers.cpu);
    return thread->registers.values[arch->pc] & ~(uint64_t)arch->thumb_bit;
}

static inline uint64_t usp_saved_thread_sp(const usp_saved_thread *thread) {
    return thread->registers.values[usp_arch_of(thread->registers.cpu)->sp];
}

/* How much an input says of where a module was. */
typedef enum usp_placing {
    USP_PLACED_AT_ADDRESS,
    USP_PLACED_BY_OFFSETS, /* its frames' offsets are right, but its address may be made up */
    USP_PLACED_NOWHERE,    /* its frames' addresses are right, but their offsets are made up */
} usp_placing;

typedef struct usp_loaded_module {
    uint64_t address, size;
    usp_module *module;      /* holds a reference */
    const char *version;     /* may be NULL */
    const char *signer;      /* the subject of its certificate; may be NULL */
    const usp_error *misfit; /* why a file that was found for it is not used, or NULL */
    usp_placing placing;
    bool is_own_file; /* read from the process itself, so it needs no identity to be trusted */
    /* Its files would give wrong names, so it stays out of the address space. */
    bool is_unmapped;
} usp_loaded_module;

typedef USP_VECTOR(usp_loaded_module) usp_loaded_modules;

/* From a binary's load address to the end of its last segment. */
uint64_t usp_image_size(const usp_binary *binary);

/* Strings may be NULL, and numbers 0, where the input does not say. */
typedef struct usp_system {
    usp_os os;
    usp_cpu cpu;
    const char *os_name, *os_version;
    const char *cpu_description;
    uint32_t cpu_count;
} usp_system;

struct usp_snapshot {
    usp_context *context;
    const usp_allocator *allocator;
    bool is_out_of_memory;
    usp_arena arena;
    usp_mapped_file *file; /* NULL for a live process */
    const char *name;      /* the path, or "process N" */

    usp_system system;
    uint64_t pid; /* 0 if it is not known */

    bool has_crashed;
    usp_crash crash; /* a source sets `crashed_thread` in place of its thread */
    bool lacks_crash_address;
    size_t crashed_thread;
    const char *assertion;
    usp_crash_facts facts;
    usp_process_details details;

    usp_address_space *space;
    usp_jit *jit;             /* owns the process's generated code; NULL if nothing can name that */
    uint64_t jit_time;        /* when the stacks were copied, for telling which code was there */
    usp_languages *languages; /* NULL unless the input may hold the memory that runtimes need */
    uint64_t end_of_marked_data;
    USP_VECTOR(usp_saved_thread) threads;
    usp_loaded_modules modules; /* the executable first */
    usp_loaded_modules unloaded_modules;
    USP_VECTOR(usp_saved_region) regions;
    USP_VECTOR(const char *) warnings;
};

/* NULL when memory runs out. */
usp_snapshot *usp_snapshot_create(usp_context *context, const char *name);

/* Call this before any module is added. */
usp_status usp_snapshot_set_target(usp_snapshot *snapshot, usp_os os, usp_cpu cpu, usp_error *err);
/* As usp_snapshot_set_target, for an input that is not walked, and so can do without a CPU. */
usp_status usp_snapshot_set_os(usp_snapshot *snapshot, usp_os os, usp_error *err);

/* What these return lasts as long as the snapshot. When memory runs out, usp_snapshot_alloc gives
 * NULL, and the other two give "". */
void *usp_snapshot_alloc(usp_snapshot *snapshot, size_t size);
const char *usp_snapshot_copy_text(usp_snapshot *snapshot, usp_bytes text);
const char *usp_snapshot_format(usp_snapshot *snapshot, const char *format, ...) USP_PRINTF(2, 3);

/* Only the first few warnings are kept, each once. */
void usp_snapshot_warn(usp_snapshot *snapshot, const char *format, ...) USP_PRINTF(2, 3);
void usp_snapshot_warn_of(usp_snapshot *snapshot, const usp_error *err);

/* If a file of `size` bytes should have `needed_size`, records that it is cut short, and warns. */
void usp_snapshot_check_size(usp_snapshot *snapshot, const char *kind, uint64_t size,
                             uint64_t needed_size, const char *likely_reason);

/* Copies the key and the value. Past the limit on annotations, it adds nothing. */
void usp_snapshot_annotate(usp_snapshot *snapshot, usp_bytes key, usp_bytes value);
/* The first value of that key, or NULL. */
const char *usp_snapshot_annotation(const usp_snapshot *snapshot, const char *key);

/* Past the limit on threads, it adds only the one that `crashed_thread` already stands for. */
void usp_snapshot_add_thread(usp_snapshot *snapshot, const usp_saved_thread *thread);
/* Sets the flags, and takes the Thumb bit from them. */
void usp_saved_thread_set_flags(usp_saved_thread *thread, uint32_t flags);

/* NULL when memory runs out. */
usp_module *usp_snapshot_declare(usp_snapshot *snapshot, const usp_module_spec *spec);
/* Opens a vDSO whose image is at hand. NULL if the image is damaged, or when memory runs out. */
usp_module *usp_snapshot_open_vdso(usp_snapshot *snapshot, const char *name, usp_bytes image);

/* Each takes over the caller's reference to the module. usp_snapshot_add_image also maps the
 * module, as one image. */
void usp_snapshot_list_module(usp_snapshot *snapshot, usp_loaded_module loaded);
void usp_snapshot_list_unloaded(usp_snapshot *snapshot, usp_loaded_module loaded);
void usp_snapshot_add_image(usp_snapshot *snapshot, usp_loaded_module loaded);
/* Maps each listed module as one image. Where two overlap the smaller wins, so that one with a
 * wrong size, or with others between its parts, hides nothing. */
void usp_snapshot_map_listed(usp_snapshot *snapshot);

/* Maps a part of the listed module that has the mapping's path, if there is one. */
void usp_snapshot_map_again(usp_snapshot *snapshot, const usp_process_mapping *mapping);

/* The first listed module whose image holds the address, or NULL. Unlike the address space, which
 * has only code, this finds a module by its data too. */
const usp_loaded_module *usp_snapshot_module_around(const usp_snapshot *snapshot, uint64_t address);
/* Makes the module at an address the first of the list. */
void usp_snapshot_set_executable(usp_snapshot *snapshot, uint64_t address);
/* Maps a range as generated code, until a module claims it. */
void usp_snapshot_mark_code(usp_snapshot *snapshot, uint64_t address, uint64_t size);
/* Takes a range that cannot hold code out of its module, so that scanning passes over pointers
 * into it; unless the crashed thread has jumped there. Ranges come in ascending order. */
void usp_snapshot_mark_data(usp_snapshot *snapshot, uint64_t address, uint64_t size);

/* Reads the files of the snapshot's JIT, and warns of those that cannot be used. */
void usp_snapshot_read_jit(usp_snapshot *snapshot);

/* The bytes are borrowed. Regions may overlap, and come in any order. */
void usp_snapshot_add_region(usp_snapshot *snapshot, uint64_t address, usp_bytes bytes);
/* Makes the regions that were added so far readable by usp_snapshot_bytes_at and
 * usp_snapshot_memory. */
void usp_snapshot_index_regions(usp_snapshot *snapshot);
/* What was saved from an address to the end of its region. */
usp_bytes usp_snapshot_bytes_at(const usp_snapshot *snapshot, uint64_t address);
/* All that was saved; and the modules' code, from their files, where it was not. */
usp_memory usp_snapshot_memory(usp_snapshot *snapshot);

/* As usp_snapshot_memory, and with all that the modules' files show to be constant. A core leaves
 * constants out, and runtimes describe themselves in them. */
usp_memory usp_snapshot_memory_with_constants(const usp_snapshot *snapshot);

/* Makes the threads ready to be walked. Fails if memory ran out at any time before. */
usp_status usp_snapshot_finish(usp_snapshot *snapshot, usp_error *err);

enum { USP_MAX_SEARCHED_UNLOADED = 256 }; /* Windows remembers only 64 unloaded modules */

/* The unloaded modules that were once at an address: start `position` at 0. NULL after the last. */
const usp_loaded_module *usp_snapshot_next_unloaded(const usp_snapshot *snapshot, uint64_t address,
                                                    size_t *position);

#endif
