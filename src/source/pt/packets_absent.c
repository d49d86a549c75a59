/* For a build without libipt. Loading fails, so nothing else here is reached. */
#include "source/pt/packets.h"

#if !USP_HAVE_LIBIPT

usp_status usp_libipt_load(const usp_allocator *allocator, struct usp_libipt **library,
                           usp_error *err) {
    (void)allocator, (void)library;
    return usp_fail(err, USP_E_UNSUPPORTED,
                    "processor traces need libipt, and this build is without it: install "
                    "libipt-dev and build again");
}

void usp_pt_packets_deinit(usp_pt_packets *packets) {
    (void)packets;
}

bool usp_pt_packets_event(usp_pt_packets *packets, usp_pt_event *event) {
    (void)packets;
    *event = (usp_pt_event){.kind = USP_PT_END};
    return true;
}

bool usp_pt_packets_take_status(usp_pt_packets *packets, int status) {
    (void)packets, (void)status;
    return false;
}

bool usp_pt_packets_target(usp_pt_packets *packets, uint64_t *target) {
    (void)packets;
    *target = 0;
    return false;
}

void usp_pt_packets_reject(usp_pt_packets *packets) {
    (void)packets;
}

uint64_t usp_pt_packets_time(const usp_pt_packets *packets) {
    (void)packets;
    return 0;
}

#endif
