/* The names of attributes are those of OpenTelemetry's semantic conventions. */
#include "output/otlp.h"

#include "format/otlp.h"
#include "output/locations.h"
#include "output/protobuf.h"

typedef struct name_pair {
    const char *ours, *theirs;
} name_pair;

static const name_pair label_keys[] = {
    {USP_CONTAINER_LABEL, "container.id"},
    {USP_POD_LABEL, "k8s.pod.uid"},
    {USP_CGROUP_LABEL, "process.linux.cgroup"},
    {USP_UNIT_LABEL, "systemd.unit"},
};

static const name_pair frame_types[] = {
    {"[Python]", "cpython"},
    {"[Java]", "jvm"},
    {"[JavaScript]", "v8js"},
};

typedef struct writer {
    const usp_profile *profile;
    const usp_label *defaults;
    size_t default_count;
    usp_locations locations;
    uint32_t *location_entries;            /* by a location's number; 0 until it has one */
    usp_interner tables[OTLP_TABLE_LIMIT]; /* of encoded entries, so that none is there twice */
    usp_message *samples;                  /* for each of the profile's sets of labels */
    bool has_failed;
} writer;

static const char *translate(const name_pair *pairs, size_t count, const char *name,
                             const char *otherwise) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(pairs[i].ours, name) == 0)
            return pairs[i].theirs;
    return otherwise;
}

static usp_message new_message(const writer *w) {
    return (usp_message){.allocator = w->profile->tree.allocator};
}

/* add_inner and add_entry both deinitialise the message that they add. */
static void add_inner(usp_message *message, unsigned field, usp_message *inner) {
    usp_message_add_inner(message, field, inner);
    usp_message_deinit(inner);
}

static uint32_t add_entry(writer *w, usp_otlp_table table, usp_message *entry) {
    uint32_t index = 0;
    w->has_failed |=
        entry->has_failed ||
        !usp_interner_add(&w->tables[table], entry->bytes.count ? entry->bytes.items : (void *)"",
                          entry->bytes.count, &index);
    usp_message_deinit(entry);
    return index;
}

static uint32_t add_string(writer *w, const char *text) {
    uint32_t index = 0;
    w->has_failed |= !usp_interner_add_string(&w->tables[OTLP_STRINGS], text, &index);
    return index;
}

static uint32_t add_text(writer *w, uint32_t number) {
    return add_string(w, usp_profile_text(w->profile, number));
}

/* `text` is NULL for a number. */
static void add_value(const writer *w, usp_message *attribute, const char *text, uint64_t number) {
    usp_message value = new_message(w);
    if (text)
        usp_message_add_string(&value, OTLP_VALUE_STRING, text);
    else
        usp_message_add_number(&value, OTLP_VALUE_INTEGER, number);
    add_inner(attribute, OTLP_ATTRIBUTE_VALUE, &value);
}

/* Appends the attribute's index to a packed list, unless its value is empty or 0. */
static void list_attribute(writer *w, usp_message *list, const char *key, const char *text,
                           uint64_t number) {
    if (text ? !text[0] : !number)
        return;
    usp_message attribute = new_message(w);
    usp_message_add_number(&attribute, OTLP_ATTRIBUTE_KEY, add_string(w, key));
    add_value(w, &attribute, text, number);
    usp_message_add_varint(list, add_entry(w, OTLP_ATTRIBUTES, &attribute));
}

static uint32_t add_mapping(writer *w, const usp_profile_module *module,
                            const usp_module_placement *placement) {
    char id[USP_IDENTITY_TEXT_SIZE];
    usp_message attributes = new_message(w);
    if (module->identity.build_id_size)
        list_attribute(w, &attributes, "process.executable.build_id.gnu",
                       usp_identity_code_id(&module->identity, id), 0);
    usp_message mapping = new_message(w);
    usp_message_add_number(&mapping, OTLP_MAPPING_START, placement->start);
    usp_message_add_number(&mapping, OTLP_MAPPING_LIMIT, placement->limit);
    usp_message_add_number(&mapping, OTLP_MAPPING_FILE_OFFSET, placement->file_offset);
    usp_message_add_number(&mapping, OTLP_MAPPING_PATH,
                           module->path ? add_string(w, module->path) : add_text(w, module->name));
    add_inner(&mapping, OTLP_MAPPING_ATTRIBUTES, &attributes);
    return add_entry(w, OTLP_MAPPINGS, &mapping);
}

static void add_line(writer *w, usp_message *location, const usp_profile_frame *frame) {
    const usp_profile_function *ours = &w->profile->functions.items[frame->function];
    usp_message function = new_message(w);
    usp_message_add_number(&function, OTLP_FUNCTION_NAME, add_text(w, ours->name));
    usp_message_add_number(&function, OTLP_FUNCTION_FILE, add_text(w, frame->file));
    if (frame->file == ours->file)
        usp_message_add_number(&function, OTLP_FUNCTION_START_LINE,
                               w->locations.start_lines[frame->function]);
    usp_message line = new_message(w);
    usp_message_add_number(&line, OTLP_LINE_FUNCTION, add_entry(w, OTLP_FUNCTIONS, &function));
    usp_message_add_number(&line, OTLP_LINE_NUMBER, frame->line);
    add_inner(location, OTLP_LOCATION_LINE, &line);
}

static void add_place(writer *w, usp_message *location, const usp_profile_frame *frame) {
    const usp_profile_module *module = &w->profile->modules.items[frame->owner];
    usp_module_placement placement = usp_place_module(module, frame->owner + 1);
    usp_message_add_number(location, OTLP_LOCATION_MAPPING, add_mapping(w, module, &placement));
    usp_message_add_number(location, OTLP_LOCATION_ADDRESS,
                           usp_address_of_frame(w->profile, frame, placement.load_address));
    usp_message attributes = new_message(w);
    list_attribute(w, &attributes, "profile.frame.type",
                   translate(frame_types, USP_COUNT_OF(frame_types),
                             usp_profile_text(w->profile, module->name),
                             module->is_kernel ? "kernel" : "native"),
                   0);
    add_inner(location, OTLP_LOCATION_ATTRIBUTES, &attributes);
}

/* `node` is the location's innermost node. */
static uint32_t add_location(writer *w, uint32_t node) {
    const usp_profile *profile = w->profile;
    usp_message location = new_message(w);
    if (usp_profile_frame_of(profile, node)->owner != USP_NO_OWNER)
        add_place(w, &location, usp_profile_frame_of(profile, node));
    for (bool has_more = true; has_more; node = profile->tree.nodes.items[node].parent) {
        add_line(w, &location, usp_profile_frame_of(profile, node));
        has_more = usp_shares_callers_location(profile, node);
    }
    return add_entry(w, OTLP_LOCATIONS, &location);
}

/* Leaves `*node` at the stack's thread. */
static uint32_t add_stack(writer *w, uint32_t *node) {
    usp_message indexes = new_message(w);
    for (; !usp_node_is_thread(w->profile, *node); *node = w->locations.caller_of_node[*node]) {
        uint32_t *entry = &w->location_entries[w->locations.location_of_node[*node]];
        if (*entry == 0)
            *entry = add_location(w, *node);
        usp_message_add_varint(&indexes, *entry);
    }
    usp_message stack = new_message(w);
    if (indexes.bytes.count > 0 || indexes.has_failed)
        add_inner(&stack, OTLP_STACK_LOCATIONS, &indexes);
    return add_entry(w, OTLP_STACKS, &stack);
}

static void add_sample(writer *w, uint32_t node, uint64_t count) {
    const usp_profile *profile = w->profile;
    usp_message sample = new_message(w);
    usp_message_add_number(&sample, OTLP_SAMPLE_STACK, add_stack(w, &node));
    const usp_profile_frame *root = usp_profile_frame_of(profile, node);
    const usp_profile_thread *thread = &profile->threads.items[root->owner];
    usp_message list = new_message(w);
    list_attribute(w, &list, "process.executable.name",
                   usp_profile_text(profile, thread->process_name), 0);
    list_attribute(w, &list, "process.pid", NULL, thread->pid);
    list_attribute(w, &list, "thread.name", usp_profile_text(profile, thread->name), 0);
    list_attribute(w, &list, "thread.id", NULL, thread->tid);
    usp_message_add_inner(&sample, OTLP_SAMPLE_ATTRIBUTES, &list);
    usp_message_add_varint(&list, count);
    add_inner(&sample, OTLP_SAMPLE_VALUES, &list);
    add_inner(&w->samples[root->labels], OTLP_PROFILE_SAMPLE, &sample);
}

static void add_resource_attribute(const writer *w, usp_message *resource, usp_label label) {
    usp_message attribute = new_message(w);
    usp_message_add_string(&attribute, OTLP_ATTRIBUTE_KEY, label.key);
    add_value(w, &attribute, label.value, 0);
    add_inner(resource, OTLP_RESOURCE_ATTRIBUTE, &attribute);
}

static usp_label attribute_of(const writer *w, usp_profile_label label) {
    const char *key = usp_profile_text(w->profile, label.key);
    return (usp_label){translate(label_keys, USP_COUNT_OF(label_keys), key, key),
                       usp_profile_text(w->profile, label.value)};
}

static bool has_key(const writer *w, const usp_profile_label *labels, size_t count,
                    const char *key) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(attribute_of(w, labels[i]).key, key) == 0)
            return true;
    return false;
}

static usp_message describe_resource(const writer *w, uint32_t label_set) {
    size_t count = 0;
    const usp_profile_label *labels =
        usp_profile_labels_of(w->profile, &(usp_profile_frame){.labels = label_set}, &count);
    usp_message resource = new_message(w);
    for (size_t i = 0; i < count; i++)
        if (!has_key(w, labels, i, attribute_of(w, labels[i]).key))
            add_resource_attribute(w, &resource, attribute_of(w, labels[i]));
    for (size_t i = 0; i < w->default_count; i++)
        if (!has_key(w, labels, count, w->defaults[i].key))
            add_resource_attribute(w, &resource, w->defaults[i]);
    return resource;
}

static void add_value_type(writer *w, usp_message *message, unsigned field, size_t column) {
    const usp_profile_column *ours = &w->profile->columns.items[column];
    usp_message type = new_message(w);
    usp_message_add_number(&type, OTLP_TYPE_NAME, add_string(w, ours->type));
    usp_message_add_number(&type, OTLP_TYPE_UNIT, add_string(w, ours->unit));
    add_inner(message, field, &type);
}

/* A profile's id is the same when it is sent again, so that a receiver can tell. */
static void describe_profile(writer *w, usp_message *message, const usp_message *resource) {
    const usp_profile *profile = w->profile;
    add_value_type(w, message, OTLP_PROFILE_SAMPLE_TYPE, 0);
    usp_message_add_fixed(message, OTLP_PROFILE_TIME, profile->start_calendar_ns);
    usp_message_add_number(message, OTLP_PROFILE_DURATION, profile->duration_ns);
    add_value_type(w, message, OTLP_PROFILE_PERIOD_TYPE, profile->columns.count - 1);
    usp_message_add_number(message, OTLP_PROFILE_PERIOD, profile->interval_ns);
    const uint64_t id[] = {usp_hash_u64(profile->start_calendar_ns),
                           usp_hash_bytes(resource->bytes.items, resource->bytes.count)};
    usp_message_add_bytes(message, OTLP_PROFILE_ID, (usp_bytes){(const uint8_t *)id, sizeof id});
}

static void add_resource_profiles(writer *w, usp_message *request, uint32_t label_set) {
    usp_message resource = describe_resource(w, label_set);
    describe_profile(w, &w->samples[label_set], &resource);
    usp_message scope = new_message(w);
    usp_message_add_string(&scope, OTLP_SCOPE_NAME, "unspool");
    usp_message_add_string(&scope, OTLP_SCOPE_VERSION, USP_VERSION);
    usp_message scope_profiles = new_message(w);
    add_inner(&scope_profiles, OTLP_SCOPE_PROFILES_SCOPE, &scope);
    add_inner(&scope_profiles, OTLP_SCOPE_PROFILES_PROFILE, &w->samples[label_set]);
    usp_message resource_profiles = new_message(w);
    add_inner(&resource_profiles, OTLP_RESOURCE_PROFILES_RESOURCE, &resource);
    add_inner(&resource_profiles, OTLP_RESOURCE_PROFILES_SCOPE_PROFILES, &scope_profiles);
    add_inner(request, OTLP_REQUEST_RESOURCE_PROFILES, &resource_profiles);
}

static void add_dictionary(const writer *w, usp_message *request) {
    usp_message dictionary = new_message(w);
    for (usp_otlp_table table = OTLP_MAPPINGS; table < OTLP_TABLE_LIMIT; table++) {
        for (size_t i = 0; i < w->tables[table].entries.count; i++) {
            usp_bytes entry = w->tables[table].entries.items[i];
            if (table == OTLP_STRINGS)
                usp_message_add_string(&dictionary, table, (const char *)entry.data);
            else
                usp_message_add_bytes(&dictionary, table, entry);
        }
    }
    add_inner(request, OTLP_REQUEST_DICTIONARY, &dictionary);
}

static void write_request(writer *w, usp_message *request) {
    const usp_profile *profile = w->profile;
    size_t set_count = profile->label_sets.entries.count;
    for (size_t i = 0; i < set_count; i++)
        w->samples[i] = new_message(w);
    for (uint32_t node = 0; node < profile->tree.nodes.count; node++) {
        const uint64_t *values = usp_call_tree_values(&profile->tree, node);
        if (values)
            add_sample(w, node, values[0]);
    }
    for (uint32_t i = 0; i < set_count; i++)
        if (w->samples[i].bytes.count > 0 || w->samples[i].has_failed)
            add_resource_profiles(w, request, i);
    if (request->bytes.count > 0)
        add_dictionary(w, request);
}

usp_status usp_encode_otlp(const usp_profile *profile, const usp_label *defaults,
                           size_t default_count, usp_buffer *request, usp_error *err) {
    const usp_allocator *allocator = profile->tree.allocator;
    writer w = {profile, defaults, .default_count = default_count};
    for (usp_otlp_table table = OTLP_MAPPINGS; table < OTLP_TABLE_LIMIT; table++) {
        usp_interner_init(&w.tables[table], allocator);
        w.has_failed |= !usp_interner_add_string(&w.tables[table], "", &(uint32_t){0});
    }
    w.has_failed |= !usp_locations_init(&w.locations, profile);
    w.location_entries = usp_alloc(allocator, w.locations.limit, sizeof *w.location_entries);
    w.samples = usp_alloc(allocator, profile->label_sets.entries.count, sizeof *w.samples);
    w.has_failed |= !w.location_entries || !w.samples;
    usp_message whole = new_message(&w);
    if (!w.has_failed)
        write_request(&w, &whole);
    usp_vector_deinit(allocator, request);
    *request = (usp_buffer){whole.bytes.items, whole.bytes.count, whole.bytes.capacity};
    for (usp_otlp_table table = OTLP_MAPPINGS; table < OTLP_TABLE_LIMIT; table++)
        usp_interner_deinit(&w.tables[table]);
    usp_free(allocator, w.samples);
    usp_free(allocator, w.location_entries);
    usp_locations_deinit(&w.locations);
    return w.has_failed || whole.has_failed ? usp_fail_memory(err) : USP_OK;
}
