/* Apple's crash reports as JSON, since macOS 12 and iOS 15: a header on one line, and a body. */
#include "source/report/apple.h"
#include "source/report/ips_body.h"
#include "source/report/load.h"
#include "source/report/machine_state.h"

#if USP_HAVE_JANSSON
#include <jansson.h>

enum { MAX_HEADER_SIZE = 4096, REGISTER_NAME_SIZE = 24 };

/* Like Jansson's getters, the helpers below accept NULL, and a value of any type. */

static usp_bytes text_of(const json_t *value) {
    return (usp_bytes){(const uint8_t *)json_string_value(value), json_string_length(value)};
}

static usp_bytes text_in(const json_t *object, const char *key) {
    return text_of(json_object_get(object, key));
}

static bool get_number(const json_t *object, const char *key, uint64_t *number) {
    const json_t *value = json_object_get(object, key);
    usp_bytes digits = text_of(value);
    if (json_is_integer(value))
        *number = (uint64_t)json_integer_value(value);
    return json_is_integer(value) || usp_scan_decimal(&digits, number);
}

static usp_reported_module module_of(const json_t *image) {
    usp_reported_module module = {.path = text_in(image, "path")};
    usp_bytes uuid = text_in(image, "uuid");
    if (module.path.size == 0)
        module.path = text_in(image, "name");
    usp_apple_scan_uuid(&uuid, &module.identity);
    return module;
}

static void read_images(usp_draft *draft, const json_t *images) {
    for (size_t i = 0; i < json_array_size(images); i++) {
        const json_t *image = json_array_get(images, i);
        usp_reported_module module = module_of(image);
        uint64_t base = 0;
        uint64_t size = 0;
        if (!get_number(image, "base", &base) || !get_number(image, "size", &size) ||
            !module.identity.has_guid)
            continue;
        if (!draft->snapshot->system.cpu)
            draft->snapshot->system.cpu = usp_apple_cpu(text_in(image, "arch"));
        usp_draft_module *added = usp_draft_add_image(draft, &module, base, size);
        if (added)
            added->loaded.version =
                usp_draft_keep(draft, text_in(image, "CFBundleShortVersionString"));
    }
}

/* Where the list of images is cut off, an image is known only by its index. */
static void read_frames(usp_draft *draft, const json_t *frames, const json_t *images) {
    for (size_t i = 0; i < json_array_size(frames); i++) {
        const json_t *item = json_array_get(frames, i);
        usp_reported_frame frame = {
            .number = draft->stack.next_number,
            .call = {.function = text_in(item, "symbol"), .file = text_in(item, "sourceFile")}};
        usp_reported_place *place = &frame.place;
        uint64_t index = 0;
        uint64_t base = 0;
        char name[sizeof "[image 18446744073709551615]"];
        if (!get_number(item, "imageOffset", &place->offset) ||
            !get_number(item, "imageIndex", &index))
            continue;
        get_number(item, "sourceLine", &frame.call.line);
        if (json_is_true(json_object_get(item, "inline"))) {
            usp_draft_add_inlined(draft, frame.call);
            continue;
        }
        if (draft->stack.frame_count == 0 && !draft->stack.is_history)
            place->kind = USP_ADDRESS_OF_STOP;
        const json_t *image = json_array_get(images, (size_t)usp_min(index, SIZE_MAX));
        place->has_address = get_number(image, "base", &base);
        place->address = base + place->offset;
        place->offset_kind = USP_OFFSET_INTO_MODULE;
        if (base) {
            frame.module = module_of(image);
        } else if (!place->has_address) {
            usp_format(name, sizeof name, "[image %llu]", (unsigned long long)index);
            frame.module.path = usp_bytes_of_string(name);
        }
        usp_draft_add_frame(draft, &frame);
    }
}

static void read_registers(usp_draft *draft, json_t *state) {
    const char *key = NULL;
    const json_t *item = NULL;
    uint64_t value = 0;
    json_object_foreach(state, key, item) {
        if (get_number(item, "value", &value))
            usp_draft_set_register(draft, usp_bytes_of_string(key), value);
    }
    const json_t *numbered = json_object_get(state, "x");
    for (size_t i = 0; i < usp_min(json_array_size(numbered), USP_MAX_REGISTERS); i++) {
        char name[REGISTER_NAME_SIZE];
        usp_format(name, sizeof name, "x%zu", i);
        if (get_number(json_array_get(numbered, i), "value", &value))
            usp_draft_set_register(draft, usp_bytes_of_string(name), value);
    }
}

static void warn_of_elided_recursion(usp_draft *draft, const json_t *recursions) {
    for (size_t i = 0; i < json_array_size(recursions); i++) {
        const json_t *recursion = json_array_get(recursions, i);
        uint64_t first = 0;
        uint64_t last = 0;
        if (get_number(recursion, "hottestElided", &first) &&
            get_number(recursion, "coldestElided", &last) && first <= last)
            usp_draft_warn_of_gap(draft, first, last);
    }
}

/* Returns the crashed thread's id. */
static uint64_t read_threads(usp_draft *draft, const json_t *body, const json_t *images) {
    const json_t *threads = json_object_get(body, "threads");
    uint64_t crashed_index = UINT64_MAX;
    uint64_t crashed_id = 0;
    get_number(body, "faultingThread", &crashed_index);
    for (size_t i = 0; i < json_array_size(threads); i++) {
        const json_t *thread = json_array_get(threads, i);
        usp_bytes name = text_in(thread, "name");
        uint64_t id = i;
        get_number(thread, "id", &id);
        usp_draft_start_stack(draft, id,
                              usp_draft_keep(draft, name.size ? name : text_in(thread, "queue")));
        if (i == crashed_index || json_is_true(json_object_get(thread, "triggered"))) {
            draft->stack.has_crashed = true;
            crashed_id = id;
            read_registers(draft, json_object_get(thread, "threadState"));
        }
        read_frames(draft, json_object_get(thread, "frames"), images);
        warn_of_elided_recursion(draft, json_object_get(thread, "recursionInfoArray"));
    }
    return crashed_id;
}

static void read_histories(usp_draft *draft, const json_t *body, const json_t *images,
                           uint64_t thread) {
    const json_t *frames = json_object_get(body, "lastExceptionBacktrace");
    if (json_array_size(frames)) {
        usp_apple_start_throw(draft, thread, USP_APPLE_EXCEPTION_LABEL);
        read_frames(draft, frames, images);
    }
    const json_t *texts = json_object_get(body, "asiBacktraces");
    for (size_t i = 0; i < json_array_size(texts); i++) {
        usp_apple_start_throw(draft, thread, USP_APPLE_APPLICATION_LABEL);
        usp_bytes text = text_of(json_array_get(texts, i));
        usp_reported_frame frame;
        for (usp_bytes line, prefix; usp_take_line(&text, &line);)
            if (usp_apple_parse_frame(line, draft->stack.next_number, &prefix, &frame))
                usp_draft_add_frame(draft, &frame);
    }
}

static void add_information(usp_draft *draft, const json_t *lines) {
    for (size_t i = 0; i < json_array_size(lines); i++)
        usp_apple_add_information(draft, text_of(json_array_get(lines, i)));
}

static void read_exception(usp_draft *draft, const json_t *body) {
    const json_t *record = json_object_get(body, "exception");
    usp_apple_exception exception = {.type = usp_draft_keep(draft, text_in(record, "type")),
                                     .signal = usp_draft_keep(draft, text_in(record, "signal"))};
    usp_apple_read_codes(draft, &exception, text_in(record, "subtype"));
    usp_apple_read_codes(draft, &exception, text_in(record, "codes"));
    usp_apple_set_exception(draft, &exception);
    usp_draft_annotate(draft, USP_APPLE_MESSAGE_KEY, text_in(record, "message"));
    const json_t *termination = json_object_get(body, "termination");
    if (!usp_text_is(text_in(termination, "byProc"), "exc handler"))
        get_number(termination, "byPid", &draft->snapshot->facts.sender);

    add_information(draft, json_object_get(termination, "reasons"));
    json_t *information = json_object_get(body, "asi");
    const char *library = NULL;
    const json_t *lines = NULL;
    json_object_foreach(information, library, lines) {
        add_information(draft, lines);
    }
    if (!draft->snapshot->facts.message)
        usp_draft_add_message(
            draft, text_in(json_object_get(body, "exceptionReason"), "composed_message"));
}

static void read_process(usp_draft *draft, const json_t *header, const json_t *body) {
    usp_snapshot *snapshot = draft->snapshot;
    usp_bytes system = text_in(header, "os_version");
    usp_bytes time = text_in(body, "captureTime");
    usp_bytes header_time = text_in(header, "timestamp");
    usp_apple_set_system(draft, system.size ? system
                                            : text_in(json_object_get(body, "osVersion"), "train"));
    snapshot->system.cpu = usp_apple_cpu(text_in(body, "cpuType"));
    get_number(body, "pid", &snapshot->pid);
    if (!usp_scan_time(&time, &snapshot->facts.time))
        usp_scan_time(&header_time, &snapshot->facts.time);
    draft->program = usp_draft_keep(draft, text_in(body, "procName"));
    usp_draft_annotate(draft, "process", text_in(body, "procName"));
    usp_draft_annotate(draft, USP_ANNOTATION_VERSION,
                       text_in(json_object_get(body, "bundleInfo"), "CFBundleShortVersionString"));
    usp_draft_annotate(draft, USP_ANNOTATION_VERSION, text_in(header, "app_version"));
}

/* NULL if the JSON is damaged or memory runs out. */
static json_t *parse(usp_ips_body *text, json_error_t *problem) {
    usp_ips_body_finish(text);
    return text->is_out_of_memory ? NULL
                                  : json_loadb(text->text.items, text->text.count, 0, problem);
}

/* Other text may follow a report that is cut short, so this parses what precedes the damage. NULL
 * if that fails too. */
static json_t *parse_up_to_damage(usp_draft *draft, usp_ips_body *text, json_error_t *problem) {
    usp_snapshot_warn(draft->snapshot, "the report's JSON is read up to where it is damaged: %s",
                      problem->text);
    size_t sound_size = problem->position > 0 ? (size_t)problem->position - 1 : 0;
    usp_ips_body sound = {.allocator = text->allocator};
    usp_ips_body_add_line(&sound, usp_bytes_clip(usp_ips_body_text(text), 0, sound_size));
    json_t *body = sound.has_started ? parse(&sound, problem) : NULL;
    text->is_out_of_memory = sound.is_out_of_memory;
    usp_vector_deinit(sound.allocator, &sound.text);
    return body;
}

static usp_status parse_body(usp_draft *draft, const json_t *header, usp_ips_body *text,
                             usp_error *err) {
    if (text->is_too_large)
        usp_snapshot_warn(draft->snapshot,
                          "the report's JSON is too large or too deep to be read whole");
    else if (text->depth > 0)
        usp_snapshot_warn(draft->snapshot, "the report is cut short");
    if (!text->has_started)
        return USP_OK;
    json_error_t problem;
    json_t *body = parse(text, &problem);
    if (!body && !text->is_out_of_memory)
        body = parse_up_to_damage(draft, text, &problem);
    if (!body && text->is_out_of_memory)
        return usp_fail_memory(err);
    if (!body)
        return usp_fail(err, USP_E_MALFORMED, "the report's JSON is damaged");
    const json_t *images = json_object_get(body, "usedImages");
    read_process(draft, header, body);
    read_images(draft, images);
    read_exception(draft, body);
    read_histories(draft, body, images, read_threads(draft, body, images));
    json_decref(body);
    return USP_OK;
}

/* NULL if the line is no header. */
static json_t *parse_header(usp_bytes line) {
    usp_bytes rest = line;
    if (!usp_text_has(line, "\"bug_type\"") || !usp_scan_through(&rest, "{", NULL))
        return NULL;
    usp_bytes text = usp_bytes_clip(line, line.size - rest.size - 1, MAX_HEADER_SIZE);
    json_t *header = json_loadb((const char *)text.data, text.size, JSON_DISABLE_EOF_CHECK, NULL);
    if (!json_object_get(header, "threads"))
        return header;
    json_decref(header);
    return NULL;
}

static usp_status read_report(usp_draft *draft, usp_error *err) {
    const usp_allocator *allocator = draft->snapshot->allocator;
    usp_ips_body body = {.allocator = allocator};
    json_t *header = NULL;
    bool is_read = false;
    draft->os = USP_OS_MACOS;
    for (usp_bytes line; usp_lines_next(&draft->lines, &line);) {
        if (is_read) {
            draft->other_report_count += usp_text_has(line, "\"faultingThread\"");
            continue;
        }
        json_t *found = body.has_started ? NULL : parse_header(line);
        if (found) {
            json_decref(header);
            header = found;
        }
        usp_ips_body_add_line(&body, line);
        is_read = body.has_ended && usp_ips_line_shows_body(usp_ips_body_text(&body));
        /* A log may have JSON of its own before the report. */
        if (body.has_ended && !is_read) {
            usp_vector_deinit(allocator, &body.text);
            body = (usp_ips_body){.allocator = allocator};
        }
    }
    usp_status status = parse_body(draft, header, &body, err);
    json_decref(header);
    usp_vector_deinit(allocator, &body.text);
    return status;
}
#else
static usp_status read_report(usp_draft *draft, usp_error *err) {
    (void)draft;
    return usp_fail(err, USP_E_UNSUPPORTED, "reading an .ips report needs a build with Jansson");
}
#endif

static bool shows_report(void *state, usp_bytes line) {
    (void)state;
    return usp_ips_line_shows_body(line);
}

static bool recognise(usp_bytes file) {
    static const char *const keys[] = {"Thread\"", "Images\"", "Offset\"", "Codes\"", NULL};
    return usp_has_line(file, keys, shows_report, NULL);
}

static usp_status load(usp_snapshot *snapshot, const usp_snapshot_input *input, usp_error *err) {
    return usp_load_report(snapshot, input, read_report, err);
}

const usp_snapshot_loader usp_snapshot_apple_json = {recognise, load};
