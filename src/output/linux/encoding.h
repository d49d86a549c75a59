/* Writes a profile into memory, for sending or serving. It needs no temporary file. */
#ifndef USP_OUTPUT_LINUX_ENCODING_H
#define USP_OUTPUT_LINUX_ENCODING_H

#include "base/buffer.h"
#include "output/profile_formats.h"

/* Each replaces the contents of `encoded`, which belongs to the default allocator. */

usp_status usp_encode_profile(const usp_profile_format *format, const usp_presentation *shown,
                              usp_buffer *encoded, usp_error *err);
/* Gives the bytes of a .pb.gz file. */
usp_status usp_encode_pprof(const usp_profile *profile, usp_buffer *encoded, usp_error *err);

/* Replaces the buffer's contents with their gzip. */
usp_status usp_compress_buffer(usp_buffer *buffer, usp_error *err);

#endif
