/* The source that reads a perf recording. It gives the recording's samples or, if that holds a
 * processor trace, the trace's counts of instructions and calls. */
#include "source/pt/counter.h"
#include "source/source.h"

#include <inttypes.h>

enum { MESSAGE_SIZE = 1024 };

typedef struct recording {
    usp_source source;
    usp_perf_session session;
    usp_pt_recording trace;
    usp_pt_counter *counter; /* NULL unless a trace is being reported */
    usp_perf_shortfall shortfall;
} recording;

static usp_status start(usp_source *source, usp_error *err) {
    recording *r = (recording *)source;
    usp_status status = usp_perf_session_init(&r->session, &source->options, false, err);
    usp_pt_recording_init(&r->trace, &r->session, source->options.event);
    return status;
}

static usp_status name_input(const recording *r, usp_status status, usp_error *err) {
    if (status != USP_OK)
        usp_error_add_subject(err, "%s", usp_input_name(r->source.options.path));
    return status;
}

static usp_status read_records(recording *r, usp_error *err) {
    const usp_source_options *options = &r->source.options;
    usp_perf_trace_taker taker = usp_pt_recording_taker(&r->trace);
    const char *name = usp_input_name(options->path);
    if (options->input)
        return usp_perf_read(&r->session, name, options->input, &taker, &r->shortfall, err);
    usp_input input;
    USP_TRY(usp_input_open(options->path, &input, err));
    usp_status status = usp_perf_read(&r->session, name, &input, &taker, &r->shortfall, err);
    usp_input_close(&input);
    return status;
}

static usp_status read_all(recording *r, usp_error *err) {
    usp_source *source = &r->source;
    USP_TRY(read_records(r, err));
    if (!r->trace.file)
        return USP_OK;
    r->counter = usp_pt_counter_create(source->options.sink, &source->account);
    return r->counter ? usp_pt_counter_run(r->counter, &r->trace, err) : usp_fail_memory(err);
}

static usp_status poll_recording(usp_source *source, bool *has_ended, usp_error *err) {
    recording *r = (recording *)source;
    *has_ended = true;
    return name_input(r, read_all(r, err), err);
}

static void tell_of_damage(recording *r) {
    usp_account *account = &r->source.account;
    usp_perf_session *session = &r->session;
    char message[MESSAGE_SIZE];
    if (session->damaged_count) {
        name_input(r, USP_E_MALFORMED, &session->first_damage);
        usp_account_warn(account, "%s; damaged records left out: %" PRIu64,
                         usp_error_format(&session->first_damage, message, sizeof message),
                         session->damaged_count);
        usp_account_remark_on_count(account, session->damaged_count,
                                    "damaged records were left out");
    }
    usp_account_remark_on_count(
        account, r->shortfall.skipped_bytes,
        "bytes of the recording are unreadable, so their samples are missing");
    usp_error *cut = &r->shortfall.cut;
    if (name_input(r, cut->status, cut) != USP_OK) {
        usp_account_warn(account, "%s", usp_error_format(cut, message, sizeof message));
        usp_account_remark(account, "The recording is cut short, so its end is missing");
    }
}

static usp_stack_supply stack_supply_of(const usp_perf_description *description) {
    for (size_t i = 0; i < description->events.count; i++)
        if (description->events.items[i].attributes.stack_copy_size >= USP_LARGEST_STACK_COPY)
            return USP_STACK_COPY_IS_LARGEST;
    return USP_STACK_COPY_IS_SHORT;
}

static usp_status stop(usp_source *source, usp_error *err) {
    recording *r = (recording *)source;
    tell_of_damage(r);
    if (r->counter)
        return USP_OK;
    source->account.is_recorded_by_perf = true;
    source->account.language_access = USP_LANGUAGES_ARE_OUT_OF_REACH;
    source->account.stack_supply = stack_supply_of(&r->session.description);
    return name_input(r, usp_perf_session_give_account(&r->session, &source->account, err), err);
}

static void deinit(usp_source *source) {
    recording *r = (recording *)source;
    usp_pt_counter_destroy(r->counter);
    usp_pt_recording_deinit(&r->trace);
    usp_perf_session_deinit(&r->session);
}

const usp_source_kind usp_source_recording = {.size = sizeof(recording),
                                              .start = start,
                                              .poll = poll_recording,
                                              .stop = stop,
                                              .deinit = deinit};
