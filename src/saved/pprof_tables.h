/* The tables that a pprof file's samples refer to, as a profile's text, modules and frames. */
#ifndef USP_SAVED_PPROF_TABLES_H
#define USP_SAVED_PPROF_TABLES_H

#include "base/cursor.h"
#include "saved/builder.h"

typedef struct usp_pprof_mapping {
    uint32_t module; /* USP_NO_OWNER for one that has no name */
    uint64_t load_address;
} usp_pprof_mapping;

typedef struct usp_pprof_function {
    uint32_t name, file, start_line;
} usp_pprof_function;

typedef enum usp_pprof_module_kind {
    USP_PPROF_LANGUAGE = 1,
    USP_PPROF_KERNEL,
} usp_pprof_module_kind;

typedef struct usp_pprof_tables {
    usp_profile_builder *builder;
    USP_VECTOR(usp_bytes) strings;     /* borrowed from the file */
    USP_VECTOR(uint32_t) text_numbers; /* by string: 1 + its number in the profile's text, or 0 */
    bool is_ours;                      /* the file has our notes */
    uint32_t program_name;             /* of the first mapping; 0 if there is none */

    usp_map kinds_of_module; /* by name, from the notes */
    usp_map module_numbers;  /* each plus 1, by path and build ID */
    USP_VECTOR(usp_pprof_mapping) mappings;
    USP_VECTOR(usp_pprof_function) functions;
    usp_map mapping_numbers, function_numbers; /* each plus 1, by id */
    USP_VECTOR(uint32_t) frames;               /* of all locations; in each, the innermost first */
    usp_map locations;                         /* by id: the start in `frames`, above the count */
} usp_pprof_tables;

void usp_pprof_tables_init(usp_pprof_tables *tables, usp_profile_builder *builder);
void usp_pprof_tables_deinit(usp_pprof_tables *tables);

/* Each of these takes one message of the file. Add all of one kind before any of the next. */
usp_status usp_pprof_add_string(usp_pprof_tables *tables, usp_cursor string, usp_error *err);
usp_status usp_pprof_add_mapping(usp_pprof_tables *tables, usp_cursor message, usp_error *err);
usp_status usp_pprof_add_function(usp_pprof_tables *tables, usp_cursor message, usp_error *err);
usp_status usp_pprof_add_location(usp_pprof_tables *tables, usp_cursor message, usp_error *err);

/* Gives the number in the profile's text of the string at `index`, which `message` refers to. */
usp_status usp_pprof_find_text(usp_pprof_tables *tables, const usp_cursor *message, uint64_t index,
                               uint32_t *number, usp_error *err);

/* Adds the frames of a location, which `message` refers to, to the inner end of a stack. */
usp_status usp_pprof_descend(usp_pprof_tables *tables, const usp_cursor *message, uint64_t location,
                             usp_stack_tip *tip, usp_error *err);

static inline usp_status usp_pprof_fail(const usp_cursor *message, const char *why,
                                        usp_error *err) {
    return usp_fail_at(err, USP_E_MALFORMED, message->name, message->pos, why);
}

#endif
