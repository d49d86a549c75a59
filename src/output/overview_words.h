/* Phrases that the writers of an overview share. Each function returns its buffer. */
#ifndef USP_OUTPUT_OVERVIEW_WORDS_H
#define USP_OUTPUT_OVERVIEW_WORDS_H

#include "triage/overview.h"

enum { USP_PHRASE_SIZE = 128 };

/* As in "1 input" and "4,812 inputs". */
const char *usp_format_count_of(size_t count, const char *noun, char text[USP_PHRASE_SIZE]);

/* As in "120 inputs in 6 groups". */
const char *usp_format_overview_totals(const usp_overview *overview, char text[USP_PHRASE_SIZE]);

/* A group's share of all inputs, from 0 to 100. */
double usp_group_percentage(const usp_overview *overview, const usp_group *group);

/* In UTC, as in "2024-03-01T17:05:09Z". */
const char *usp_format_time(uint64_t seconds, char text[USP_PHRASE_SIZE]);

/* A group's first and last time, for people. Empty if it has none. */
const char *usp_format_group_times(const usp_group *group, char text[USP_PHRASE_SIZE]);

/* Why an example's list of calls ends before its stack does. Empty if it does not. */
const char *usp_format_example_end(const usp_example *example, char text[USP_PHRASE_SIZE]);

/* What a module's symbols would bring. */
const char *usp_format_gain(const usp_missing_symbols *missing, char text[USP_PHRASE_SIZE]);

/* As in "versions". */
const char *usp_facet_name(usp_facet facet);

#endif
