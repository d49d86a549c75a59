/* The JSON file that minidump-stackwalk takes beside a dump. */
#include "sources.h"

#include "source/dump/extra_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    usp_context *context = fuzz_context_create();
    usp_snapshot *snapshot = NULL;
    const char *path = fuzz_companion("sources/windows-amd64.dmp");
    FUZZ_REQUIRE(usp_snapshot_open(context, path, &snapshot, NULL) == USP_OK);
    if (usp_snapshot_add_extra(snapshot, (usp_bytes){data, size}, NULL) == USP_OK)
        fuzz_print_snapshot(context, snapshot);
    usp_snapshot_destroy(snapshot);
    usp_context_destroy(context);
    return 0;
}
