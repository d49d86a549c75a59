#include "locate/stand_ins.h"

#include "module/context.h"

void usp_cabinet_key(const char *store_key, char key[USP_KEY_SIZE]) {
    usp_format(key, USP_KEY_SIZE, "%.*s_", (int)strlen(store_key) - 1, store_key);
}

void usp_pointer_key(const char *store_key, char key[USP_KEY_SIZE]) {
    int folder_size = (int)(usp_base_name(store_key) - store_key);
    usp_format(key, USP_KEY_SIZE, "%.*sfile.ptr", folder_size, store_key);
}

/* "PATH:where", or "MSG:why not". The oldest have the bare path. */
static bool parse(usp_bytes text, char target[USP_PATH_SIZE]) {
    usp_bytes line;
    if (!usp_take_line(&text, &line) || usp_take_prefix(&line, "MSG:"))
        return false;
    usp_take_prefix(&line, "PATH:");
    if (line.size == 0 || line.size >= USP_PATH_SIZE)
        return false;
    for (size_t i = 0; i < line.size; i++)
        target[i] = (char)(line.data[i] == '\\' ? '/' : line.data[i]);
    target[line.size] = '\0';
    return true;
}

bool usp_read_store_pointer(const usp_proposer *p, const char *path, const char *origin,
                            char target[USP_PATH_SIZE]) {
    usp_mapped_file *file = NULL;
    bool is_read = usp_mapped_file_open(&p->places->context->files, path, &file, NULL) == USP_OK &&
                   parse(file->bytes, target);
    usp_mapped_file_release(file);
    if (!is_read) {
        usp_error err;
        usp_fail(&err, USP_E_MISSING, "points to no file");
        usp_searcher_note(p->searcher, origin, &err);
    }
    return is_read;
}
