/* APK archives: finds a library in one by its name, by a mapping's offset and by its identity. */
#include "base/text.h"
#include "format/zip.h"
#include "harness.h"
#include "module/module.h"
#include "module/module_symbols.h"

enum { MAX_MEMBERS = 8 };

static void declare(usp_context *context, const char *path, usp_module_spec spec) {
    spec.path = "/data/app/base.apk";
    spec.hints = &path;
    spec.hint_count = 1;
    usp_module *module = NULL;
    FUZZ_REQUIRE(usp_module_declare(context, &spec, &module, NULL) == USP_OK);
    fuzz_use_text(usp_module_name(module));
    FUZZ_REQUIRE(usp_module_symbol_table(module));
    usp_module_release(module);
}

static void open_by_name(usp_context *context, const char *path, usp_bytes name) {
    char member_path[USP_PATH_SIZE];
    usp_module *module = NULL;
    if (name.size &&
        usp_format(member_path, sizeof member_path, "%s!/%.*s", path, (int)name.size, name.data) &&
        usp_module_open(context, member_path, USP_CPU_UNKNOWN, &module, NULL) == USP_OK)
        declare(context, path,
                (usp_module_spec){.identity = usp_module_given_file(module)->identity});
    usp_module_release(module);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = fuzz_file(data, size);
    usp_context *context = fuzz_context_create();
    declare(context, path, (usp_module_spec){.file_offset = size / 2});
    usp_zip zip;
    usp_zip_member member;
    if (usp_zip_init(&zip, (usp_bytes){data, size}, NULL) == USP_OK)
        for (int i = 0; i < MAX_MEMBERS && usp_zip_next(&zip, &member); i++)
            open_by_name(context, path, member.name);
    usp_context_destroy(context);
    return 0;
}
