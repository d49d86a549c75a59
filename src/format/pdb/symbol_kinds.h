/* The CodeView symbol records that we read. Each starts with a 16-bit length, which does not count
 * itself, and a 16-bit kind. */
#ifndef USP_FORMAT_PDB_SYMBOL_KINDS_H
#define USP_FORMAT_PDB_SYMBOL_KINDS_H

enum {
    USP_S_END = 0x0006,
    USP_S_THUNK32 = 0x1102,
    USP_S_LPROC32 = 0x110f,
    USP_S_GPROC32 = 0x1110,
    USP_S_COMPILE2 = 0x1116,
    USP_S_SEPCODE = 0x1132,
    USP_S_COMPILE3 = 0x113c,
    USP_S_LPROC32_ID = 0x1146,
    USP_S_GPROC32_ID = 0x1147,
    USP_S_INLINESITE = 0x114d,
    USP_S_INLINESITE_END = 0x114e,
    USP_S_PROC_ID_END = 0x114f,
    USP_S_LPROC32_DPC = 0x1155,
    USP_S_LPROC32_DPC_ID = 0x1156,
    USP_S_INLINESITE2 = 0x115d,
};

#endif
