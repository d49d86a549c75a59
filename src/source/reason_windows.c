/* Crash reasons of Windows. Specifications: ntstatus.h and winnt.h. Of the thousands of status
 * codes, only those that end processes or fail paging are named. */
#include "source/reason.h"

#include "base/text.h"
#include "format/minidump/windows_status.h"

#include <inttypes.h>

static const struct {
    uint32_t code;
    const char *name;
} statuses[] = {
    {0x0517a7ed, "Simulated Exception"},
    {0x40000015, "STATUS_FATAL_APP_EXIT"},
    {0x4000001f, "STATUS_WX86_BREAKPOINT"},
    {0x80000001, "EXCEPTION_GUARD_PAGE"},
    {0x80000002, "EXCEPTION_DATATYPE_MISALIGNMENT"},
    {0x80000003, "EXCEPTION_BREAKPOINT"},
    {0x80000004, "EXCEPTION_SINGLE_STEP"},
    {0x80000029, "STATUS_UNWIND_CONSOLIDATE"},
    {0xc0000005, "EXCEPTION_ACCESS_VIOLATION"},
    {0xc0000006, "EXCEPTION_IN_PAGE_ERROR"},
    {0xc0000008, "EXCEPTION_INVALID_HANDLE"},
    {0xc000000d, "STATUS_INVALID_PARAMETER"},
    {0xc000000e, "STATUS_NO_SUCH_DEVICE"},
    {0xc0000011, "STATUS_END_OF_FILE"},
    {0xc0000017, "STATUS_NO_MEMORY"},
    {0xc000001d, "EXCEPTION_ILLEGAL_INSTRUCTION"},
    {0xc0000022, "STATUS_ACCESS_DENIED"},
    {0xc0000025, "EXCEPTION_NONCONTINUABLE_EXCEPTION"},
    {0xc0000026, "EXCEPTION_INVALID_DISPOSITION"},
    {0xc0000028, "STATUS_BAD_STACK"},
    {0xc0000029, "STATUS_INVALID_UNWIND_TARGET"},
    {0xc0000032, "STATUS_DISK_CORRUPT_ERROR"},
    {0xc000003f, "STATUS_CRC_ERROR"},
    {0xc000007f, "STATUS_DISK_FULL"},
    {0xc000008c, "EXCEPTION_BOUNDS_EXCEEDED"},
    {0xc000008d, "EXCEPTION_FLT_DENORMAL_OPERAND"},
    {0xc000008e, "EXCEPTION_FLT_DIVIDE_BY_ZERO"},
    {0xc000008f, "EXCEPTION_FLT_INEXACT_RESULT"},
    {0xc0000090, "EXCEPTION_FLT_INVALID_OPERATION"},
    {0xc0000091, "EXCEPTION_FLT_OVERFLOW"},
    {0xc0000092, "EXCEPTION_FLT_STACK_CHECK"},
    {0xc0000093, "EXCEPTION_FLT_UNDERFLOW"},
    {0xc0000094, "EXCEPTION_INT_DIVIDE_BY_ZERO"},
    {0xc0000095, "EXCEPTION_INT_OVERFLOW"},
    {0xc0000096, "EXCEPTION_PRIV_INSTRUCTION"},
    {0xc0000098, "STATUS_FILE_INVALID"},
    {0xc000009a, "STATUS_INSUFFICIENT_RESOURCES"},
    {0xc000009c, "STATUS_DEVICE_DATA_ERROR"},
    {0xc000009d, "STATUS_DEVICE_NOT_CONNECTED"},
    {0xc00000b5, "STATUS_IO_TIMEOUT"},
    {0xc00000c4, "STATUS_UNEXPECTED_NETWORK_ERROR"},
    {0xc00000c9, "STATUS_NETWORK_NAME_DELETED"},
    {0xc00000e9, "STATUS_UNEXPECTED_IO_ERROR"},
    {0xc00000fd, "EXCEPTION_STACK_OVERFLOW"},
    {0xc00000ff, "STATUS_BAD_FUNCTION_TABLE"},
    {0xc0000102, "STATUS_FILE_CORRUPT_ERROR"},
    {0xc000012d, "STATUS_COMMITMENT_LIMIT"},
    {0xc0000135, "STATUS_DLL_NOT_FOUND"},
    {0xc0000139, "STATUS_ENTRYPOINT_NOT_FOUND"},
    {0xc0000142, "STATUS_DLL_INIT_FAILED"},
    {0xc0000185, "STATUS_IO_DEVICE_ERROR"},
    {0xc0000194, "EXCEPTION_POSSIBLE_DEADLOCK"},
    {0xc000020c, "STATUS_CONNECTION_DISCONNECTED"},
    {0xc0000235, "STATUS_HANDLE_NOT_CLOSABLE"},
    {0xc0000264, "STATUS_RESOURCE_NOT_OWNED"},
    {0xc000026e, "STATUS_VOLUME_DISMOUNTED"},
    {0xc000027b, "STATUS_STOWED_EXCEPTION"},
    {0xc00002b4, "STATUS_FLOAT_MULTIPLE_FAULTS"},
    {0xc00002b5, "STATUS_FLOAT_MULTIPLE_TRAPS"},
    {0xc0000374, "STATUS_HEAP_CORRUPTION"},
    {0xc0000409, "STATUS_STACK_BUFFER_OVERRUN"},
    {0xc0000417, "STATUS_INVALID_CRUNTIME_PARAMETER"},
    {0xc000041d, "STATUS_FATAL_USER_CALLBACK_EXCEPTION"},
    {0xc0000420, "STATUS_ASSERTION_FAILURE"},
    {0xc0000602, "STATUS_FAIL_FAST_EXCEPTION"},
    {0xe0000008, "Out of Memory"},
    {0xe06d7363, "Unhandled C++ Exception"},
};

static const char *const fast_failures[] = {
    "LEGACY_GS_VIOLATION",
    "VTGUARD_CHECK_FAILURE",
    "STACK_COOKIE_CHECK_FAILURE",
    "CORRUPT_LIST_ENTRY",
    "INCORRECT_STACK",
    "INVALID_ARG",
    "GS_COOKIE_INIT",
    "FATAL_APP_EXIT",
    "RANGE_CHECK_FAILURE",
    "UNSAFE_REGISTRY_ACCESS",
    "GUARD_ICALL_CHECK_FAILURE",
    "GUARD_WRITE_CHECK_FAILURE",
    "INVALID_FIBER_SWITCH",
    "INVALID_SET_OF_CONTEXT",
    "INVALID_REFERENCE_COUNT",
    [18] = "INVALID_JUMP_BUFFER",
    "MRDATA_MODIFIED",
    "CERTIFICATION_FAILURE",
    "INVALID_EXCEPTION_CHAIN",
    "CRYPTO_LIBRARY",
    "INVALID_CALL_IN_DLL_CALLOUT",
    "INVALID_IMAGE_BASE",
    "DLOAD_PROTECTION_FAILURE",
    "UNSAFE_EXTENSION_CALL",
    "DEPRECATED_SERVICE_INVOKED",
    "INVALID_BUFFER_ACCESS",
    "INVALID_BALANCED_TREE",
    "INVALID_NEXT_THREAD",
    "GUARD_ICALL_CHECK_SUPPRESSED",
    "APCS_DISABLED",
    "INVALID_IDLE_STATE",
    "MRDATA_PROTECTION_FAILURE",
    "UNEXPECTED_HEAP_EXCEPTION",
    "INVALID_LOCK_STATE",
    "GUARD_JUMPTABLE",
    "INVALID_LONGJUMP_TARGET",
    "INVALID_DISPATCH_CONTEXT",
    "INVALID_THREAD",
    "INVALID_SYSCALL_NUMBER",
    "INVALID_FILE_OPERATION",
    "LPAC_ACCESS_DENIED",
    "GUARD_SS_FAILURE",
    "LOADER_CONTINUITY_FAILURE",
    "GUARD_EXPORT_SUPPRESSION_FAILURE",
    "INVALID_CONTROL_STACK",
    "SET_CONTEXT_DENIED",
    "INVALID_IAT",
    "HEAP_METADATA_CORRUPTION",
    "PAYLOAD_RESTRICTION_VIOLATION",
    "LOW_LABEL_ACCESS_DENIED",
    "ENCLAVE_CALL_FAILURE",
    "UNHANDLED_LSS_EXCEPTON",
    "ADMINLESS_ACCESS_DENIED",
    "UNEXPECTED_CALL",
    "CONTROL_INVALID_RETURN_ADDRESS",
    "UNEXPECTED_HOST_BEHAVIOR",
    "FLAGS_CORRUPTION",
    "VEH_CORRUPTION",
    "ETW_CORRUPTION",
    "RIO_ABORT",
    "INVALID_PFN",
    "GUARD_ICALL_CHECK_FAILURE_XFG",
    "CAST_GUARD",
    "HOST_VISIBILITY_CHANGE",
    "KERNEL_CET_SHADOW_STACK_ASSIST",
    "PATCH_CALLBACK_FAILED",
    "NTDLL_PATCH_FAILED",
    "INVALID_FLS_DATA",
};

static const char *const accesses[] = {[0] = "READ", [1] = "WRITE", [8] = "EXEC"};

const char *usp_windows_status_name(uint32_t code) {
    for (size_t i = 0; i < USP_COUNT_OF(statuses); i++)
        if (statuses[i].code == code)
            return statuses[i].name;
    return NULL;
}

uint32_t usp_windows_status_code(usp_bytes name) {
    for (size_t i = 0; i < USP_COUNT_OF(statuses); i++)
        if (usp_text_is(name, statuses[i].name))
            return statuses[i].code;
    return 0;
}

static const char *describe_status(usp_snapshot *snapshot, const char *prefix, uint32_t code) {
    const char *name = usp_windows_status_name(code);
    return name ? name : usp_snapshot_format(snapshot, "%s0x%08" PRIx32, prefix, code);
}

static const char *describe_fast_failure(usp_snapshot *snapshot, uint32_t code) {
    static const char kind[] = "EXCEPTION_STACK_BUFFER_OVERRUN";
    if (code < USP_COUNT_OF(fast_failures) && fast_failures[code])
        return usp_snapshot_format(snapshot, "%s / FAST_FAIL_%s", kind, fast_failures[code]);
    return usp_snapshot_format(snapshot, "%s / 0x%08" PRIx32, kind, code);
}

const char *usp_windows_reason(usp_snapshot *snapshot, const usp_minidump_exception *exception) {
    uint32_t count = exception->parameter_count;
    uint32_t first = (uint32_t)exception->parameters[0];
    const char *access = count > 0 && first < USP_COUNT_OF(accesses) ? accesses[first] : NULL;
    const char *name = describe_status(snapshot, "unknown ", exception->code);
    if (exception->code == USP_STATUS_ACCESS_VIOLATION && access)
        return usp_snapshot_format(snapshot, "%s_%s", name, access);
    if (exception->code == USP_STATUS_IN_PAGE_ERROR && access && count > 2) {
        const char *cause = describe_status(snapshot, "", (uint32_t)exception->parameters[2]);
        return usp_snapshot_format(snapshot, "%s_%s / %s", name, access, cause);
    }
    if (exception->code == USP_STATUS_FAST_FAIL && count > 0)
        return describe_fast_failure(snapshot, first);
    return name;
}

uint64_t usp_windows_crash_address(const usp_minidump_exception *exception) {
    bool is_access = exception->code == USP_STATUS_ACCESS_VIOLATION ||
                     exception->code == USP_STATUS_IN_PAGE_ERROR;
    return is_access && exception->parameter_count > 1 ? exception->parameters[1]
                                                       : exception->address;
}
