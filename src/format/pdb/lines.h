/* The two places where CodeView keeps source positions. A line table has those of a function
 * itself, in which inlined code counts as its call. An inline site has those of one inlined call,
 * as a program of "binary annotations". Each reader yields runs of code, in the file's order. */
#ifndef USP_FORMAT_PDB_LINES_H
#define USP_FORMAT_PDB_LINES_H

#include "base/cursor.h"

typedef struct usp_pdb_line {
    uint32_t start;
    uint32_t end;  /* UINT32_MAX: wherever the next one starts */
    uint32_t file; /* within its unit */
    uint32_t line, column;
    uint32_t piece; /* of the function; offsets count from its start */
} usp_pdb_line;

typedef struct usp_pdb_line_reader {
    usp_cursor blocks, lines, columns;
    uint32_t file;
    bool has_columns;
} usp_pdb_line_reader;

/* Offsets count from the table's own start. */
usp_pdb_line_reader usp_pdb_line_reader_over(usp_bytes table);
bool usp_pdb_next_line(usp_pdb_line_reader *reader, usp_pdb_line *line);

/* Finds the inline sites among a function's records. */
typedef struct usp_pdb_site_reader {
    usp_cursor records;
    uint32_t depth; /* of the latest site: 1 if the function itself makes the call */
} usp_pdb_site_reader;

typedef struct usp_pdb_site {
    uint32_t inlinee; /* an id */
    usp_cursor annotations;
    usp_pdb_line state; /* set its file and line to the inlinee's before reading */
    usp_pdb_line open;  /* has started, but its end is not known yet */
    bool has_open;
} usp_pdb_site;

bool usp_pdb_next_site(usp_pdb_site_reader *reader, usp_pdb_site *site);
bool usp_pdb_next_site_line(usp_pdb_site *site, usp_pdb_line *line);

#endif
