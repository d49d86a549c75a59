#include "base/options.h"

#include "base/bytes.h"

usp_status usp_options_load(void *ours, size_t our_size, const void *theirs, usp_error *err) {
    memset(ours, 0, our_size);
    if (!theirs)
        return USP_OK;
    uint32_t their_size = 0;
    memcpy(&their_size, theirs, sizeof their_size);
    if (their_size < sizeof their_size)
        return usp_fail_at(err, USP_E_ARG, "options", USP_NO_OFFSET, "size is not set");
    for (size_t i = our_size; i < their_size; i++)
        if (((const uint8_t *)theirs)[i] != 0)
            return usp_fail_at(err, USP_E_UNSUPPORTED, "options", i, "needs a newer library");
    memcpy(ours, theirs, (size_t)usp_min(their_size, our_size));
    return USP_OK;
}

usp_status usp_options_check_flags(uint32_t flags, uint32_t known, usp_error *err) {
    if (flags & ~known)
        return usp_fail(err, USP_E_UNSUPPORTED, "a flag needs a newer library");
    return USP_OK;
}
