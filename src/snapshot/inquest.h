/* Checks a crash against its instruction and the memory map: which address was really meant, and
 * whether the crash could have happened as it is reported. An impossible crash points to faulty
 * hardware. The rules are rust-minidump's, whose users have tuned their alarms to them. */
#ifndef USP_SNAPSHOT_INQUEST_H
#define USP_SNAPSHOT_INQUEST_H

#include "disassembly/disassembly.h"
#include "source/snapshot.h"

typedef enum usp_adjustment {
    USP_ADJUSTMENT_NONE,
    USP_ADJUSTMENT_NULL_POINTER,  /* the address is an offset from a null pointer */
    USP_ADJUSTMENT_NON_CANONICAL, /* the true address, which x86_64 does not report */
} usp_adjustment;

typedef enum usp_inconsistency {
    USP_INCONSISTENT_DIVISION,      /* a division by zero, at an instruction that divides nothing */
    USP_INCONSISTENT_PRIVILEGE,     /* a lack of privilege, at an instruction that needs none */
    USP_INCONSISTENT_NON_CANONICAL, /* a non-canonical address, though all are canonical */
    USP_INCONSISTENT_ALLOWED_ACCESS, /* a refused access, which the memory map allows */
    USP_INCONSISTENT_ABSENT_ACCESS,  /* a refused access, which the instruction does not make */
    USP_INCONSISTENCY_COUNT,
} usp_inconsistency;

/* Only Windows reports which kind of access was refused. */
typedef enum usp_refused_access {
    USP_REFUSED_UNKNOWN,
    USP_REFUSED_READ,
    USP_REFUSED_WRITE,
    USP_REFUSED_EXECUTION,
} usp_refused_access;

typedef struct usp_inquest {
    const usp_snapshot *snapshot;   /* borrowed */
    const usp_saved_thread *thread; /* NULL unless the registers of the crash are known */
    usp_refused_access refused;
    bool has_instruction;
    usp_disassembly instruction;
    usp_adjustment adjustment;
    uint64_t adjusted_address;
    bool has_inconsistency[USP_INCONSISTENCY_COUNT];
} usp_inquest;

/* Finds nothing in a snapshot without a crash. */
void usp_inquest_init(usp_inquest *inquest, const usp_snapshot *snapshot);

/* Whether the memory map has the address, and allows there the kind of access that was refused. */
bool usp_inquest_allows(const usp_inquest *inquest, uint64_t address);

/* Whether the address is in a small range that allows nothing, beside one that is in use. */
bool usp_is_likely_guard_page(const usp_process_details *details, uint64_t address);

#endif
