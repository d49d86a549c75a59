/* compare_sweeps FILE PART_SIZE JOBS: prints the symbol file as it comes from parts of that size,
 * and checks the fast paths of dump-syms and of bulk look-ups against the plain ones. */
#include "os/workers.h"
#include "output/sym.h"

#include <inttypes.h>
#include <stdlib.h>

#include "support/sweeps.h"

enum { MAX_COMPARED_SIZE = 256 << 10 }; /* of each segment */

static bool is_none(const char *what, uint64_t difference) {
    if (difference != USP_NO_OFFSET)
        fprintf(stderr, "%s differ at %#" PRIx64 "\n", what, difference);
    return difference == USP_NO_OFFSET;
}

static bool compare(const usp_sym_subject *subject) {
    usp_module *module = subject->module;
    const usp_binary *file = subject->file;
    for (size_t i = 0; i < file->segments.count; i++) {
        uint64_t start = file->segments.items[i].address - file->link_base;
        uint64_t end = start + usp_min(file->segments.items[i].size, MAX_COMPARED_SIZE);
        if (usp_sym_sweeps_segment(file, i) &&
            !(is_none("extents", compare_trail(module, start, end, SIZE_MAX, true)) &&
              is_none("names", compare_trail(module, start, end, SIZE_MAX, false)) &&
              is_none("rules", compare_rule_sweep(module, usp_arch_of(file->cpu), start, end))))
            return false;
    }
    return is_none("rows", compare_line_machines(usp_module_file(module, USP_ROLE_DWARF)));
}

int main(int count, char **words) {
    if (count != 4)
        return 2;
    usp_choose_worker_count(strtoul(words[3], NULL, 0));
    usp_context *context = NULL;
    usp_module *module = NULL;
    usp_sym_subject subject;
    usp_sym_counts counts;
    bool is_right = usp_context_create(NULL, &context, NULL) == USP_OK &&
                    usp_module_open(context, words[1], USP_CPU_UNKNOWN, &module, NULL) == USP_OK &&
                    usp_sym_subject_init(&subject, module, NULL) == USP_OK;
    subject.part_size = strtoull(words[2], NULL, 0);
    is_right =
        is_right && usp_write_sym(stdout, &subject, &counts, NULL) == USP_OK && compare(&subject);
    usp_module_release(module);
    usp_context_destroy(context);
    return is_right ? 0 : 1;
}
