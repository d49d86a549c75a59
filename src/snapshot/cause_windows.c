/* The exceptions of Windows. Specifications: winnt.h, delayimp.h, corerror.h, and the documents of
 * Windows Error Reporting for stowed exceptions. */
#include "base/text.h"
#include "format/minidump/windows_status.h"
#include "machine/memory.h"
#include "runtime/reader.h"
#include "snapshot/crash_site.h"
#include "source/reason.h"

#include <inttypes.h>

enum { MAX_NAME_SIZE = 256 };

static const struct {
    uint32_t result;
    const char *name;
} results[] = {
    {0x8000000b, "E_BOUNDS"},
    {0x8000000e, "E_ILLEGAL_METHOD_CALL"},
    {0x80004001, "E_NOTIMPL"},
    {0x80004002, "E_NOINTERFACE"},
    {0x80004003, "E_POINTER"},
    {0x80004004, "E_ABORT"},
    {0x80004005, "E_FAIL"},
    {0x8000ffff, "E_UNEXPECTED"},
    {0x8001010e, "RPC_E_WRONG_THREAD"},
    {0x80020012, "DISP_E_DIVBYZERO"},
    {0x80040154, "REGDB_E_CLASSNOTREG"},
    {0x80131500, "COR_E_EXCEPTION"},
    {0x80131501, "COR_E_SYSTEM"},
    {0x80131502, "COR_E_ARGUMENTOUTOFRANGE"},
    {0x80131505, "COR_E_TIMEOUT"},
    {0x80131508, "COR_E_INDEXOUTOFRANGE"},
    {0x80131509, "COR_E_INVALIDOPERATION"},
    {0x80131513, "COR_E_MISSINGMETHOD"},
    {0x80131515, "COR_E_NOTSUPPORTED"},
    {0x80131516, "COR_E_OVERFLOW"},
    {0x80131522, "COR_E_TYPELOAD"},
    {0x80131524, "COR_E_DLLNOTFOUND"},
    {0x80131534, "COR_E_TYPEINITIALIZATION"},
    {0x80131537, "COR_E_FORMAT"},
    {0x8013153b, "COR_E_OPERATIONCANCELED"},
    {0x80131577, "COR_E_KEYNOTFOUND"},
    {0x80131604, "COR_E_TARGETINVOCATION"},
    {0x80131620, "COR_E_IO"},
    {0x80131622, "COR_E_OBJECTDISPOSED"},
};

static const char *const fast_failures[] = {
    [0] = "a stack buffer was overrun",
    [1] = "a virtual table was overwritten",
    [2] = "a stack buffer was overrun",
    [3] = "a linked list is corrupt",
    [4] = "the stack pointer is outside the thread's stack",
    [5] = "a function of the C runtime got an invalid argument",
    [7] = "abort or terminate was called",
    [8] = "an index is outside its array",
    [10] = "Control Flow Guard refused an indirect call",
    [14] = "a reference count is invalid",
    [57] = "a return address differs from the one on the shadow stack",
};

/* By the kind of failure. Kinds above 9 have other numbers in other versions of Windows. */
static const char *const heap_failures[] = {
    [3] = "a block's header was overwritten",
    [4] = "the headers of several blocks were overwritten",
    [6] = "a buffer was overrun",
    [7] = "a buffer was underrun",
    [8] = "a block was freed that was not in use",
    [9] = "a function got an invalid pointer",
};

/* 0 if the exception has no such parameter. Some dumps extend the sign of a 32-bit one. */
static uint64_t parameter(const usp_crash_site *site, size_t index) {
    return index < site->exception->parameter_count
               ? site->exception->parameters[index] & usp_arch_word_mask(site->arch)
               : 0;
}

static usp_reader reader_of(const usp_crash_site *site) {
    return (usp_reader){&site->memory, site->arch->word_size, false};
}

static bool say_result(usp_crash_site *site, uint32_t result) {
    static const uint32_t from_api_error = 0x8007;
    const char *name =
        result >> 16 == from_api_error ? usp_windows_error_name(result & UINT16_MAX) : NULL;
    for (size_t i = 0; i < USP_COUNT_OF(results); i++)
        if (results[i].result == result)
            name = results[i].name;
    if (result)
        usp_site_say(site, " with HRESULT 0x%08" PRIx32, result);
    return !name || usp_site_say(site, ", %s", name);
}

static usp_fault fault_of(const usp_crash_site *site) {
    enum { READ, WRITE, EXECUTE = 8 };
    uint64_t operation = parameter(site, 0);
    usp_fault fault = {.address = parameter(site, 1)};
    if (operation == READ || operation == WRITE)
        fault.access = operation == READ ? USP_FAULT_READ : USP_FAULT_WRITE;
    else if (operation == EXECUTE)
        fault.access = USP_FAULT_EXECUTE;
    /* A dump does not list what is mapped, but it has the modules, and some memory. Wine claims to
     * have saved the memory around the pc even where nothing is mapped. */
    fault.is_mapped = usp_snapshot_module_around(site->snapshot, fault.address) ||
                      (fault.access != USP_FAULT_EXECUTE &&
                       usp_snapshot_bytes_at(site->snapshot, fault.address).size);
    return fault;
}

static bool explain_access_violation(usp_crash_site *site) {
    if (site->exception->parameter_count < 2)
        return false;
    usp_fault fault = fault_of(site);
    /* This is how Windows reports a general protection fault, which has no address. */
    bool is_x86 = site->arch->link == USP_NO_REGISTER;
    if (is_x86 && fault.access == USP_FAULT_READ && fault.address == usp_arch_word_mask(site->arch))
        return usp_explain_protection_fault(site) ||
               usp_explain_possible_fault(site, fault.address);
    return usp_explain_fault(site, fault);
}

static bool explain_in_page_error(usp_crash_site *site) {
    if (site->exception->parameter_count < 3)
        return false;
    usp_fault fault = fault_of(site);
    uint32_t status = (uint32_t)parameter(site, 2);
    const char *name = usp_windows_status_name(status);
    const usp_loaded_module *loaded = usp_snapshot_module_around(site->snapshot, fault.address);
    usp_site_say(site, "the page at 0x%" PRIx64 " could not be read from %s: ", fault.address,
                 loaded ? usp_module_name(loaded->module) : "its file");
    return name ? usp_site_say(site, "%s", name) : usp_site_say(site, "0x%08" PRIx32, status);
}

/* Leaves `name` as it is unless all of the string can be read. */
static void read_name(usp_crash_site *site, uint64_t address, char name[MAX_NAME_SIZE]) {
    usp_memory names = usp_site_descriptions(site);
    char text[MAX_NAME_SIZE];
    for (size_t i = 0; i < sizeof text; i++) {
        if (!usp_memory_read(&names, address + i, &text[i], 1))
            return;
        if (text[i] == '\0' && i > 0)
            memcpy(name, text, i + 1);
        if ((uint8_t)text[i] < ' ')
            return;
    }
}

/* The parameter points to a DelayLoadInfo, each of whose fields takes a word. */
static bool explain_delay_load(usp_crash_site *site) {
    enum { LIBRARY_FIELD = 3, IS_BY_NAME_FIELD, FUNCTION_FIELD, ERROR_FIELD = 8, FIELD_COUNT };
    char library[MAX_NAME_SIZE] = "a library";
    char function[MAX_NAME_SIZE] = "a function";
    usp_reader r = reader_of(site);
    uint64_t word = r.word_size;
    uint64_t info = parameter(site, 0);
    if (usp_read_u32(&r, info, 0) != FIELD_COUNT * word)
        info = 0;
    read_name(site, usp_read_word(&r, info, LIBRARY_FIELD * word), library);
    if (usp_read_u32(&r, info, IS_BY_NAME_FIELD * word))
        read_name(site, usp_read_word(&r, info, FUNCTION_FIELD * word), function);
    else if (info && !r.has_failed)
        usp_format(function, sizeof function, "ordinal %" PRIu32,
                   usp_read_u32(&r, info, FUNCTION_FIELD * word));

    if (site->exception->code == USP_STATUS_DELAY_LOAD_FUNCTION)
        return usp_site_say(site, "delay loading failed: %s was not found in %s", function,
                            library);
    uint32_t error = usp_read_u32(&r, info, ERROR_FIELD * word);
    const char *name = error ? usp_windows_error_name(error) : NULL;
    usp_site_say(site, "delay loading failed: %s could not be loaded for %s", library, function);
    return !name || usp_site_say(site, ": %s", name);
}

/* The parameters are an array of pointers to the stowed exceptions, and their count. */
static bool explain_stowed_exception(usp_crash_site *site) {
    enum { SIGNATURE_OFFSET = 4, RESULT_OFFSET = 8, SIGNATURE_START = 0x534530 /* "SE0" */ };
    usp_reader r = reader_of(site);
    uint64_t first = parameter(site, 1) ? usp_read_word(&r, parameter(site, 0), 0) : 0;
    bool is_signed = usp_read_u32(&r, first, SIGNATURE_OFFSET) >> 8 == SIGNATURE_START;
    usp_site_say(site, "unhandled Windows Runtime exception");
    return say_result(site, is_signed ? usp_read_u32(&r, first, RESULT_OFFSET) : 0);
}

/* The parameter points to a HEAP_FAILURE_INFORMATION, which starts with its version and size. */
static bool explain_heap_corruption(usp_crash_site *site) {
    enum { KIND_OFFSET = 8 };
    usp_reader r = reader_of(site);
    uint32_t kind = usp_read_u32(&r, parameter(site, 0), KIND_OFFSET);
    const char *detail = kind < USP_COUNT_OF(heap_failures) ? heap_failures[kind] : NULL;
    return usp_site_say(site, "the heap is corrupt%s%s", detail ? ": " : "", detail ? detail : "");
}

static bool explain_fast_failure(usp_crash_site *site) {
    uint64_t code = parameter(site, 0);
    return site->exception->parameter_count > 0 && code < USP_COUNT_OF(fast_failures) &&
           fast_failures[code] && usp_site_say(site, "%s", fast_failures[code]);
}

bool usp_explain_windows_exception(usp_crash_site *site) {
    switch (site->exception->code) {
    case USP_STATUS_ACCESS_VIOLATION:
        return explain_access_violation(site);
    case USP_STATUS_IN_PAGE_ERROR:
        return explain_in_page_error(site);
    case USP_STATUS_STACK_OVERFLOW:
        return usp_site_say_overflow(site);
    case USP_STATUS_ILLEGAL_INSTRUCTION:
    case USP_STATUS_PRIVILEGED_INSTRUCTION:
        return usp_explain_bad_instruction(site);
    case USP_STATUS_BREAKPOINT:
        return usp_explain_trap(site);
    case USP_STATUS_DIVISION_BY_ZERO:
        return usp_site_say(site, "integer division by zero") && usp_site_say_instruction(site);
    case USP_STATUS_FAST_FAIL:
        return explain_fast_failure(site);
    case USP_STATUS_HEAP_CORRUPTION:
        return explain_heap_corruption(site);
    case USP_STATUS_STOWED_EXCEPTION:
        return explain_stowed_exception(site);
    case USP_STATUS_DELAY_LOAD_MODULE:
    case USP_STATUS_DELAY_LOAD_FUNCTION:
        return explain_delay_load(site);
    case USP_STATUS_DOT_NET:
        return usp_site_say(site, "unhandled .NET exception") &&
               say_result(site, (uint32_t)parameter(site, 0));
    default:
        return false;
    }
}
