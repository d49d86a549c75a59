/* The profile that a page holds, as the JSON that docs/reference/page-data.md describes. */
#ifndef USP_OUTPUT_PAGE_DATA_H
#define USP_OUTPUT_PAGE_DATA_H

#include "output/block_writer.h"
#include "output/presentation.h"

/* False when memory runs out. A write that fails is left for the stream's owner to find. */
bool usp_write_page_data(usp_block_writer *blocks, const usp_presentation *shown);

#endif
