#include "snapshot/cause.h"

#include "base/text.h"
#include "runtime/last_words/dying_process.h"
#include "snapshot/crash_site.h"
#include "symbol/demangle.h"

#include <inttypes.h>

/* A type's name is no symbol, so it is demangled as that of its type information. */
static usp_bytes demangle_type(usp_bytes type, usp_arena *arena) {
    static const char itanium_start[] = "typeinfo name for ";
    static const char *const msvc_starts[] = {"class ", "struct ", "union ", "enum "};
    bool is_msvc = usp_bytes_start_with(type, ".", 1);
    char symbol[USP_CAUSE_SIZE];
    usp_format(symbol, sizeof symbol, is_msvc ? "??_R0%.*s@8" : "_ZTS%.*s",
               (int)type.size - is_msvc, (const char *)type.data + is_msvc);
    const char *name = usp_demangle(symbol, true, arena);
    if (usp_starts_with(name, itanium_start))
        return usp_bytes_of_string(name + strlen(itanium_start));
    const char *end = strstr(name, "`RTTI Type Descriptor'");
    if (name == symbol || !end)
        return type;
    for (size_t i = 0; i < USP_COUNT_OF(msvc_starts); i++)
        if (usp_starts_with(name, msvc_starts[i]))
            name += strlen(msvc_starts[i]);
    while (end > name && end[-1] == ' ')
        end--;
    return (usp_bytes){(const uint8_t *)name, (size_t)(end - name)};
}

static void say_last_words(usp_crash_site *site, const char *words, usp_arena *arena) {
    static const char *const starts[] = {USP_WORDS_UNCAUGHT, USP_WORDS_HANDLING};
    for (size_t i = 0; i < USP_COUNT_OF(starts); i++) {
        if (!usp_starts_with(words, starts[i]))
            continue;
        const char *mangled = words + strlen(starts[i]);
        size_t size = strcspn(mangled, ": ");
        if (size == 0 || size > USP_CAUSE_SIZE || mangled[size] == ' ')
            break;
        usp_bytes type = demangle_type((usp_bytes){(const uint8_t *)mangled, size}, arena);
        usp_site_say(site, "%s%.*s", starts[i], (int)type.size, (const char *)type.data);
        words = mangled + size;
        break;
    }
    usp_site_say(site, "%s", words);
}

/* Joins the lines, and drops a character that the limit on size has cut in two. */
static void make_one_line(char *text) {
    size_t size = 0;
    bool is_full = strlen(text) == USP_CAUSE_SIZE - 1;
    for (const char *at = text; *at; at++) {
        bool is_blank = strchr(" \t\r\n", *at);
        if (!is_blank)
            text[size++] = *at;
        else if (size > 0 && text[size - 1] != ' ')
            text[size++] = ' ';
    }
    while (size > 0 && (text[size - 1] == ' ' || (is_full && (uint8_t)text[size - 1] > INT8_MAX)))
        size--;
    text[size] = '\0';
}

static bool is_from_another_process(const usp_crash_site *site) {
    static const uint8_t third_argument[] = {
        [USP_CPU_X86_64] = USP_X86_64_RDX,
        [USP_CPU_X86] = USP_X86_EDX,
        [USP_CPU_AARCH64] = USP_AARCH64_X0 + 2,
        [USP_CPU_ARM] = USP_ARM_R0 + 2,
    };
    enum { SENT_TO_THREAD = -6 };
    const usp_snapshot *snapshot = site->snapshot;
    if (!snapshot->facts.sender || !snapshot->pid || snapshot->facts.sender == snapshot->pid)
        return false;
    /* In a sandbox the process knows itself by another id than the dump's writer does. So a signal
     * counts as the thread's own if the thread has just called tgkill with that signal. */
    return !site->registers || (int32_t)site->exception->flags != SENT_TO_THREAD ||
           site->registers->values[third_argument[site->arch->cpu]] != site->exception->code;
}

static bool explain_exception(usp_crash_site *site) {
    switch (site->snapshot->system.os) {
    case USP_OS_LINUX:
    case USP_OS_ANDROID:
        return usp_explain_signal(site);
    case USP_OS_MACOS:
        return usp_explain_mach_exception(site);
    case USP_OS_WINDOWS:
        return usp_explain_windows_exception(site);
    default:
        return false;
    }
}

static bool explain_by_last_words(usp_crash_site *site, usp_arena *arena) {
    char words[USP_LAST_WORDS_SIZE];
    if (!usp_site_find_last_words(site, &USP_SAFE_TEXT_IN(words)))
        return false;
    say_last_words(site, words, arena);
    return true;
}

static void explain(usp_crash_site *site, usp_arena *arena) {
    const usp_crash_facts *facts = &site->snapshot->facts;
    if (facts->message && facts->message[0])
        say_last_words(site, facts->message, arena);
    else if (is_from_another_process(site))
        usp_site_say(site, "the signal was sent by another process, %" PRIu64, facts->sender);
    else if (facts->has_exception && site->arch && !explain_by_last_words(site, arena))
        explain_exception(site);
}

bool usp_find_cause(const usp_snapshot *snapshot, const usp_named_stack *stack, usp_arena *arena,
                    usp_cause *cause) {
    *cause = (usp_cause){0};
    if (!snapshot->has_crashed)
        return true;
    usp_crash_site site = {.snapshot = snapshot,
                           .exception = &snapshot->facts.exception,
                           .arch = usp_arch_of(snapshot->system.cpu),
                           .memory = usp_snapshot_memory_with_constants(snapshot)};
    if (stack) {
        site.frames = stack->frames;
        site.frame_count = stack->frame_count;
        site.is_listed = stack->thread->listed_count > 0;
    }
    if (stack && !stack->thread->absence) {
        const usp_registers *registers = &stack->thread->registers;
        site.arch = usp_arch_of(registers->cpu);
        if (usp_registers_has(registers, site.arch->pc) &&
            usp_registers_has(registers, site.arch->sp))
            site.registers = registers;
    }
    explain(&site, arena);
    make_one_line(site.text);
    if (!site.text[0])
        return true;
    cause->text = usp_arena_copy(arena, site.text, strlen(site.text));
    cause->is_stack_overflow = site.is_stack_overflow;
    return cause->text != NULL;
}
