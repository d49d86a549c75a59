/* Shares numbered pieces of work among threads, so that each gets long runs of neighbours. Pieces
 * that lie side by side in a module need the same indexes, which two threads would both build. */
#ifndef USP_OS_SHARES_H
#define USP_OS_SHARES_H

#include <stdbool.h>
#include <stddef.h>

/* `worker` numbers the calling thread from 0. False stops all the work. */
typedef bool usp_piece_fn(void *context, size_t worker, size_t piece);

/* Calls `work` once for each piece, on up to `worker_count` threads, which is from 1 to
 * USP_MAX_WORKERS. False if it was stopped. */
bool usp_share_pieces(size_t piece_count, size_t worker_count, usp_piece_fn *work, void *context);

#endif
