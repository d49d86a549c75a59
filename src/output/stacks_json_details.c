/* The schema's fields for what only some systems and writers record. */
#include "output/json_copy.h"
#include "output/stacks_json_parts.h"

enum { NAME_SIZE = 1024 };

static void put_handle_name(usp_json *json, const char *key, usp_bytes string) {
    char name[NAME_SIZE];
    usp_minidump_decode_string(string, name, sizeof name);
    usp_json_string(json, key, string.data ? name : NULL);
}

static void put_handles(usp_json *json, const usp_process_details *details) {
    if (!details->handles) {
        usp_json_null(json, "handles");
        return;
    }
    usp_json_open_array(json, "handles");
    for (size_t i = 0; i < details->handle_count; i++) {
        usp_json_open_object(json, NULL);
        usp_json_number(json, "handle", details->handles[i].value);
        put_handle_name(json, "type_name", details->handles[i].type_name);
        put_handle_name(json, "object_name", details->handles[i].object_name);
        usp_json_close_object(json);
    }
    usp_json_close_array(json);
}

static void put_distribution(usp_json *json, const usp_distribution *distribution) {
    if (!distribution) {
        usp_json_null(json, "lsb_release");
        return;
    }
    usp_json_open_object(json, "lsb_release");
    usp_json_string(json, "id", distribution->id);
    usp_json_string(json, "release", distribution->release);
    usp_json_string(json, "codename", distribution->codename);
    usp_json_string(json, "description", distribution->description);
    usp_json_close_object(json);
}

static void put_amount(usp_json *json, const char *key, uint64_t amount) {
    if (amount == USP_UNLIMITED)
        usp_json_string(json, key, "unlimited");
    else
        usp_json_number(json, key, amount);
}

static void put_limits(usp_json *json, const usp_process_details *details) {
    if (!details->limits) {
        usp_json_null(json, "proc_limits");
        return;
    }
    usp_json_open_object(json, "proc_limits");
    usp_json_open_array(json, "limits");
    for (size_t i = 0; i < details->limit_count; i++) {
        const usp_resource_limit *limit = &details->limits[i];
        usp_json_open_object(json, NULL);
        usp_json_string(json, "name", limit->name);
        put_amount(json, "soft", limit->soft);
        put_amount(json, "hard", limit->hard);
        usp_json_string(json, "unit", limit->unit ? limit->unit : "n/a");
        usp_json_close_object(json);
    }
    usp_json_close_array(json);
    usp_json_close_object(json);
}

static void put_unless_empty(usp_json *json, const char *key, const char *text) {
    usp_json_string(json, key, text[0] ? text : NULL);
}

static void put_apple_record(const usp_stacks_json *w, const usp_apple_crash_record *record) {
    usp_json_open_object(w->json, NULL);
    usp_stacks_json_address_if(w, record->thread != 0, "thread", record->thread);
    usp_stacks_json_address_if(w, record->dialog_mode != 0, "dialog_mode", record->dialog_mode);
    usp_stacks_json_address_if(w, record->abort_cause != 0, "abort_cause", record->abort_cause);
    put_unless_empty(w->json, "module", record->module);
    put_unless_empty(w->json, "message", record->message);
    put_unless_empty(w->json, "signature_string", record->signature);
    put_unless_empty(w->json, "backtrace", record->backtrace);
    put_unless_empty(w->json, "message2", record->second_message);
    usp_json_close_object(w->json);
}

static void put_apple_records(const usp_stacks_json *w) {
    const usp_crash_facts *facts = &w->snapshot->facts;
    if (!facts->apple_records) {
        usp_json_null(w->json, "mac_crash_info");
        return;
    }
    usp_json_open_object(w->json, "mac_crash_info");
    usp_json_number(w->json, "num_records", facts->apple_record_count);
    usp_json_open_array(w->json, "records");
    for (size_t i = 0; i < facts->apple_record_count; i++)
        put_apple_record(w, &facts->apple_records[i]);
    usp_json_close_array(w->json);
    usp_json_close_object(w->json);
}

void usp_stacks_json_put_details(const usp_stacks_json *w) {
    const usp_process_details *details = &w->snapshot->details;
    put_handles(w->json, details);
    usp_json_number_if(w->json, details->has_linux_maps, "linux_memory_map_count",
                       details->linux_map_count);
    put_distribution(w->json, details->distribution);
    usp_json_string(w->json, "mac_boot_args", details->boot_arguments);
    put_apple_records(w);
    put_limits(w->json, details);
    usp_json_number_if(w->json, details->has_uptime, "process_uptime", details->uptime);
    usp_json_copy(w->json, "soft_errors", details->writer_errors);
}
