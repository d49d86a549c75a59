/* Stacks as JSON: the outermost object, the system and the modules. */
#include "output/stacks.h"

#include "base/text.h"
#include "output/stacks_json_parts.h"

#include <ctype.h>

enum { MESSAGE_SIZE = 2048 };

static const char *const cpu_names[] = {
    [USP_CPU_X86_64] = "amd64", [USP_CPU_X86] = "x86",       [USP_CPU_AARCH64] = "arm64",
    [USP_CPU_ARM] = "arm",      [USP_CPU_WASM32] = "wasm32",
};

static void put_error(usp_json *json, const char *key, const usp_error *err) {
    char message[MESSAGE_SIZE];
    usp_json_string(json, key, err ? usp_error_format(err, message, sizeof message) : NULL);
}

static void put_extent(const usp_stacks_json *w, const usp_loaded_module *loaded,
                       const usp_identity *identity) {
    char id[USP_IDENTITY_TEXT_SIZE];
    usp_identity_code_id(identity, id);
    for (char *at = id; *at; at++)
        *at = (char)tolower(*at);
    usp_json_string(w->json, "filename", usp_module_name(loaded->module));
    bool is_placed = loaded->placing == USP_PLACED_AT_ADDRESS;
    usp_stacks_json_address_if(w, is_placed, "base_addr", loaded->address);
    usp_stacks_json_address_if(w, is_placed, "end_addr", loaded->address + loaded->size);
    usp_json_string(w->json, "code_id", id);
    usp_json_string(w->json, "cert_subject", loaded->signer);
}

static void put_module(const usp_stacks_json *w, const usp_loaded_module *loaded,
                       const usp_module_report *report, const usp_json_style *style) {
    const usp_module_spec *spec = usp_module_spec_of(loaded->module);
    const usp_identity *identity = usp_module_report_identity(loaded, report);
    bool has_symbols = report->has_debug_file || report->has_names;
    char id[USP_IDENTITY_TEXT_SIZE];
    usp_json_open_object(w->json, NULL);
    put_extent(w, loaded, identity);
    usp_json_string(w->json, "debug_file",
                    usp_base_name(spec->debug_name ? spec->debug_name : spec->path));
    usp_json_string(w->json, "debug_id",
                    identity->has_guid ? usp_identity_debug_id(identity, id)
                                       : "000000000000000000000000000000000");
    usp_json_string(w->json, "version", loaded->version);
    usp_json_flag(w->json, "loaded_symbols", has_symbols);
    usp_json_flag(w->json, "missing_symbols",
                  report->is_used && !has_symbols && !style->has_no_symbol_places);
    usp_json_flag(w->json, "corrupt_symbols",
                  report->problem && report->problem->status == USP_E_MALFORMED);
    usp_json_string(w->json, "symbol_url", style->is_stand_in ? report->url : NULL);
    usp_json_flag(w->json, "unverified", report->is_unverified);
    put_error(w->json, "problem", report->problem);
    usp_json_close_object(w->json);
}

static bool has_signer(const usp_loaded_modules *modules) {
    for (size_t i = 0; i < modules->count; i++)
        if (modules->items[i].signer)
            return true;
    return false;
}

static void put_modules(const usp_stacks_json *w, const usp_json_style *style) {
    const usp_snapshot *snapshot = w->snapshot;
    usp_json_number_if(w->json, snapshot->modules.count > 0 || style->is_stand_in, "main_module",
                       0);
    usp_json_flag(w->json, "modules_contains_cert_info",
                  has_signer(&snapshot->modules) || has_signer(&snapshot->unloaded_modules));
    usp_json_open_array(w->json, "modules");
    for (size_t i = 0; i < snapshot->modules.count; i++)
        put_module(w, &snapshot->modules.items[i], &w->stacks->modules[i], style);
    usp_json_close_array(w->json);
    usp_json_open_array(w->json, "unloaded_modules");
    for (size_t i = 0; i < snapshot->unloaded_modules.count; i++) {
        const usp_loaded_module *former = &snapshot->unloaded_modules.items[i];
        usp_json_open_object(w->json, NULL);
        put_extent(w, former, &usp_module_spec_of(former->module)->identity);
        usp_json_close_object(w->json);
    }
    usp_json_close_array(w->json);
}

static void put_system(const usp_stacks_json *w, const usp_system *system) {
    usp_json_open_object(w->json, "system_info");
    usp_json_string(w->json, "os", system->os_name);
    usp_json_string(w->json, "os_ver", system->os_version);
    usp_json_string(w->json, "cpu_arch", cpu_names[system->cpu]);
    usp_json_string(w->json, "cpu_info", system->cpu_description);
    usp_json_number_if(w->json, system->cpu_count != 0, "cpu_count", system->cpu_count);
    if (w->snapshot->details.has_microcode_version)
        usp_json_hex(w->json, "cpu_microcode_version", w->snapshot->details.microcode_version, 1);
    else
        usp_json_null(w->json, "cpu_microcode_version");
    usp_json_close_object(w->json);
}

/* An object can have each key only once, so the first value of a key is written. */
static void put_annotations(const usp_stacks_json *w) {
    usp_json_open_object(w->json, "annotations");
    for (size_t i = 0; i < w->snapshot->facts.annotations.count; i++) {
        const usp_annotation *annotations = w->snapshot->facts.annotations.items;
        size_t first = 0;
        while (strcmp(annotations[first].key, annotations[i].key) != 0)
            first++;
        if (first == i)
            usp_json_string(w->json, annotations[i].key, annotations[i].value);
    }
    usp_json_close_object(w->json);
}

static void put_warnings(const usp_stacks_json *w) {
    usp_json_open_array(w->json, "warnings");
    for (size_t i = 0; i < w->snapshot->warnings.count; i++)
        usp_json_string(w->json, NULL, w->snapshot->warnings.items[i]);
    usp_json_close_array(w->json);
}

void usp_write_styled_stacks_json(FILE *out, const usp_stacks *stacks,
                                  const usp_json_style *style) {
    const usp_snapshot *snapshot = stacks->snapshot;
    usp_json json = {.out = out, .is_pretty = style->is_pretty};
    usp_stacks_json w = {&json, stacks, snapshot};
    usp_json_open_object(&json, NULL);
    bool is_cut_short = snapshot->facts.missing_size > 0;
    usp_json_string(&json, "status", is_cut_short && !style->is_stand_in ? "TRUNCATED" : "OK");
    if (is_cut_short)
        usp_json_number(&json, "missing_bytes", snapshot->facts.missing_size);
    usp_json_string(&json, "input", snapshot->file ? snapshot->name : NULL);
    usp_json_string(&json, "signature", stacks->signature);
    usp_json_string(&json, "cause", stacks->cause);
    put_annotations(&w);
    put_warnings(&w);
    usp_json_number_if(&json, snapshot->pid != 0, "pid", snapshot->pid);
    put_system(&w, &snapshot->system);
    usp_stacks_json_put_crash(&w);
    usp_stacks_json_put_threads(&w);
    put_modules(&w, style);
    usp_stacks_json_put_details(&w);
    usp_json_close_object(&json);
}

void usp_write_stacks_json(FILE *out, const usp_stacks *stacks) {
    usp_write_styled_stacks_json(out, stacks, &(usp_json_style){0});
}

void usp_write_stacks_failure_json(FILE *out, const char *path, const usp_error *err) {
    usp_json json = {.out = out};
    usp_json_open_object(&json, NULL);
    usp_json_string(&json, "status", "ERROR");
    usp_json_string(&json, "input", path);
    put_error(&json, "error", err);
    usp_json_close_object(&json);
}
