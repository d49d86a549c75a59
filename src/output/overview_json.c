/* The groups of a triage as lines of JSON. */
#include "output/overview.h"

#include "output/json.h"
#include "output/overview_words.h"

static void put_time(usp_json *json, const char *key, uint64_t time) {
    char text[USP_PHRASE_SIZE];
    usp_json_string(json, key, time ? usp_format_time(time, text) : NULL);
}

static void put_shares(usp_json *json, const usp_group *group, usp_facet facet) {
    usp_json_open_object(json, usp_facet_name(facet));
    for (size_t i = 0; i < group->shares[facet].count; i++)
        usp_json_number(json, group->shares[facet].items[i].value,
                        group->shares[facet].items[i].count);
    usp_json_close_object(json);
}

static void put_call(usp_json *json, const char *key, const usp_example_call *call) {
    usp_json_open_object(json, key);
    usp_json_number(json, "frame", call->frame);
    usp_json_string(json, "function", call->function);
    usp_json_string(json, "file", call->file);
    usp_json_number_if(json, call->line != 0, "line", call->line);
    usp_json_string(json, "module", call->module);
    usp_json_hex(json, "offset", call->offset, 1);
    usp_json_flag(json, "inlined", call->is_inlined);
    usp_json_flag(json, "doubtful", call->is_guess);
    usp_json_close_object(json);
}

static void put_example(usp_json *json, const usp_example *example) {
    usp_json_open_object(json, "example");
    usp_json_string(json, "input", example->path);
    usp_json_string(json, "version", example->version);
    usp_json_string(json, "system", example->system);
    usp_json_string(json, "warning", example->warning);
    if (example->blamed_call < example->call_count)
        put_call(json, "blamed", &example->calls[example->blamed_call]);
    else
        usp_json_null(json, "blamed");
    usp_json_open_array(json, "frames");
    for (size_t i = 0; i < example->call_count; i++)
        put_call(json, NULL, &example->calls[i]);
    usp_json_close_array(json);
    usp_json_flag(json, "has_more_frames", example->has_more_frames);
    usp_json_close_object(json);
}

static void put_missing(usp_json *json, const usp_missing_symbols *missing) {
    usp_json_open_object(json, NULL);
    usp_json_string(json, "module", missing->module);
    usp_json_string(json, "identity", missing->identity[0] ? missing->identity : NULL);
    usp_json_flag(json, "has_names", missing->has_names);
    usp_json_number(json, "count", missing->count);
    usp_json_number(json, "signature_count", missing->signature_count);
    usp_json_close_object(json);
}

static void put_group(usp_json *json, const usp_group *group) {
    usp_json_open_object(json, NULL);
    usp_json_string(json, "signature", group->signature);
    usp_json_number(json, "count", group->inputs.count);
    usp_json_string(json, "reason", group->example.reason);
    usp_json_string(json, "cause", group->example.cause);
    put_time(json, "first_time", group->first_time);
    put_time(json, "last_time", group->last_time);
    for (usp_facet facet = 0; facet < USP_FACET_COUNT; facet++)
        put_shares(json, group, facet);
    usp_json_open_array(json, "missing_symbols");
    for (size_t i = 0; i < group->missing.count; i++)
        put_missing(json, &group->missing.items[i]);
    usp_json_close_array(json);
    put_example(json, &group->example);
    usp_json_open_array(json, "inputs");
    for (size_t i = 0; i < group->inputs.count; i++)
        usp_json_string(json, NULL, group->inputs.items[i]);
    usp_json_close_array(json);
    usp_json_close_object(json);
}

void usp_write_overview_json(FILE *out, const usp_overview *overview) {
    usp_json json = {.out = out};
    for (size_t i = 0; i < overview->groups.count; i++)
        put_group(&json, &overview->groups.items[i]);
}
