#include "snapshot/signature/plain_name.h"

#include "base/text.h"

typedef struct speller {
    const char *at; /* the rest of the name */
    char *plain;
    size_t length;
} speller;

static const char digits[] = "0123456789";

static bool is_word_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '$';
}

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (text[0] == prefixes[i][0] && usp_starts_with(text, prefixes[i]))
            return true;
    return false;
}

static bool starts_with_word(const char *text, const char *word) {
    return usp_starts_with(text, word) && !is_word_character(text[strlen(word)]);
}

static void take(speller *s, size_t count) {
    size_t kept = (size_t)usp_min(count, USP_PLAIN_NAME_SIZE - 1 - s->length);
    memcpy(s->plain + s->length, s->at, kept);
    s->length += kept;
    s->at += count;
}

static bool has_written(const speller *s, const char *ending) {
    size_t size = strlen(ending);
    return s->length >= size && memcmp(s->plain + s->length - size, ending, size) == 0;
}

static bool is_at_start_of_part(const speller *s) {
    return s->length == 0 || has_written(s, "::");
}

/* What follows the bracket that closes the one at `text`. */
static const char *after_brackets(const char *text) {
    size_t depth = 0;
    for (const char *at = text; (at = strpbrk(at, "<([{>)]}")); at++) {
        bool is_arrow = at > text && at[0] == '>' && at[-1] == '-';
        if (strchr("<([{", *at))
            depth++;
        else if (!is_arrow && --depth == 0)
            return at + 1;
    }
    return text + strlen(text);
}

static const char *after_separator(const char *text) {
    return usp_starts_with(text, "::") ? text + 2 : text;
}

/* Passes over a scope that only some compilers or formats spell out. */
static bool skip_nameless_scope(speller *s) {
    static const char *const scopes[] = {
        "(anonymous namespace)",
        "`anonymous namespace'",
        "`anonymous-namespace'",
        "{anonymous}",
        "?A0x",
        "{impl#",
        "impl$",
        "<impl ",
        "<unnamed>",
    };
    /* MSVC numbers the blocks of a function, as `2' or as __l2. */
    size_t mark = s->at[0] == '`' ? 1 : usp_starts_with(s->at, "__l") ? strlen("__l") : 0;
    size_t digit_count = mark ? strspn(s->at + mark, digits) : 0;
    bool is_block = digit_count > 0 && strspn(s->at + mark + digit_count, "':") > 0;
    if (!is_block && !starts_with_any(s->at, scopes, USP_COUNT_OF(scopes)))
        return false;
    const char *end = strstr(s->at[0] == '<' ? after_brackets(s->at) : s->at, "::");
    s->at = end ? end + 2 : s->at + strlen(s->at);
    return true;
}

static bool is_at_lambda(const speller *s) {
    static const char *const spellings[] = {
        "{lambda",    "'lambda",  "<lambda",  "(lambda",           "$_",
        "{{closure}", "{closure", "closure$", "(anonymous class)", "{async_",
        "async_fn$",  "{shim:",   "{{vtable", "async_block$",
    };
    return starts_with_any(s->at, spellings, USP_COUNT_OF(spellings));
}

/* Rust's legacy names end in a hash: "h" and 16 hexadecimal digits. */
static bool is_at_hash(const speller *s) {
    enum { HASH_DIGITS = 16 };
    return s->length > 0 && s->at[0] == 'h' &&
           strspn(s->at + 1, "0123456789abcdef") == HASH_DIGITS &&
           !is_word_character(s->at[1 + HASH_DIGITS]);
}

/* An operator's signs would otherwise be taken for brackets, and its blank for a return type's. */
static void take_operator(speller *s) {
    static const char *const signs[] = {"()", "[]", "<=>", "<<=", ">>=", "->*",
                                        "<<", ">>", "<=",  ">=",  "->"};
    take(s, strlen("operator"));
    const char *sign = s->at + strspn(s->at, " ");
    if (is_word_character(sign[0])) {
        take(s, strcspn(s->at, "(<["));
        return;
    }
    s->at = sign;
    for (size_t i = 0; i < USP_COUNT_OF(signs); i++) {
        if (usp_starts_with(sign, signs[i])) {
            take(s, strlen(signs[i]));
            return;
        }
    }
    take(s, sign[0] == '<' || sign[0] == '>' ? 1 : strspn(sign, "+-*/%^&|~!=,"));
}

/* The name ends with its parameters, unless they are those of an enclosing function. */
static bool skip_parameters(speller *s) {
    static const char *const qualifiers[] = {" const", " volatile", " __ptr64", " &", "&", "'"};
    bool is_return_type = has_written(s, "decltype");
    s->at = after_brackets(s->at);
    while (!is_return_type && starts_with_any(s->at, qualifiers, USP_COUNT_OF(qualifiers)))
        s->at += 1 + strcspn(s->at + 1, " :&'");
    return is_return_type || usp_starts_with(s->at, "::");
}

static void take_path(speller *s, const char *end) {
    while (s->at < end && !strchr(" <>", s->at[0])) {
        if (s->at[0] == '[' || s->at[0] == '(')
            s->at = after_brackets(s->at);
        else
            take(s, 1);
    }
}

/* Rust spells a method <Type as Trait>::method or <Type>::method. This leaves Type::method. A type
 * with no path is primitive or a parameter, so the method is the trait's, or else the language's.
 */
static void enter_type(speller *s) {
    static const char *const marks[] = {"<", "&", "*", "mut ", "const ", "dyn "};
    const char *end = after_brackets(s->at);
    while (starts_with_any(s->at, marks, USP_COUNT_OF(marks)))
        s->at += is_word_character(s->at[0]) ? strcspn(s->at, " ") + 1 : 1;
    take_path(s, end);
    if (!memchr(s->plain, ':', s->length)) {
        s->length = 0;
        if (usp_starts_with(s->at, " as ")) {
            s->at += strlen(" as ");
            take_path(s, end);
        }
    }
    s->at = s->length ? end : end + strlen(end);
}

/* Go spells a method package.(*Type).method. */
static void take_receiver(speller *s) {
    const char *end = after_brackets(s->at);
    s->at += strspn(s->at, "(*");
    while (s->at < end && s->at[0] != '[' && s->at[0] != ')')
        take(s, 1);
    s->at = end;
}

/* MSVC quotes an enclosing function, and what the compiler has made, as in `vector deleting
 * destructor'. The first is read as if it had no quotes. */
static void read_quotation(speller *s) {
    s->at++;
    if (has_written(s, "::"))
        take(s, strcspn(s->at, "'"));
}

/* A blank, or a pointer's sign, shows that a return type or a calling convention came before. */
static bool read_blank(speller *s) {
    static const char *const endings[] = {"[clone", "(.", "+ ", "(in "};
    s->at += strspn(s->at, " *&");
    if (s->at[0] == '\0' || starts_with_any(s->at, endings, USP_COUNT_OF(endings)))
        return false;
    if (s->at[0] == '<' || (s->at[0] == '(' && has_written(s, "decltype")))
        return true;
    s->length = 0;
    return true;
}

/* Reads what can only stand where a part of the name starts. False if nothing of that is there. */
static bool read_start_of_part(speller *s) {
    if (skip_nameless_scope(s))
        return true;
    if (is_at_lambda(s) || is_at_hash(s))
        s->at += strlen(s->at);
    else if (starts_with_word(s->at, "operator") && s->at[strlen("operator")] != ':')
        take_operator(s);
    else if (s->at[0] == '<' && s->length == 0)
        enter_type(s);
    else if (s->at[0] == '<')
        s->at = after_separator(after_brackets(s->at));
    else if (s->at[0] == '`')
        read_quotation(s);
    else
        return false;
    return true;
}

/* False at the end of the name. */
static bool read_next(speller *s) {
    if (is_at_start_of_part(s) && read_start_of_part(s))
        return true;
    switch (s->at[0]) {
    case '\0':
        return false;
    case '@': /* a symbol's version, or the size of the arguments */
        return s->length == 0 && *++s->at;
    case '<':
    case '[':
        s->at = after_brackets(s->at);
        return true;
    case '\'':
        s->at++;
        return true;
    case '(':
        if (!has_written(s, "."))
            return skip_parameters(s);
        take_receiver(s);
        return true;
    case ' ':
    case '*':
    case '&':
        return read_blank(s);
    default:
        take(s, 1);
        return true;
    }
}

/* Whether `text` is what a compiler adds to a copy or a part of a function, after a dot. */
static bool is_suffix(const char *text) {
    static const char *const words[] = {"cold", "localalias", "abi0", "abiinternal", "llvm"};
    static const char *const numbered[] = {"part.",   "isra.",  "constprop.",   "lto_priv.",
                                           "clone.",  "func",   "specialized.", "__uniq.",
                                           "__part.", "gowrap", "deferwrap",    ""};
    for (size_t i = 0; i < USP_COUNT_OF(words); i++)
        if (starts_with_word(text, words[i]))
            return true;
    for (size_t i = 0; i < USP_COUNT_OF(numbered); i++)
        if (usp_starts_with(text, numbered[i]) && strspn(text + strlen(numbered[i]), digits) > 0)
            return true;
    return false;
}

static void remove_suffixes(char *plain) {
    /* The dots in the path of a Go package start no suffix. */
    char *last_part = strrchr(plain, '/');
    for (char *dot = last_part ? last_part : plain; (dot = strchr(dot, '.')); dot++) {
        if (dot > plain && is_suffix(dot + 1)) {
            *dot = '\0';
            return;
        }
    }
}

/* Takes the enclosing function's name out of a block's name, which Clang spells as
 * __f_block_invoke, or for a method as __7-[A b]_block_invoke. */
static const char *without_block(const char *name, char copy[USP_PLAIN_NAME_SIZE]) {
    const char *end = name[0] == '_' ? strstr(name, "_block_invoke") : NULL;
    if (!end)
        return name;
    const char *start = name + usp_min(strspn(name, "_"), (size_t)(end - name));
    start += strspn(start, digits);
    usp_format(copy, USP_PLAIN_NAME_SIZE, "%.*s", (int)usp_min((size_t)(end - start), INT32_MAX),
               start);
    return copy;
}

static bool is_objective_c(const char *name) {
    return (name[0] == '-' || name[0] == '+') && name[1] == '[';
}

/* x86 Windows spells a stdcall function _f@8. */
static bool is_stdcall(const char *name) {
    const char *at = name[0] == '_' ? strchr(name, '@') : NULL;
    return at && at[1] && at[1 + strspn(at + 1, digits)] == '\0';
}

const char *usp_plain_name(const char *name, char plain[USP_PLAIN_NAME_SIZE]) {
    char copy[USP_PLAIN_NAME_SIZE];
    speller s = {.at = without_block(name, copy), .plain = plain};
    s.at += is_stdcall(s.at);
    if (is_objective_c(s.at)) {
        take(&s, (size_t)(after_brackets(s.at + 1) - s.at));
    } else {
        while (read_next(&s))
            continue;
    }
    s.length -= has_written(&s, "::") ? 2 : 0;
    plain[s.length] = '\0';
    remove_suffixes(plain);
    return plain;
}
