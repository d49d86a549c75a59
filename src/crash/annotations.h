/* The program's annotations, which usp_crash_annotate keeps in fixed storage. */
#ifndef USP_CRASH_ANNOTATIONS_H
#define USP_CRASH_ANNOTATIONS_H

#include "source/crash_facts.h"

#define USP_MAX_ANNOTATIONS 64
#define USP_LONGEST_ANNOTATION_KEY 63

enum {
    USP_ANNOTATION_KEY_SIZE = USP_LONGEST_ANNOTATION_KEY + 1,
    USP_ANNOTATION_VALUE_SIZE = 512,
};

typedef struct usp_annotation_text {
    char key[USP_ANNOTATION_KEY_SIZE]; /* "" for none */
    char value[USP_ANNOTATION_VALUE_SIZE];
} usp_annotation_text;

typedef struct usp_annotation_copy {
    size_t count;
    usp_annotation items[USP_MAX_ANNOTATIONS + 1]; /* one is spare, for the program's last words */
    usp_annotation_text texts[USP_MAX_ANNOTATIONS];
} usp_annotation_copy;

/* Async-signal-safe. An annotation that another thread is changing has its old or its new value. */
void usp_annotations_copy(usp_annotation_copy *copy);
bool usp_annotations_have(const usp_annotation_copy *copy, const char *key);

/* For the child of a fork, which lacks the thread that may have been setting an annotation. */
void usp_annotations_forget_writer(void);

#endif
