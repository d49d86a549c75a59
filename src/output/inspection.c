#include "output/inspection.h"

#include "module/binary_macho.h"
#include "module/binary_pe.h"
#include "module/binary_wasm.h"
#include "module/module_symbols.h"
#include "output/text.h"
#include "runtime/table.h"
#include "unwind/find_rule.h"

#include <inttypes.h>
#include <unspool/symbol.h>

enum {
    LABEL_WIDTH = 14,
    MESSAGE_SIZE = 1024,
};

static const char *const unwind_sections[] = {".unwind_info", ".eh_frame", ".eh_frame_hdr",
                                              ".debug_frame", ".ARM.exidx"};
static const char *const debug_sections[] = {".debug_info", ".debug_line", ".gnu_debugdata",
                                             ".gopclntab"};

static void write_label(FILE *out, const char *label) {
    fprintf(out, "%-*s", LABEL_WIDTH, label);
}

/* Leaves out a line that has nothing to say. */
static void write_line(FILE *out, const char *label, const char *text) {
    if (!text || !text[0])
        return;
    write_label(out, label);
    usp_write_plain(out, text, "");
    fputc('\n', out);
}

static void write_problem(FILE *out, const char *label, const usp_error *err) {
    char message[MESSAGE_SIZE];
    write_line(out, label, usp_error_format(err, message, sizeof message));
}

static void write_images(FILE *out, const usp_binary *binary) {
    size_t count = usp_macho_image_count(binary->file->bytes);
    if (count < 2)
        return;
    write_label(out, "Images");
    for (size_t i = 0; i < count; i++) {
        usp_macho macho;
        usp_macho_init(&macho, usp_macho_image_at(binary->file->bytes, i), NULL);
        fprintf(out, "%s%s", i ? ", " : "", usp_cpu_name(macho.cpu));
    }
    fputs(" (--arch picks one)\n", out);
}

static void write_identity(FILE *out, const usp_binary *binary) {
    char text[USP_IDENTITY_TEXT_SIZE];
    write_line(out, "File", binary->path);
    write_line(out, "Format", binary->format->name);
    write_line(out, "CPU", usp_cpu_name(binary->cpu));
    write_images(out, binary);
    write_line(out, "Code id", usp_identity_code_id(&binary->identity, text));
    write_line(out, "Debug id", usp_identity_debug_id(&binary->identity, text));
    write_line(out, "Debug name", binary->debug_name);
    write_label(out, "Link address");
    fprintf(out, "0x%" PRIx64 "\n", binary->link_base);
    if (binary->damage.status != USP_OK)
        write_problem(out, "Damage", &binary->damage);
}

/* Ends a line on which `written` items stand already. */
static void write_sections(FILE *out, const usp_binary *binary, const char *const *names,
                           size_t count, size_t written) {
    for (size_t i = 0; i < count; i++)
        if (usp_binary_has_section(binary, names[i]))
            fprintf(out, "%s%s%s", written++ ? ", " : "", usp_binary_macho(binary) ? "__" : ".",
                    names[i] + 1);
    fputs(written ? "\n" : "none\n", out);
}

static void write_contents(FILE *out, const usp_binary *binary) {
    char number[USP_GROUPED_NUMBER_SIZE];
    const usp_pe_functions *functions = usp_binary_pe_functions(binary);
    bool has_functions = functions && functions->count;
    write_label(out, "Unwind data");
    if (has_functions)
        fprintf(out, ".pdata (%s entries)", usp_format_grouped(functions->count, number));
    write_sections(out, binary, unwind_sections, USP_COUNT_OF(unwind_sections), has_functions);
    write_label(out, "Debug data");
    write_sections(out, binary, debug_sections, USP_COUNT_OF(debug_sections), 0);
}

static void write_symbol_count(FILE *out, usp_module *module) {
    const usp_symbol_table *table = usp_module_symbol_table(module);
    if (!table)
        return;
    size_t count = 0;
    const usp_function_symbol *last = NULL;
    for (size_t i = 0; i < table->symbols.count; i++) {
        const usp_function_symbol *symbol = &table->symbols.items[i];
        if (symbol->name && (!last || last->start != symbol->start)) {
            last = symbol;
            count++;
        }
    }
    char number[USP_GROUPED_NUMBER_SIZE];
    write_label(out, "Symbols");
    fprintf(out, "%s function%s\n", usp_format_grouped(count, number), count == 1 ? "" : "s");
}

static const char *outcome_of(const usp_search *search, const usp_attempt *attempt) {
    switch (attempt->status) {
    case USP_OK:
        return search->is_verified ? "taken" : "taken by its name alone";
    case USP_E_MISSING:
        return usp_path_kind(attempt->path) == USP_FILE_REGULAR ? "has no such data" : "not there";
    case USP_E_MISMATCH:
        return "of another build";
    case USP_E_SYSTEM:
        return "cannot be read";
    default:
        return "cannot be used";
    }
}

static void write_search(FILE *out, const char *label, const usp_search *search) {
    if (!search || search->attempts.count == 0)
        return;
    fputc('\n', out);
    write_line(out, label, search->found ? search->found->path : "not found");
    if (!search->found && search->problem.status != USP_E_MISSING)
        write_problem(out, "  problem", &search->problem);
    for (size_t i = 0; i < search->attempts.count; i++) {
        const usp_attempt *attempt = &search->attempts.items[i];
        write_label(out, "  tried");
        usp_write_plain(out, attempt->path, "");
        fprintf(out, ": %s\n", outcome_of(search, attempt));
    }
}

static void write_guest(FILE *out, usp_module *module, const usp_wasm *wasm) {
    const usp_runtimes *runtimes = usp_module_runtimes(module);
    const usp_runtime *runtime = runtimes ? usp_runtimes_find_guest(runtimes) : NULL;
    write_line(out, "Runtime", runtime ? runtime->version : NULL);
    write_label(out, "Code section");
    fprintf(out, "at 0x%" PRIx64 " in the file\n", wasm->code_offset);
}

void usp_write_module_report(FILE *out, usp_module *module) {
    const usp_binary *binary = usp_module_given_file(module);
    write_identity(out, binary);
    if (usp_binary_wasm(binary))
        write_guest(out, module, usp_binary_wasm(binary));
    if (binary->format->find_section) {
        write_contents(out, binary);
        write_symbol_count(out, module);
    }
    write_search(out, "DWARF file", usp_module_search(module, USP_ROLE_DWARF));
    write_search(out, "PDB", usp_module_search(module, USP_ROLE_PDB));
    write_search(out, "Breakpad file", usp_module_search(module, USP_ROLE_BREAKPAD));
}

static usp_status write_function(FILE *out, const usp_rule_query *query, usp_error *err) {
    usp_symbolizer_options options = {sizeof options,
                                      USP_SYMBOLIZER_NO_LINES | USP_SYMBOLIZER_NO_INLINES};
    usp_symbolizer *symbolizer = NULL;
    USP_TRY(usp_symbolizer_create(usp_module_context(query->module), &options, &symbolizer, err));
    size_t count = 0;
    usp_status status =
        usp_symbolizer_lookup(symbolizer, query->module, usp_query_address(query), &count, err);
    if (status == USP_OK && count > 0)
        write_line(out, "Function", usp_symbolizer_result(symbolizer, count - 1)->function);
    usp_symbolizer_destroy(symbolizer);
    return status;
}

static const char *describe_coverage(const usp_table_entry *entry) {
    switch (entry->coverage) {
    case USP_COVERS_INSTRUCTION:
        return "exact here";
    case USP_COVERS_ALL_BUT_EPILOGUES:
        return "exact outside epilogues";
    case USP_COVERS_BODY:
        return "exact between prologue and epilogue";
    default:
        return entry->cannot_unwind ? "marked as \"cannot unwind\"" : "with no rule";
    }
}

static void write_table_entry(FILE *out, const usp_rule_query *query, uint64_t base) {
    usp_table_entry entry;
    const char *source = NULL;
    usp_error err;
    usp_status status = usp_find_table_entry(query, &entry, &source, &err);
    if (status == USP_E_MISSING) {
        write_line(out, "Table entry", "none");
    } else if (status != USP_OK) {
        write_problem(out, "Table entry", &err);
    } else {
        write_label(out, "Table entry");
        fputs(source, out);
        if (entry.end)
            fprintf(out, " for 0x%" PRIx64 "-0x%" PRIx64, base + entry.start, base + entry.end);
        fprintf(out, ", %s\n", describe_coverage(&entry));
    }
}

static const char *register_name(const usp_arch *arch, unsigned number) {
    if (number == USP_BASE_CFA)
        return "cfa";
    return number < arch->register_count ? arch->register_names[number] : "?";
}

static void write_location(FILE *out, const usp_arch *arch, const usp_rule *rule, unsigned number) {
    usp_location location = number == USP_BASE_CFA ? rule->cfa : rule->registers[number];
    bool is_saved =
        location.kind == USP_LOCATION_SAVED || location.kind == USP_LOCATION_SAVED_EXPRESSION;
    fprintf(out, "  %-3s = %s", register_name(arch, number), is_saved ? "[" : "");
    if (location.kind == USP_LOCATION_UNDEFINED) {
        fputs("undefined", out);
    } else if (location.kind == USP_LOCATION_VALUE || location.kind == USP_LOCATION_SAVED) {
        int64_t offset = location.offset;
        fputs(register_name(arch, location.base), out);
        if (offset)
            fprintf(out, " %c %" PRId64, offset < 0 ? '-' : '+', offset < 0 ? -offset : offset);
    } else {
        fputs("DWARF expression", out);
        for (size_t i = 0; i < location.expression_size; i++)
            fprintf(out, " %02x", rule->expressions[(size_t)location.offset + i]);
    }
    fputs(is_saved ? "]\n" : "\n", out);
}

static void write_rule(FILE *out, const usp_arch *arch, const usp_rule *rule) {
    if (usp_rule_is_root(rule, arch)) {
        fputs("  This is the root of its thread.\n", out);
        return;
    }
    write_location(out, arch, rule, USP_BASE_CFA);
    for (uint64_t left = rule->described; left; left &= left - 1)
        write_location(out, arch, rule, usp_lowest_bit(left));
    if (rule->flags & USP_RULE_FOLLOWS_CLONE)
        fputs("  A thread that clone has just made has no caller here.\n", out);
    if (rule->flags & (USP_RULE_SIGNAL_FRAME | USP_RULE_INJECTED_CALL))
        fputs("  The caller was interrupted, so its pc is exact.\n", out);
    if (rule->flags & USP_RULE_AFTER_PARAMETERS)
        fputs("  The callee's arguments are first taken off the stack.\n", out);
    if (rule->flags & USP_RULE_CFA_IS_SIZE)
        fputs("  The frame keeps its own size: add the stack pointer to that cfa.\n", out);
    if (rule->flags & USP_RULE_BUILDS_CALLERS_FRAME)
        fputs("  This helper builds part of its caller's frame.\n", out);
    if (rule->flags & USP_RULE_SWITCHES_STACKS)
        fputs("  The caller is on another stack.\n", out);
    if (rule->flags & USP_RULE_DOUBTFUL)
        fputs("  The code leaves this in doubt, so the caller must follow a call.\n", out);
    else if (rule->flags & USP_RULE_ASSUMED)
        fputs("  This rests on an assumption that the code does not prove.\n", out);
    if (rule->flags & USP_RULE_SP_UNCERTAIN)
        fputs("  The caller's stack pointer is uncertain.\n", out);
}

usp_status usp_write_rule_report(FILE *out, const usp_rule_query *query, uint64_t base,
                                 usp_error *err) {
    write_label(out, "Address");
    fprintf(out, "0x%" PRIx64 "%s%s\n", base + query->pc, query->is_thumb ? ", Thumb" : "",
            query->is_exact ? "" : ", as a return address");
    USP_TRY(write_function(out, query, err));
    write_table_entry(out, query, base);

    usp_found_rule found;
    if (!usp_find_rule(query, &found))
        return usp_fail_memory(err);
    write_label(out, "Rule");
    if (!found.source) {
        fprintf(out, "none: %s\n", usp_end_name(found.failure));
        return USP_OK;
    }
    fprintf(out, "from %s\n", found.source);
    write_rule(out, query->arch, &found.rule);
    return USP_OK;
}
