/* The records that a program writes under `record --alloc`. This process stands in for that
 * program, so stacks are walked in its memory. */
#include "harness.h"
#include "os/thread.h"
#include "source/alloc/linux/program.h"

enum { INTERVAL = 4096, BYTES_IN_USE = 4, PEAK_BYTES = 6 };

typedef struct totals {
    uint64_t in_use, peak;
} totals;

static usp_status add_up(void *state, usp_sample *samples, size_t count, usp_error *err) {
    (void)err;
    totals *sums = state;
    for (const usp_sample *sample = samples; sample < samples + count; sample++) {
        fuzz_use_text(sample->process_name);
        fuzz_use_text(sample->thread_name);
        fuzz_use_text(usp_stack_end_name(sample->stack.end));
        sums->in_use += sample->values[BYTES_IN_USE];
        sums->peak += sample->values[PEAK_BYTES];
    }
    return USP_OK;
}

/* Ends where a thread would wait for an answer. */
static usp_bytes take_batch(usp_bytes *records) {
    size_t size = 0;
    for (usp_record_header header = {0};
         header.kind < USP_RECORD_NEW_CODE && size + sizeof header <= records->size;) {
        memcpy(&header, records->data + size, sizeof header);
        size += sizeof header + header.word_count * sizeof(uint64_t);
    }
    usp_bytes batch = usp_bytes_clip(*records, 0, size ? size : records->size);
    *records = usp_bytes_clip(*records, batch.size, UINT64_MAX);
    return batch;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { MOST_BATCHES = 8 };
    usp_context *context = fuzz_context_create();
    usp_account account = {0};
    totals sums = {0};
    usp_alloc_recording recording = {
        &account, {.consume = add_up, .state = &sums}, .interval = INTERVAL};
    usp_alloc_program program;
    FUZZ_REQUIRE(usp_alloc_recording_init(&recording, context, USP_FRAMES_MIXED, NULL) == USP_OK);
    FUZZ_REQUIRE(usp_alloc_program_init(&program, &recording, usp_process_id(), NULL) == USP_OK);
    usp_bytes records = {data, size};
    usp_status status = USP_OK;
    for (int i = 0; i < MOST_BATCHES && status == USP_OK && records.size > 0; i++)
        status = usp_alloc_program_read(&program, take_batch(&records), &(usp_answer){0}, NULL);
    FUZZ_REQUIRE(status == USP_OK || status == USP_E_MALFORMED);
    FUZZ_REQUIRE(usp_alloc_program_finish(&program, NULL) == USP_OK);
    FUZZ_REQUIRE(sums.in_use == program.ledger.bytes_in_use);
    FUZZ_REQUIRE(sums.peak == program.ledger.peak_bytes);
    usp_alloc_program_deinit(&program);
    usp_alloc_recording_deinit(&recording);
    usp_account_deinit(&account);
    usp_context_destroy(context);
    return 0;
}
