/* The plain form of installing the crash handler, which is the same on every host. */
#include <unspool/self.h>

usp_status usp_crash_handler_install(usp_error *err) {
    return usp_crash_handler_install_with(NULL, err);
}
