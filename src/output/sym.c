#include "output/sym.h"

#include "locate/names.h"
#include "output/text.h"

#include <ctype.h>

enum { PART_SIZE = 32 << 10 };

static const char no_debug_id[] = "000000000000000000000000000000000";

static const char *cpu_name(usp_cpu cpu) {
    switch (cpu) {
    case USP_CPU_X86_64:
        return "x86_64";
    case USP_CPU_X86:
        return "x86";
    case USP_CPU_AARCH64:
        return "arm64";
    case USP_CPU_ARM:
        return "arm";
    default:
        return "unknown";
    }
}

static const char *system_name(const usp_sym_subject *subject) {
    if (subject->is_windows)
        return "windows";
    return subject->file->format == &usp_format_macho ? "mac" : "Linux";
}

/* The module goes by the name under which a dump's reader will look for it. */
static bool spell_names(usp_sym_subject *subject) {
    const usp_binary *file = subject->file;
    char path[USP_PATH_SIZE];
    usp_format(path, sizeof path, "%s", usp_module_name(subject->module));
    if (!subject->has_code && usp_ends_with(path, ".debug"))
        *strrchr(path, '.') = '\0';
    usp_file_request request = {
        .role = USP_ROLE_BREAKPAD, .path = path, .debug_name = file->debug_name, .code = file};
    usp_file_names names;
    usp_file_names_init(&names, &request);
    if (!usp_identity_debug_id(&file->identity, subject->debug_id)[0])
        usp_format(subject->debug_id, sizeof subject->debug_id, "%s", no_debug_id);
    return names.file[0] && usp_format(subject->name, USP_PATH_SIZE, "%s", names.shelf) &&
           usp_format(subject->store_key, USP_PATH_SIZE, "%s/%s/%s", names.shelf, subject->debug_id,
                      names.file);
}

static usp_status refuse(const usp_module *module, const char *why, usp_error *err) {
    usp_status status = usp_fail(err, USP_E_UNSUPPORTED, why);
    usp_error_add_subject(err, "%s", usp_module_path(module));
    return status;
}

usp_status usp_sym_subject_init(usp_sym_subject *subject, usp_module *module, usp_error *err) {
    *subject = (usp_sym_subject){.module = module, .part_size = PART_SIZE};
    for (usp_role role = USP_ROLE_CODE; role < USP_ROLE_BREAKPAD && !subject->file; role++)
        subject->file = usp_module_file(module, role);
    const usp_binary *file = subject->file;
    if (!file)
        return refuse(module, "is not a binary, or a DWARF or PDB file", err);
    if (file->segments.count == 0)
        return refuse(module, "has no addresses: name the linked binary", err);
    subject->has_code = usp_binary_has_role(file, USP_ROLE_CODE);
    subject->is_windows = file->format == &usp_format_pe || file->format == &usp_format_pdb;
    return spell_names(subject) ? USP_OK : refuse(module, "its name is too long", err);
}

bool usp_sym_sweeps_segment(const usp_binary *file, size_t index) {
    const usp_segment *segment = &file->segments.items[index];
    for (const usp_segment *earlier = file->segments.items; earlier < segment; earlier++)
        if (earlier->is_executable && earlier->size &&
            (segment->address - earlier->address < earlier->size ||
             earlier->address - segment->address < segment->size))
            return false;
    return segment->is_executable;
}

static void write_header(FILE *out, const usp_sym_subject *subject) {
    fprintf(out, "MODULE %s %s %s ", system_name(subject), cpu_name(subject->file->cpu),
            subject->debug_id);
    usp_write_plain(out, subject->name, "");
    char code_id[USP_IDENTITY_TEXT_SIZE];
    if (usp_identity_code_id(&subject->file->identity, code_id)[0]) {
        for (char *digit = code_id; *digit; digit++)
            *digit = (char)toupper(*digit);
        fprintf(out, "\nINFO CODE_ID %s%s", code_id, subject->is_windows ? " " : "");
        if (subject->is_windows)
            usp_write_plain(out, usp_module_name(subject->module), "");
    }
    fprintf(out, "\nINFO GENERATOR unspool %s\n", usp_version());
}

usp_status usp_write_sym(FILE *out, const usp_sym_subject *subject, usp_sym_counts *counts,
                         usp_error *err) {
    *counts = (usp_sym_counts){0};
    write_header(out, subject);
    bool has_memory =
        usp_write_sym_names(out, subject, counts) && usp_write_sym_stack(out, subject, counts);
    return has_memory ? USP_OK : usp_fail_memory(err);
}
