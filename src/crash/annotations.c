/* A handler cannot wait for a writer, which may be the thread that crashed. So each slot has two
 * texts: a writer fills the one that is not current, and then makes it current. */
#include "crash/annotations.h"

#include "base/error.h"
#include "base/safe_text.h"

#include <stdatomic.h>
#include <unspool/self.h>

enum { MAX_READ_ATTEMPTS = 1000 };

#define LONGEST_KEY USP_DIGITS_OF(USP_LONGEST_ANNOTATION_KEY)

static const char bad_key[] = "an annotation's key has 1 to " LONGEST_KEY " bytes, and no \"=\"";
static const char no_room[] =
    "there is room for only " USP_DIGITS_OF(USP_MAX_ANNOTATIONS) " annotations";

typedef struct slot {
    atomic_uint change_count; /* its lowest bit picks the current text */
    usp_annotation_text texts[2];
} slot;

static slot slots[USP_MAX_ANNOTATIONS];
static atomic_size_t used_count;
static atomic_flag is_writing = ATOMIC_FLAG_INIT;

static slot *find_slot(const char *key) {
    for (slot *s = slots; s < slots + used_count; s++)
        if (strcmp(s->texts[s->change_count % 2].key, key) == 0)
            return s;
    return NULL;
}

static slot *find_free_slot(void) {
    slot *vacated = find_slot("");
    return vacated || used_count == USP_MAX_ANNOTATIONS ? vacated : &slots[used_count++];
}

/* A value is not cut within a UTF-8 character. */
static usp_bytes part_that_fits(const char *value) {
    usp_bytes part = {(const uint8_t *)value, strnlen(value, USP_ANNOTATION_VALUE_SIZE - 1)};
    while (part.size && (part.data[part.size] & 0xc0) == 0x80)
        part.size--;
    return part;
}

static void store(slot *s, const char *key, const char *value) {
    usp_annotation_text *next = &s->texts[(s->change_count + 1) % 2];
    usp_safe_add(&USP_SAFE_TEXT_IN(next->key), key);
    usp_safe_add_bytes(&USP_SAFE_TEXT_IN(next->value), part_that_fits(value));
    s->change_count++;
}

usp_status usp_crash_annotate(const char *key, const char *value, usp_error *err) {
    if (!key || !key[0] || strlen(key) >= USP_ANNOTATION_KEY_SIZE || strchr(key, '='))
        return usp_fail(err, USP_E_ARG, bad_key);
    while (atomic_flag_test_and_set(&is_writing))
        continue;
    slot *s = find_slot(key);
    if (!s && value)
        s = find_free_slot();
    if (s)
        store(s, value ? key : "", value ? value : "");
    atomic_flag_clear(&is_writing);
    return s || !value ? USP_OK : usp_fail(err, USP_E_ARG, no_room);
}

void usp_annotations_forget_writer(void) {
    atomic_flag_clear(&is_writing);
}

static bool read_slot(slot *s, usp_annotation_text *text) {
    for (int attempt = 0; attempt < MAX_READ_ATTEMPTS; attempt++) {
        unsigned change_count = s->change_count;
        *text = s->texts[change_count % 2];
        /* A plain load could be reordered before the copy; a read-modify-write cannot. */
        if (atomic_fetch_add(&s->change_count, 0) == change_count)
            return true;
    }
    return false;
}

void usp_annotations_copy(usp_annotation_copy *copy) {
    copy->count = 0;
    for (size_t i = 0; i < usp_min(used_count, USP_MAX_ANNOTATIONS); i++) {
        usp_annotation_text *text = &copy->texts[i];
        if (!read_slot(&slots[i], text) || !text->key[0])
            continue;
        /* The crash may have come from a stray write, which has also reached the slots. */
        text->key[sizeof text->key - 1] = text->value[sizeof text->value - 1] = '\0';
        copy->items[copy->count++] = (usp_annotation){text->key, text->value};
    }
}

bool usp_annotations_have(const usp_annotation_copy *copy, const char *key) {
    for (size_t i = 0; i < copy->count; i++)
        if (strcmp(copy->items[i].key, key) == 0)
            return true;
    return false;
}
