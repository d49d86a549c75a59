#include "symbol/dwarf/scopes.h"

#include "base/text.h"
#include "base/trim.h"
#include "format/dwarf/entries.h"
#include "symbol/demangle.h"

enum {
    MAX_DEPTH = 32,            /* of the scopes around an entry, and of the parts of a name */
    MAX_NAME_SIZE = 64 << 10,  /* a name that would grow beyond this is left as it is */
    MAX_DESCRIPTION_SIZE = 64, /* of a class that has no name */
};

static bool is_cplusplus(uint16_t language) {
    /* C++, Objective-C++, and C++03 to C++20. */
    static const uint16_t languages[] = {0x04, 0x11, 0x19, 0x1a, 0x21, 0x2a, 0x2b};
    for (size_t i = 0; i < USP_COUNT_OF(languages); i++)
        if (language == languages[i])
            return true;
    return false;
}

bool usp_dwarf_name_may_lack_scopes(const usp_dwarf_open_unit *unit, const usp_dwarf_name *name) {
    if (!name->text || name->is_linkage_name)
        return false;
    /* The partial units that dwz makes have no language of their own. */
    const usp_dwarf_open_unit *home = name->declaration.unit;
    return home->table->has_named_scopes &&
           is_cplusplus(home->unit.language ? home->unit.language : unit->unit.language);
}

/* Lists the scopes among the children of the entry that the reader is at. */
static bool list_scopes(usp_dwarf_reader *reader, usp_dwarf_scopes *scopes,
                        const usp_allocator *allocator) {
    const usp_dwarf_abbreviation *parent = usp_dwarf_start_entry(reader);
    if (!parent || !parent->has_children)
        return true;
    usp_dwarf_skip_attributes(reader, parent);
    while (usp_cursor_remaining(&reader->cursor)) {
        usp_dwarf_scope scope = {.start = reader->cursor.pos};
        const usp_dwarf_abbreviation *child = usp_dwarf_start_entry(reader);
        if (!child)
            break;
        usp_dwarf_skip_tree(reader, child);
        scope.end = reader->cursor.pos;
        if (child->has_children && child->kind != USP_DWARF_OTHER &&
            !usp_vector_push(allocator, scopes, scope))
            return false;
    }
    usp_vector_trim(allocator, scopes);
    return true;
}

/* The scopes directly within the entry at `parent`, which are kept in `slot`. */
static usp_dwarf_scopes *scopes_within(usp_dwarf_entry_place parent, usp_lazy *slot) {
    usp_dwarf_scopes *published = usp_lazy_peek(slot);
    if (published)
        return published;
    usp_dwarf_file *file = parent.unit->file;
    const usp_allocator *allocator = file->owner->allocator;
    usp_dwarf_reader reader =
        usp_dwarf_reader_at(&parent.unit->unit, parent.unit->table, parent.offset);
    usp_dwarf_scopes *scopes = usp_alloc(allocator, 1, sizeof *scopes);
    if (scopes && (!usp_dwarf_file_may_read(file) || list_scopes(&reader, scopes, allocator)))
        published = usp_lazy_publish(slot, scopes);
    if (published != scopes)
        usp_dwarf_scopes_destroy(scopes, allocator);
    else if (scopes)
        usp_allowance_spend(&file->allowance, reader.cursor.pos - parent.offset);
    return published;
}

static usp_dwarf_kind kind_at(usp_dwarf_entry_place place) {
    usp_dwarf_reader reader =
        usp_dwarf_reader_at(&place.unit->unit, place.unit->table, place.offset);
    const usp_dwarf_abbreviation *abbreviation = usp_dwarf_start_entry(&reader);
    return abbreviation ? abbreviation->kind : USP_DWARF_OTHER;
}

/* Finds the innermost scope around an entry, passing over blocks. The unit of `*enclosing` is NULL
 * if there is none. */
static bool find_enclosing(usp_dwarf_entry_place entry, usp_dwarf_entry_place *enclosing) {
    usp_dwarf_entry_place parent = {entry.unit, entry.unit->unit.root_offset};
    usp_lazy *slot = &entry.unit->scopes;
    *enclosing = (usp_dwarf_entry_place){0};
    for (size_t depth = 0; depth < MAX_DEPTH; depth++) {
        usp_dwarf_scopes *scopes = scopes_within(parent, slot);
        if (!scopes)
            return false;
        size_t count = usp_vector_count_up_to(scopes, entry.offset);
        usp_dwarf_scope *scope = count ? &scopes->items[count - 1] : NULL;
        if (!scope || scope->start == entry.offset || scope->end <= entry.offset)
            return true;
        parent.offset = scope->start;
        slot = &scope->inner_scopes;
        if (kind_at(parent) != USP_DWARF_BLOCK)
            *enclosing = parent;
    }
    *enclosing = (usp_dwarf_entry_place){0};
    return true;
}

/* A class with no name is told from others by its line and column. NULL when memory runs out. */
static const char *describe_class(usp_dwarf_entry_place place, const char *member,
                                  usp_arena *arena) {
    const char *what = usp_starts_with(member, "operator()") ? "lambda" : "unnamed class";
    usp_dwarf_position position;
    char text[MAX_DESCRIPTION_SIZE];
    if (!usp_dwarf_find_declared_position(place, &position))
        return NULL;
    if (position.line)
        usp_format(text, sizeof text, "(%s at %u:%u)", what, position.line, position.column);
    else
        usp_format(text, sizeof text, "(%s)", what);
    return usp_arena_copy(arena, text, strlen(text));
}

/* Spells the scope that holds `member`. A function's linkage name includes its own scopes. */
static bool name_scope(usp_dwarf_entry_place place, const char *member, usp_arena *arena,
                       usp_dwarf_name *name) {
    usp_dwarf_entry entry;
    if (!usp_dwarf_read_entry_at(&place.unit->unit, place.unit->table, place.offset, &entry))
        entry = (usp_dwarf_entry){0};
    if (!usp_dwarf_find_name(place, &entry, name))
        return false;
    usp_dwarf_kind kind = kind_at(place);
    if (kind == USP_DWARF_CLASS && (!name->text || name->is_linkage_name)) {
        name->is_linkage_name = false;
        name->text = describe_class(place, member, arena);
    } else if (name->is_linkage_name) {
        name->text = usp_demangle(name->text, false, arena);
    } else if (!name->text) {
        name->text = kind == USP_DWARF_NAMESPACE ? "(anonymous namespace)" : "(unnamed function)";
    }
    return name->text != NULL;
}

/* `parts` are innermost first. NULL when memory runs out. */
static const char *join_parts(const char *const *parts, size_t count, usp_arena *arena) {
    static const char separator[] = "::";
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += strnlen(parts[i], MAX_NAME_SIZE) + strlen(separator);
    if (size > MAX_NAME_SIZE)
        return parts[0];
    char *whole = usp_arena_alloc(arena, size, 1);
    size_t length = 0;
    for (size_t i = count; whole && i-- > 0;) {
        usp_format(whole + length, size - length, "%s%s", parts[i], i ? separator : "");
        length += strlen(whole + length);
    }
    return whole;
}

bool usp_dwarf_qualify_name(usp_dwarf_name *name, usp_arena *arena) {
    const char *parts[MAX_DEPTH] = {name->text};
    size_t count = 1;
    for (usp_dwarf_name part = *name; !part.is_linkage_name && count < MAX_DEPTH; count++) {
        usp_dwarf_entry_place scope;
        if (!find_enclosing(part.declaration, &scope))
            return false;
        if (!scope.unit)
            break;
        if (!name_scope(scope, parts[count - 1], arena, &part))
            return false;
        parts[count] = part.text;
    }
    if (count > 1)
        name->text = join_parts(parts, count, arena);
    return name->text != NULL;
}
