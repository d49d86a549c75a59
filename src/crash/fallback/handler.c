#include "base/error.h"

#include <unspool/self.h>

usp_status usp_crash_handler_install_with(const usp_crash_options *options, usp_error *err) {
    (void)options;
    return usp_fail(err, USP_E_UNSUPPORTED, "the crash handler runs only on Linux and Windows");
}

usp_status usp_crash_handler_prepare_thread(usp_error *err) {
    return usp_crash_handler_install_with(NULL, err);
}
