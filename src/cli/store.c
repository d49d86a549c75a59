#include "locate/store.h"
#include "base/text.h"
#include "cli/cli.h"
#include "module/context.h"
#include "os/file_list.h"
#include "os/folder.h"
#include "output/text.h"

typedef struct progress {
    bool is_added; /* the file at hand, under any of its keys */
    size_t added_count, known_count;
} progress;

static void show_key(void *context, const char *source, const char *key, bool is_added) {
    progress *p = context;
    p->is_added |= is_added;
    if (!is_added)
        return;
    usp_write_plain(stdout, key, "");
    putchar('\t');
    usp_write_plain(stdout, source, "");
    putchar('\n');
}

/* A store may lie within the folder that is added to it. */
static bool is_in_store(const char *store, const char *path) {
    char real_path[USP_PATH_SIZE];
    return usp_path_resolve(path, real_path, sizeof real_path) &&
           usp_folder_holds(store, real_path);
}

/* Returns the exit status. A build folder is full of files that are no binaries, or that have no
 * identity, so such a file is a failure only if the user named it. */
static int add_file(const usp_store *store, const usp_listed_file *file) {
    if (file->problem)
        return cli_fail(file->problem);
    if (!file->was_named && is_in_store(store->folder, file->path))
        return CLI_EXIT_OK;
    progress *p = store->listener;
    p->is_added = false;
    usp_error err;
    usp_status status = usp_store_add(store, file->path, &err);
    p->added_count += p->is_added;
    p->known_count += status == USP_OK && !p->is_added;
    if (status == USP_OK || (status == USP_E_UNSUPPORTED && !file->was_named))
        return CLI_EXIT_OK;
    if (file->was_named || (status != USP_E_MISSING && status != USP_E_MALFORMED))
        return cli_fail(&err);
    cli_warn_of(&err);
    return CLI_EXIT_OK;
}

static int add_files(const cli_call *call, const usp_file_list *list) {
    progress p = {0};
    usp_store store = {&call->context->files, call->operands.items[0], show_key, &p};
    int status = CLI_EXIT_OK;
    for (size_t i = 0; i < list->files.count; i++)
        if (add_file(&store, &list->files.items[i]) != CLI_EXIT_OK)
            status = CLI_EXIT_FAILURE;
    fflush(stdout);
    if (p.added_count + p.known_count > 0)
        cli_say("%s: %zu added, %zu there already", store.folder, p.added_count, p.known_count);
    else if (status == CLI_EXIT_OK)
        cli_say("no binary or debug file with an identity was found; name the build folder");
    return p.added_count + p.known_count > 0 ? status : CLI_EXIT_FAILURE;
}

static int run(cli_call *call) {
    if (!cli_start(call, NULL, 0))
        return call->exit_status;
    if (call->operands.count < 2 || !call->operands.items[0][0])
        return cli_fail_usage(call, "name the store, and then the files or folders to add");
    const char *folder = call->operands.items[0];
    usp_file_kind kind = usp_path_kind(folder);
    if (strstr(folder, "://") || (kind != USP_FILE_FOLDER && kind != USP_FILE_ABSENT))
        return cli_fail_usage(call, "'%s' is not a folder; the store comes first", folder);

    cli_outlive_cut_files();
    usp_file_list list = {0};
    bool has_memory = true;
    for (size_t i = 1; i < call->operands.count && has_memory; i++)
        has_memory = usp_file_list_add(&list, call->operands.items[i]);
    int status = has_memory ? add_files(call, &list) : cli_fail_memory();
    usp_file_list_deinit(&list);
    return status;
}

const cli_command cli_store = {
    .name = "store",
    .summary = "file binaries and debug files by identity, to name crashes later",
    .help =
        "Usage: unspool store STORE PATH...\n\n"
        "Copies the binaries and debug files at or below each PATH into the folder STORE, under\n"
        "their identities, and lists what it adds. The store serves --symbols as it is, and\n"
        "through any web server it serves debuginfod's clients and Microsoft's and Breakpad's\n"
        "tools. Each file appears whole or not at all, and adding it again changes nothing.\n\n"
        "Examples:\n"
        "  unspool store /srv/symbols build/\n"
        "  unspool store /srv/symbols app.exe app.pdb App.dSYM\n"
        "  unspool triage --symbols /srv/symbols crashes/\n",
    .run = run,
};
