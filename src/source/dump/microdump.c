/* Fills a snapshot from a Breakpad microdump. Loggers drop and cut lines, so a damaged line is
 * skipped with a warning. */
#include "source/dump/dump.h"

#include "base/text.h"
#include "format/minidump/microdump.h"

static bool take_hex(usp_bytes *fields, uint64_t *value) {
    return usp_parse_hex(usp_take_word(fields), value);
}

/* Empty if the digits are damaged. */
static usp_bytes decode(usp_snapshot *snapshot, usp_bytes digits) {
    uint8_t *bytes = digits.size > 1 ? usp_snapshot_alloc(snapshot, digits.size / 2) : NULL;
    return bytes && usp_parse_hex_bytes(digits, bytes) ? (usp_bytes){bytes, digits.size / 2}
                                                       : (usp_bytes){0};
}

static usp_status set_system(usp_snapshot *snapshot, usp_microdump dump, usp_error *err) {
    usp_bytes fields;
    if (!usp_microdump_next(&dump, USP_MICRODUMP_SYSTEM, &fields))
        return usp_fail(err, USP_E_MALFORMED, "the microdump lacks the line that names its CPU");
    usp_os os =
        usp_bytes_start_with(usp_take_word(&fields), "A", 1) ? USP_OS_ANDROID : USP_OS_LINUX;
    usp_cpu cpu = usp_cpu_from_name(usp_snapshot_copy_text(snapshot, usp_take_word(&fields)));
    USP_TRY(usp_snapshot_set_target(snapshot, os, cpu, err));
    uint64_t cpu_count = 0;
    if (take_hex(&fields, &cpu_count))
        snapshot->system.cpu_count = (uint32_t)cpu_count;
    usp_take_word(&fields); /* the kernel's CPU, which may be wider than the process's */
    snapshot->system.os_version = usp_snapshot_copy_text(snapshot, fields);
    return USP_OK;
}

static void add_stack(usp_snapshot *snapshot, usp_microdump dump) {
    for (usp_bytes fields; usp_microdump_next(&dump, USP_MICRODUMP_STACK, &fields);) {
        uint64_t address = 0;
        bool has_address = take_hex(&fields, &address);
        if (has_address && address == 0)
            continue;
        usp_bytes bytes = decode(snapshot, usp_take_word(&fields));
        if (has_address && bytes.size)
            usp_snapshot_add_region(snapshot, address, bytes);
        else
            usp_snapshot_warn(snapshot, "a line of the stack is damaged");
    }
}

static void add_modules(usp_snapshot *snapshot, usp_microdump dump) {
    for (usp_bytes fields; usp_microdump_next(&dump, USP_MICRODUMP_MODULE, &fields);) {
        usp_module_spec spec = {.cpu = snapshot->system.cpu};
        usp_loaded_module loaded = {0};
        uint64_t file_offset = 0;
        if (!take_hex(&fields, &loaded.address) || !take_hex(&fields, &file_offset) ||
            !take_hex(&fields, &loaded.size) ||
            !usp_identity_parse_debug_id(&spec.identity, usp_take_word(&fields))) {
            usp_snapshot_warn(snapshot, "the line of a module is damaged");
            continue;
        }
        spec.path = usp_snapshot_copy_text(snapshot, usp_bytes_clip(fields, 0, USP_PATH_SIZE - 1));
        loaded.module = usp_snapshot_declare(snapshot, &spec);
        usp_snapshot_list_module(snapshot, loaded);
    }
    usp_snapshot_map_listed(snapshot);
}

static void add_thread(usp_snapshot *snapshot, usp_microdump dump) {
    usp_saved_thread thread = {.absence = "no registers were saved"};
    usp_bytes fields;
    if (!usp_microdump_next(&dump, USP_MICRODUMP_CONTEXT, &fields) ||
        !usp_dump_set_context(&thread, decode(snapshot, usp_take_word(&fields)),
                              snapshot->system.cpu))
        usp_snapshot_warn(snapshot, "the line of registers is missing or damaged");
    usp_snapshot_add_thread(snapshot, &thread);
}

static void add_crash(usp_snapshot *snapshot, usp_microdump dump) {
    snapshot->has_crashed = true;
    snapshot->crashed_thread = 0;
    usp_bytes fields;
    if (!usp_microdump_next(&dump, USP_MICRODUMP_REASON, &fields))
        return;
    usp_take_word(&fields); /* the signal's number */
    usp_bytes name = usp_take_word(&fields);
    if (take_hex(&fields, &snapshot->crash.address))
        snapshot->crash.reason = usp_snapshot_copy_text(snapshot, name);
}

static bool recognise(usp_bytes log) {
    usp_microdump dump;
    return usp_microdump_find(log, &dump);
}

/* Takes the first microdump in the log. */
static usp_status load(usp_snapshot *snapshot, const usp_snapshot_input *input, usp_error *err) {
    usp_microdump dump = {0};
    usp_microdump_find(input->bytes, &dump);
    USP_TRY(set_system(snapshot, dump, err));
    if (!dump.is_whole)
        usp_snapshot_warn(snapshot, "the microdump is cut short");
    add_stack(snapshot, dump);
    add_modules(snapshot, dump);
    add_thread(snapshot, dump);
    add_crash(snapshot, dump);
    return USP_OK;
}

const usp_snapshot_loader usp_snapshot_microdump = {recognise, load};
