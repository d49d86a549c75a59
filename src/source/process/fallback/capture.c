#include "source/process/capture.h"

usp_status usp_process_capture(usp_snapshot *snapshot, uint32_t pid,
                               const usp_capture_wishes *wishes, usp_error *err) {
    (void)snapshot, (void)pid, (void)wishes;
    return usp_fail(err, USP_E_UNSUPPORTED,
                    "running processes can be read only on Linux; here, give a dump of it");
}
