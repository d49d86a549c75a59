/* Each table is a string of patterns, each of which ends in a blank. A pattern may end in a star,
 * which stands for any text. */
#include "snapshot/signature/parts.h"

#include "base/text.h"

enum { WORD_SIZE = 64 };

/* Functions are compared without their leading underscores, whose number each system chooses. */
static const char signal_functions[] =
    "restore_rt restore_sigreturn default_sa_restorer default_rt_sa_restorer sigtramp "
    "kernel_rt_sigreturn kernel_sigreturn KiUserExceptionDispatch* runtime.sigtramp ";

static const char overflow_functions[] =
    "runtime.newstack std::sys::pal::unix::stack_overflow::imp::signal_handler "
    "std::sys::unix::stack_overflow::imp::signal_handler ";

static const char dead_ends[] =
    /* C */
    "abort raise gsignal pthread_kill tgkill assert2 wassert assert_rtn assert_perror_fail "
    "stack_chk_fail stack_chk_fail_local chk_fail fortify_fail libc_message libc_fatal "
    "android_log_assert async_safe_fatal* "
    /* Allocators */
    "malloc calloc realloc reallocarray free cfree memalign posix_memalign aligned_alloc "
    "libc_malloc libc_calloc libc_realloc libc_free malloc_printerr "
    "RtlFreeHeap RtlAllocateHeap RtlReAllocateHeap HeapFree HeapAlloc "
    /* C++ and Objective-C */
    "cxa_throw cxa_rethrow cxa_pure_virtual cxa_call_terminate clang_call_terminate "
    "std::terminate CxxThrowException purecall objc_exception_throw "
    /* Windows */
    "RaiseException RtlRaiseException RaiseFailFastException invoke_watson report_gsfailure "
    /* Rust and Go */
    "rust_begin_unwind rust_panic rustc::rust_begin_unwind core::panicking::panic* "
    "std::panicking::begin_panic* std::panicking::rust_panic* std::process::abort "
    "alloc::alloc::handle_alloc_error runtime.gopanic runtime.sigpanic runtime.throw "
    "runtime.fatal ";

static const char system_functions[] =
    /* The libraries of C++, Rust and Go */
    "std::* stdext::* hashbrown::* panic_abort::* panic_unwind::* compiler_builtins::* "
    "runtime.* runtime/* internal/* "
    /* The C library, where it is linked into the program */
    "memcpy memmove memset memcmp memchr memrchr mempcpy bcmp bzero strlen strnlen strcpy strncpy "
    "stpcpy stpncpy strlcpy strcat strncat strlcat strcmp strncmp strcasecmp strncasecmp strchr "
    "strchrnul strrchr strstr strdup strndup strtol strtoul strtod atoi wcslen wcscpy wcscmp "
    "printf fprintf sprintf snprintf vprintf vfprintf vsprintf vsnprintf printf_core puts fputs "
    "fwrite fread fclose fflush qsort qsort_r msort_with_tmp bsearch exit kill syscall pause "
    "sleep usleep nanosleep clock_nanosleep pthread_* "
    /* Allocators */
    "malloc_consolidate munmap_chunk unlink_chunk sysmalloc tcache_get tcache_put je_* "
    "tc_malloc tc_free tc_new tc_delete* tcmalloc::* mi_malloc mi_free scudo::* "
    /* The start of a process or a thread */
    "start_thread libc_start_main_stage2 clone3 mainCRTStartup wmainCRTStartup WinMainCRTStartup "
    "wWinMainCRTStartup invoke_main BaseThreadInitThunk RtlUserThreadStart "
    /* Crash handlers */
    "google_breakpad::* crashpad::* backtrace ";

/* A program may have functions of these names, but not with an underscore before them. */
static const char underscored_functions[] =
    "start start_c assert int_malloc int_free* int_realloc IO_* dl_* Unwind_* platform_* "
    "GLOBAL__sub_I_* chkstk alloca_probe* free_base free_dbg malloc_base invalid_parameter* ";

/* C++ programs have namespaces called core and alloc too, so Rust's are told by their modules. */
static const char rust_modules[] =
    "alloc any array borrow boxed cell char clone cmp collections convert core_arch ffi fmt future "
    "hash hint intrinsics iter mem num ops option panic panicking pin ptr raw_vec rc result slice "
    "str string sync task time vec ";

static const char main_functions[] = "main wmain WinMain wWinMain main.main ";

/* A helper's name ends in a word of `helper_endings`, or is in `helper_names` once its scope is
 * taken off. */
static const char helper_endings[] =
    "die fatal fatalf fail failed abort panic error errorf unreachable oom alloc malloc calloc "
    "realloc xmalloc xcalloc xrealloc xfree strdup xstrdup memdup memcpy ";
static const char helper_names[] =
    "assert check verify require ensure expect bug terminate operator* ";

static const char helper_functions[] = "g_log* g_assertion_message* g_free absl::log_internal::* "
                                       "google::LogMessage* logging::* qt_assert* qt_message* "
                                       "QMessageLogger::* ";

/* Libraries are compared in lower case, up to the first dot. */
static const char system_libraries[] =
    /* Linux and Android */
    "libc libc-2 libm libm-2 libdl libdl-2 librt librt-2 libpthread libpthread-2 ld ld-2 ld-linux* "
    "ld-musl* linker linker64 [vdso] linux-vdso linux-gate libsigchain liblog "
    /* Languages */
    "libstdc++* libc++* libgcc_s* libunwind libstd-* libobjc libswiftcore libwinpthread* "
    /* Sanitizers, allocators and crash handlers */
    "libasan libubsan libtsan liblsan libhwasan libclang_rt clang_rt libjemalloc libtcmalloc* "
    "libmimalloc* libunspool* libsegfault "
    /* macOS */
    "libsystem* libdyld dyld libdispatch corefoundation foundation "
    /* Windows and Wine */
    "ntdll kernel32 kernelbase ucrtbase* msvcr* msvcp* vcruntime* api-ms-win-* wow64* ";

/* `patterns` is one of the tables. */
static bool matches(const char *name, const char *patterns) {
    for (const char *pattern = patterns; (pattern = strchr(pattern, name[0])) && *pattern;
         pattern++) {
        if (pattern > patterns && pattern[-1] != ' ')
            continue;
        size_t same = 0;
        while (name[same] && name[same] == pattern[same] && pattern[same] != ' ')
            same++;
        if (pattern[same] == '*' || (pattern[same] == ' ' && name[same] == '\0'))
            return true;
    }
    return false;
}

static bool is_upper_case(char c) {
    return c >= 'A' && c <= 'Z';
}

static bool is_lower_case(char c) {
    return c >= 'a' && c <= 'z';
}

/* Copies `text` in lower case, up to its first dot. */
static const char *lower_stem(const char *text, char stem[WORD_SIZE]) {
    size_t length = (size_t)usp_min(strcspn(text, "."), WORD_SIZE - 1);
    for (size_t i = 0; i < length; i++)
        stem[i] = (char)(is_upper_case(text[i]) ? text[i] - 'A' + 'a' : text[i]);
    stem[length] = '\0';
    return stem;
}

/* Words are parted by signs, or start with a capital. */
static const char *last_word(const char *name, char word[WORD_SIZE]) {
    const char *start = name + strlen(name);
    while (start > name && is_lower_case(start[-1]))
        start--;
    bool is_in_capitals = *start == '\0';
    if (start > name && is_upper_case(start[-1]))
        start--;
    while (is_in_capitals && start > name && is_upper_case(start[-1]))
        start--;
    return lower_stem(start, word);
}

/* C and C++ keep names with two leading underscores for their implementations, but Cython and
 * gfortran give such names to a program's own functions. */
static bool is_reserved(const char *name) {
    return usp_starts_with(name, "__") && !usp_starts_with(name, "__pyx_") &&
           !strstr(name, "_MOD_");
}

static bool is_allocation_operator(const char *name) {
    return usp_starts_with(name, "operator new") || usp_starts_with(name, "operator delete");
}

/* A call operator with no scope is a lambda whose function is not known. */
static bool is_nameless(const char *name) {
    return name[0] == '\0' || strcmp(name, "operator()") == 0;
}

static bool is_in_rust_library(const char *name) {
    if (!usp_starts_with(name, "core::") && !usp_starts_with(name, "alloc::"))
        return false;
    const char *module = strchr(name, ':') + strlen("::");
    char word[WORD_SIZE];
    int length = (int)usp_min(strcspn(module, ":"), sizeof word);
    usp_format(word, sizeof word, "%.*s", length, module);
    return module[length] == ':' && matches(word, rust_modules);
}

static bool is_helper(const char *name) {
    const char *scope_end = strrchr(name, ':');
    char word[WORD_SIZE];
    return matches(last_word(name, word), helper_endings) ||
           matches(scope_end ? scope_end + 1 : name, helper_names) ||
           matches(name, helper_functions);
}

usp_part usp_part_of_function(const char *name, bool is_system_code) {
    const char *stem = name + strspn(name, "_");
    stem += usp_starts_with(stem, "GI_") ? strlen("GI_") : 0;
    stem += strspn(stem, "_");
    if (matches(stem, signal_functions))
        return USP_PART_SIGNAL;
    if (matches(stem, overflow_functions))
        return USP_PART_OVERFLOW;
    if (matches(stem, dead_ends) || is_allocation_operator(name))
        return USP_PART_DEAD_END;
    if (is_system_code || is_reserved(name) || is_nameless(name) ||
        matches(stem, system_functions) || (stem > name && matches(stem, underscored_functions)) ||
        is_in_rust_library(name))
        return USP_PART_SYSTEM;
    if (matches(stem, main_functions))
        return USP_PART_MAIN;
    return is_helper(name) ? USP_PART_HELPER : USP_PART_OWN;
}

bool usp_is_named_like_handler(const char *name) {
    char word[WORD_SIZE];
    return matches(last_word(name, word), "handler sighandler signal sig* segv crash fault ");
}

bool usp_is_system_library(const char *name) {
    char stem[WORD_SIZE];
    return matches(lower_stem(name, stem), system_libraries);
}

bool usp_is_system_source(const char *path) {
    return strstr(path, "/include/c++/") || usp_starts_with(path, "/rustc/");
}
