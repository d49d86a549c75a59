#include "profile/stable_names.h"

#include "base/text.h"

static const char digits[] = "0123456789";
static const char hex_digits[] = "0123456789abcdef";

enum { SHORTEST_HASH = 8 };

/* A part of a name that is not stable: fixed text, a run of certain characters, and fixed text. */
typedef struct unstable_part {
    const char *opening;
    const char *run;
    size_t shortest_run;
    const char *closing;
    size_t kept;  /* how much of the opening stays */
    bool is_last; /* only another suffix may follow it */
    bool keeps_closing;
} unstable_part;

static const char suffix_letters[] = "abcdefghijklmnopqrstuvwxyz0123456789._";
static const char thread_id_letters[] = "0123456789ABCDEFx";
static const char version_letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

static const unstable_part function_parts[] = {
    /* The copies and pieces that GCC and LLVM make of a function, also as demanglers print them. */
    {".isra.", digits, 1, "", .is_last = true},
    {".constprop.", digits, 1, "", .is_last = true},
    {".part.", digits, 1, "", .is_last = true},
    {".lto_priv.", digits, 1, "", .is_last = true},
    {".llvm.", digits, 1, "", .is_last = true},
    {".__uniq.", digits, 1, "", .is_last = true},
    {".specialized.", digits, 1, "", .is_last = true},
    {".cold.", digits, 1, "", .is_last = true},
    {".cold", "", 0, "", .is_last = true},
    {".localalias", "", 0, "", .is_last = true},
    {" [clone .", suffix_letters, 1, "]", .is_last = false},
    {"@@", version_letters, 1, "", .is_last = true},
    {"@", version_letters, 4, "", .is_last = true},
    /* Rust's hashes, of a function and of a crate. */
    {"::h", hex_digits, 16, "", .is_last = true},
    {"[", hex_digits, SHORTEST_HASH + 4, "]", .is_last = false},
    /* The JVM's generated classes. */
    {"$$Lambda$", digits, 1, "", .kept = sizeof "$$Lambda" - 1},
    {"$Proxy", digits, 1, "", .kept = sizeof "$Proxy" - 1},
    {"/0x", hex_digits, SHORTEST_HASH, "", .is_last = false},
    {".0x", hex_digits, SHORTEST_HASH, "", .is_last = false},
    {"+0x", hex_digits, SHORTEST_HASH, "", .is_last = false},
    {"/", digits, 5, "", .is_last = false},
    /* How a JIT had compiled the function, in V8's perf maps and in folded stacks. */
    {"JS:", "*~^+", 1, "", .kept = sizeof "JS:" - 1},
    {"LazyCompile:", "*~^+", 1, "", .kept = sizeof "LazyCompile:" - 1},
    {"_[", "ij01", 1, "]", .is_last = true},
    /* py-spy's lines, addresses and ids, as in "run (job.py:9)", "0x7f287d51a915 (libc.so.6)",
     * "process 25579:..." and "thread (25634): worker". */
    {":", digits, 1, ")", .is_last = true, .keeps_closing = true},
    {"0x", hex_digits, SHORTEST_HASH, " (", .kept = sizeof "0x" - 1, .keeps_closing = true},
    {"process ", digits, 1, ":", .kept = sizeof "process" - 1, .keeps_closing = true},
    {"thread (", thread_id_letters, 1, ")", .kept = sizeof "thread" - 1},
};

/* The length of the part at the start of `text`; 0 if it is not there. */
static size_t length_of_part(const unstable_part *part, const char *text) {
    if (text[0] != part->opening[0] || !usp_starts_with(text, part->opening))
        return 0;
    size_t length = strlen(part->opening);
    size_t run = strspn(text + length, part->run);
    if (run < part->shortest_run || !usp_starts_with(text + length + run, part->closing))
        return 0;
    size_t end = length + run + strlen(part->closing);
    if (part->is_last && !strchr(".@ )", text[end]))
        return 0;
    return part->keeps_closing ? length + run : end;
}

static void take_out_parts(char *name) {
    char *end = name;
    for (const char *rest = name; rest[0];) {
        size_t length = 0;
        size_t kept = 1;
        for (size_t i = 0; i < USP_COUNT_OF(function_parts) && length == 0; i++) {
            /* The first character stays, so that no name becomes empty. */
            if (rest > name || function_parts[i].kept)
                length = length_of_part(&function_parts[i], rest);
            kept = length ? function_parts[i].kept : 1;
        }
        memmove(end, rest, kept);
        end += kept;
        rest += length ? length : 1;
    }
    *end = '\0';
}

void usp_stabilise_function_name(char *name) {
    take_out_parts(name);
    /* LLVM's demangler puts a suffix in parentheses, which are now empty. */
    if (usp_ends_with(name, " ()") && strlen(name) > strlen(" ()"))
        name[strlen(name) - strlen(" ()")] = '\0';
}

void usp_stabilise_module_name(char *name) {
    char *end = name;
    for (const char *rest = name; rest[0];) {
        size_t separator = strchr(".-_", rest[0]) ? 1 : 0;
        size_t hash = separator ? strspn(rest + 1, hex_digits) : 0;
        size_t number = hash >= SHORTEST_HASH ? hash : strspn(rest + separator, digits);
        if (number)
            rest += separator + number;
        else
            *end++ = *rest++;
    }
    *end = '\0';
}

size_t usp_length_without_parameters(const char *name) {
    size_t length = strlen(name);
    const char *closing = strrchr(name, ')');
    size_t depth = 0;
    for (size_t at = closing ? (size_t)(closing - name) : 0; at > 0; at--) {
        depth += name[at] == ')';
        depth -= name[at] == '(';
        if (depth == 0)
            return name[at - 1] == ' ' || strstr(closing, ".") || strstr(closing, "::") ? length
                                                                                        : at;
    }
    return length;
}

size_t usp_length_of_unnamed_module(const char *name) {
    const char *plus = strrchr(name, '+');
    const char *address = plus ? plus + 1 : name;
    if (!usp_starts_with(address, "0x") || !address[2] ||
        address[2 + strspn(address + 2, hex_digits)])
        return SIZE_MAX;
    return plus ? (size_t)(plus - name) : 0;
}
