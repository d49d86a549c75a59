/* Each worker starts with an equal run. One that has finished takes the later half of the longest
 * run that is left. */
#include "os/shares.h"

#include "base/bytes.h"
#include "os/thread.h"
#include "os/workers.h"

typedef struct share {
    struct job *job;
    size_t next, end;
} share;

typedef struct job {
    usp_piece_fn *work;
    void *context;
    size_t worker_count;
    usp_mutex lock; /* for the fields below */
    bool is_stopped;
    share shares[USP_MAX_WORKERS];
} job;

static void take_from_longest(share *own) {
    share *longest = own;
    for (share *s = own->job->shares; s < own->job->shares + own->job->worker_count; s++)
        if (s->end - s->next > longest->end - longest->next)
            longest = s;
    own->end = longest->end;
    own->next = longest->end = longest->next + (longest->end - longest->next) / 2;
}

static void work_on_share(void *argument) {
    share *own = argument;
    job *j = own->job;
    usp_mutex_lock(&j->lock);
    while (!j->is_stopped) {
        if (own->next == own->end)
            take_from_longest(own);
        if (own->next == own->end)
            break;
        size_t piece = own->next++;
        usp_mutex_unlock(&j->lock);
        bool goes_on = j->work(j->context, (size_t)(own - j->shares), piece);
        usp_mutex_lock(&j->lock);
        j->is_stopped |= !goes_on;
    }
    usp_mutex_unlock(&j->lock);
}

bool usp_share_pieces(size_t piece_count, size_t worker_count, usp_piece_fn *work, void *context) {
    job j = {work, context, .worker_count = (size_t)usp_min(worker_count, piece_count)};
    for (size_t i = 0; i < j.worker_count; i++)
        j.shares[i] = (share){&j, (size_t)usp_scale(piece_count, i, j.worker_count),
                              (size_t)usp_scale(piece_count, i + 1, j.worker_count)};
    usp_mutex_init(&j.lock);
    usp_run_workers(work_on_share, j.shares, j.worker_count, sizeof *j.shares);
    usp_mutex_deinit(&j.lock);
    return !j.is_stopped;
}
