#include "output/profile_formats.h"

usp_status usp_write_flame_graph(FILE *out, const usp_profile *profile, usp_error *err) {
    (void)out, (void)profile;
    return usp_fail(err, USP_E_UNSUPPORTED, "this format is not written yet");
}
