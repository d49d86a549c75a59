#include "source/dump/extra_file.h"

#if USP_HAVE_JANSSON

#include "base/map.h"
#include "base/text.h"

#include <jansson.h>

#define MAX_FILE_MIB 16

enum { MAX_FILE_SIZE = MAX_FILE_MIB << 20, MAX_NAME_SIZE = 256 };

/* Empty unless the value is a string. */
static usp_bytes text_of(const json_t *value) {
    return (usp_bytes){(const uint8_t *)json_string_value(value), json_string_length(value)};
}

static const char *keep(usp_snapshot *snapshot, usp_bytes name) {
    return usp_snapshot_copy_text(snapshot, usp_bytes_clip(name, 0, MAX_NAME_SIZE));
}

/* From a list of modules for each signer, makes an object with the signer for each module. */
static json_t *signers_by_module(json_t *modules_by_signer) {
    json_t *signers = json_object();
    const char *name = NULL;
    json_t *modules = NULL;
    json_object_foreach(modules_by_signer, name, modules) {
        json_t *signer = json_string(name);
        for (size_t i = 0; i < json_array_size(modules); i++)
            json_object_set(signers, json_string_value(json_array_get(modules, i)), signer);
        json_decref(signer);
    }
    return signers;
}

static void sign(usp_snapshot *snapshot, usp_loaded_modules *modules, const json_t *signers) {
    for (size_t i = 0; i < modules->count; i++) {
        const json_t *signer = json_object_get(signers, usp_module_name(modules->items[i].module));
        if (signer)
            modules->items[i].signer = keep(snapshot, text_of(signer));
    }
}

/* The member is an object, or a string that holds one. */
static void add_signers(usp_snapshot *snapshot, json_t *member) {
    json_t *parsed = json_is_string(member) ? json_loads(json_string_value(member), 0, NULL)
                                            : json_incref(member);
    json_t *signers = signers_by_module(parsed);
    sign(snapshot, &snapshot->modules, signers);
    sign(snapshot, &snapshot->unloaded_modules, signers);
    json_decref(signers);
    json_decref(parsed);
}

/* The list has the form 12:"main",34:"worker", */
static void add_thread_names(usp_snapshot *snapshot, usp_bytes list) {
    usp_map names = {.allocator = snapshot->allocator};
    while (list.size) {
        uint64_t id = 0;
        bool has_id = usp_parse_decimal(usp_take_until(&list, ':'), &id) && id <= UINT32_MAX;
        usp_take_until(&list, '"');
        usp_bytes name = usp_take_until(&list, '"');
        usp_take_until(&list, ',');
        usp_map_value *added = has_id ? usp_map_insert(&names, id) : NULL;
        if (added)
            added->pointer = (void *)keep(snapshot, name);
        snapshot->is_out_of_memory |= has_id && !added;
    }
    for (size_t i = 0; i < snapshot->threads.count; i++) {
        usp_snapshot_thread *thread = &snapshot->threads.items[i].view;
        const usp_map_value *name = usp_map_find(&names, thread->id);
        if (name && !thread->name)
            thread->name = name->pointer;
    }
    usp_map_deinit(&names);
}

usp_status usp_snapshot_add_extra(usp_snapshot *snapshot, usp_bytes text, usp_error *err) {
    if (text.size > MAX_FILE_SIZE)
        return usp_fail(err, USP_E_LIMIT,
                        "the file is larger than " USP_DIGITS_OF(MAX_FILE_MIB) " MiB");
    json_t *extra = json_loadb((const char *)text.data, text.size, 0, NULL);
    if (!extra)
        return usp_fail(err, USP_E_MALFORMED, "the file is not JSON");
    add_signers(snapshot, json_object_get(extra, "ModuleSignatureInfo"));
    add_thread_names(snapshot, text_of(json_object_get(extra, "ThreadIdNameMapping")));
    usp_process_details *details = &snapshot->details;
    if (!details->has_microcode_version)
        details->has_microcode_version = usp_parse_hex(
            text_of(json_object_get(extra, "CPUMicrocodeVersion")), &details->microcode_version);
    json_decref(extra);
    return snapshot->is_out_of_memory ? usp_fail_memory(err) : USP_OK;
}

#else

usp_status usp_snapshot_add_extra(usp_snapshot *snapshot, usp_bytes text, usp_error *err) {
    (void)snapshot, (void)text;
    return usp_fail(err, USP_E_UNSUPPORTED,
                    "reading it needs Jansson, and this build is without it: install "
                    "libjansson-dev and build again");
}

#endif
