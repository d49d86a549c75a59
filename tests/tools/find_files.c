/* find_files [PLACE]... < REQUESTS: declares modules as a dump would, and searches for their files.
 * A request is a line of ROLE, KNOWN, MODEL, PATH and DEBUG_NAME, between tabs. The module has the
 * identity of the file MODEL: "all" of it, or only the "code_id". Prints the file that was found,
 * or "none: " and the reason. The place "environment" stands for those of the environment. */
#include "base/text.h"
#include "module/context.h"
#include "module/module.h"

#include <stdio.h>
#include <stdlib.h>

static void print_error(void *stream, const usp_error *problem) {
    char text[1024];
    fprintf(stream, "%s\n", usp_error_format(problem, text, sizeof text));
}

static void require_ok(usp_status status, const usp_error *err) {
    if (status != USP_OK) {
        print_error(stderr, err);
        exit(1);
    }
}

static usp_role role_named(const char *name) {
    static const char *const names[USP_ROLE_COUNT] = {"code", "dwarf", "pdb", "sym"};
    usp_role role = 0;
    while (role + 1 < USP_ROLE_COUNT && strcmp(name, names[role]) != 0)
        role++;
    return role;
}

static const char *take_field(char **line) {
    const char *field = strsep(line, "\t\n");
    return field ? field : "";
}

static void serve(usp_context *context, char *line) {
    usp_role role = role_named(take_field(&line));
    bool has_debug_id = strcmp(take_field(&line), "all") == 0;
    usp_error err;
    usp_binary *model = NULL;
    require_ok(usp_binary_open(&context->files, take_field(&line), NULL, &model, &err), &err);
    usp_module_spec spec = {.cpu = model->cpu, .identity = model->identity};
    usp_binary_destroy(model);
    spec.identity.has_guid &= has_debug_id;
    spec.path = take_field(&line);
    const char *debug_name = take_field(&line);
    spec.debug_name = debug_name[0] ? debug_name : NULL;

    usp_module *module = NULL;
    require_ok(usp_module_declare(context, &spec, &module, &err), &err);
    const usp_binary *file = usp_module_file(module, role);
    const usp_search *search = usp_module_search(module, role);
    printf(file ? "%s\n" : "none: %s", file ? file->path : search ? "" : "\n");
    if (!file && search)
        print_error(stdout, &search->problem);
    usp_module_release(module);
}

int main(int argc, char **argv) {
    usp_context_options options = {.size = sizeof options,
                                   .sysroot = getenv("SYSROOT"),
                                   .on_warning = print_error,
                                   .listener = stderr};
    usp_error err;
    usp_context *context = NULL;
    require_ok(usp_context_create(&options, &context, &err), &err);
    for (int i = 1; i < argc; i++)
        require_ok(strcmp(argv[i], "environment") == 0
                       ? usp_context_add_symbols_from_environment(context, &err)
                       : usp_context_add_symbols(context, argv[i], &err),
                   &err);
    char line[USP_PATH_SIZE];
    while (fgets(line, sizeof line, stdin))
        serve(context, line);
    usp_context_destroy(context);
    return 0;
}
