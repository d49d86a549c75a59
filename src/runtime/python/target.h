/* Reads CPython's structures by the names of their fields, for one walk. */
#ifndef USP_RUNTIME_PYTHON_TARGET_H
#define USP_RUNTIME_PYTHON_TARGET_H

#include "runtime/frame_copy.h"
#include "runtime/language_stack.h"
#include "runtime/python/layout.h"
#include "runtime/reader.h"

enum { USP_PYTHON_MAX_LINKS = 1 << 21 };

typedef struct usp_python_target {
    usp_reader reader;
    const usp_python_layout *layout;
    uint64_t runtime; /* the address of _PyRuntime */
    usp_language_stack *stack;
    struct usp_python_code_cache *cache; /* may be NULL */
    size_t link_count;                   /* followed so far, in all lists together */
    /* If there is a copy, the reader's memory is its `copied_or_later`. */
    const usp_frame_copy *copy;
    const usp_memory *later; /* with a copy: the running process alone */
} usp_python_target;

/* A field that changes with every call is read from the kernel's copy alone, if there is a copy. */
static inline uint64_t usp_python_field_value(usp_python_target *t, uint64_t object,
                                              usp_python_field field, size_t size) {
    usp_reader reader = t->reader;
    if (t->copy && usp_python_is_fleeting(field))
        reader.memory = &t->copy->copied;
    uint64_t value = usp_read_field(&reader, object, t->layout->offsets[field], size);
    t->reader.has_failed = reader.has_failed;
    return value;
}

static inline uint64_t usp_python_word(usp_python_target *t, uint64_t object,
                                       usp_python_field field) {
    return usp_python_field_value(t, object, field, t->reader.word_size);
}

static inline uint32_t usp_python_u32(usp_python_target *t, uint64_t object,
                                      usp_python_field field) {
    return (uint32_t)usp_python_field_value(t, object, field, sizeof(uint32_t));
}

/* Notices a list that leads in a circle. It starts as all zero. */
typedef struct usp_python_list {
    uint64_t landmark; /* moves on at each power of two, so a list that loops meets it again */
    size_t length;
} usp_python_list;

/* Whether the list goes on with `item`. A list that loops or is too long fails the reader. */
static inline bool usp_python_list_has(usp_python_target *t, usp_python_list *list, uint64_t item) {
    if (!item)
        return false;
    bool is_sound = item != list->landmark && ++t->link_count <= USP_PYTHON_MAX_LINKS;
    t->reader.has_failed |= !is_sound;
    list->length++;
    if ((list->length & (list->length - 1)) == 0)
        list->landmark = item;
    return is_sound;
}

#endif
