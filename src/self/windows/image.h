/* What only a PE image says of itself. Each result is borrowed, and empty if the image has none. */
#ifndef USP_SELF_WINDOWS_IMAGE_H
#define USP_SELF_WINDOWS_IMAGE_H

#include "self/host.h"

#include <windows.h>

const IMAGE_FILE_HEADER *usp_image_file_header(const usp_image *image);
/* The CodeView record: a signature, then the PDB's GUID, age and path. */
usp_bytes usp_image_pdb_record(const usp_image *image);
/* The VS_FIXEDFILEINFO of its version resource. */
usp_bytes usp_image_version_info(const usp_image *image);

#endif
