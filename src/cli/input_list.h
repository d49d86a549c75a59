/* The files that the operands of `report` and `diff` stand for. A folder stands for the .pb.gz
 * files in it, as an agent writes them. */
#ifndef USP_CLI_INPUT_LIST_H
#define USP_CLI_INPUT_LIST_H

#include "os/file_list.h"
#include "profile/view.h"

/* `list` is zeroed; deinitialise it after a failure too. If every file is named after an interval,
 * only those intervals are listed that lie mostly in the view's range of time, or that hold most of
 * it, and the view loses its range. On success the list is not empty. */
usp_status cli_list_inputs(const char *const *paths, size_t count, usp_view *view,
                           usp_file_list *list, usp_error *err);

#endif
