#include "crash/settings.h"

#include "base/options.h"
#include "base/safe_text.h"
#include "crash/annotations.h"
#include "self/host.h"

#include <stdatomic.h>

enum {
    DEFAULT_MAX_DUMPS = 256,
    /* The dump of an overflowed stack takes 8 MiB, and that of most other crashes under 100 KiB. */
    DEFAULT_MAX_DUMP_BYTES = 512 << 20,
};

/* New settings are made beside the current ones, which a crash may be reading. */
static usp_crash_settings versions[2];
static atomic_uint change_count;
static atomic_flag is_changing = ATOMIC_FLAG_INIT;

const usp_crash_settings *usp_crash_current_settings(void) {
    return &versions[change_count % 2];
}

static uint64_t choose_limit(uint64_t option, const char *variable, uint64_t usual) {
    if (!option && variable && !usp_parse_decimal(usp_bytes_of_string(variable), &option))
        return usual;
    return option ? option : usual;
}

/* The list is KEY=VALUE,KEY=VALUE. What does not suit usp_crash_annotate is passed over. */
static void annotate_from_list(const char *list) {
    while (list && *list) {
        char item[USP_ANNOTATION_KEY_SIZE + USP_ANNOTATION_VALUE_SIZE + 1];
        size_t size = strcspn(list, ",");
        usp_safe_add_bytes(&USP_SAFE_TEXT_IN(item), (usp_bytes){(const uint8_t *)list, size});
        list += size + (list[size] == ',');
        char *equals = strchr(item, '=');
        if (equals) {
            *equals = '\0';
            usp_crash_annotate(item, equals + 1, NULL);
        }
    }
}

static usp_status make_settings(const usp_crash_options *options, usp_variable_fn *variable,
                                usp_crash_settings *settings, usp_error *err) {
    const char *seccomp = variable("UNSPOOL_CRASH_SECCOMP");
    settings->flags = options->flags;
    if (seccomp && strcmp(seccomp, "trust") == 0)
        settings->flags |= USP_CRASH_TRUST_SECCOMP;
    if (seccomp && strcmp(seccomp, "distrust") == 0)
        settings->flags |= USP_CRASH_DISTRUST_SECCOMP;
    settings->max_dumps =
        choose_limit(options->max_dumps, variable("UNSPOOL_CRASH_MAX_DUMPS"), DEFAULT_MAX_DUMPS);
    settings->max_dump_bytes = choose_limit(
        options->max_dump_bytes, variable("UNSPOOL_CRASH_MAX_BYTES"), DEFAULT_MAX_DUMP_BYTES);
    const char *folder =
        options->dump_folder ? options->dump_folder : variable("UNSPOOL_CRASH_DIR");
    settings->dump_folder[0] = '\0';
    if (folder && folder[0] && !usp_own_absolute_path(folder, settings->dump_folder))
        return usp_fail(err, USP_E_ARG, "the folder for dumps has no full path that can be used");

    annotate_from_list(variable("UNSPOOL_CRASH_ANNOTATIONS"));
    const char *version = options->version ? options->version : variable("UNSPOOL_CRASH_VERSION");
    return version ? usp_crash_annotate(USP_ANNOTATION_VERSION, version, err) : USP_OK;
}

usp_status usp_crash_configure(const usp_crash_options *options, usp_variable_fn *variable,
                               usp_error *err) {
    usp_crash_options loaded;
    USP_TRY(usp_options_load(&loaded, sizeof loaded, options, err));
    USP_TRY(usp_options_check_flags(loaded.flags,
                                    USP_CRASH_TRUST_SECCOMP | USP_CRASH_DISTRUST_SECCOMP, err));
    while (atomic_flag_test_and_set(&is_changing))
        continue;
    usp_status status = make_settings(&loaded, variable, &versions[(change_count + 1) % 2], err);
    if (status == USP_OK)
        change_count++;
    atomic_flag_clear(&is_changing);
    return status;
}
