/* A profile of CPU time as an OTLP request, before compression. Each set of labels becomes a
 * resource, and processes and threads become the attributes of samples. */
#ifndef USP_OUTPUT_OTLP_H
#define USP_OUTPUT_OTLP_H

#include "base/buffer.h"
#include "profile/profile.h"
#include "source/sample.h"

/* The profile's first column counts its samples. Every resource gets those of the `defaults` whose
 * keys its own labels lack. Replaces the contents of `request`, which has the profile's allocator,
 * and leaves it empty if there are no samples. */
usp_status usp_encode_otlp(const usp_profile *profile, const usp_label *defaults,
                           size_t default_count, usp_buffer *request, usp_error *err);

#endif
