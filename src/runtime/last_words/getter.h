/* Works out what a method such as what() would return, without running it. */
#ifndef USP_RUNTIME_LAST_WORDS_GETTER_H
#define USP_RUNTIME_LAST_WORDS_GETTER_H

#include "runtime/last_words/finder.h"

/* 0 unless the method, with all that it calls, only moves and adds words along a single path. */
uint64_t usp_result_of_getter(const usp_finder *finder, uint64_t method, uint64_t object);

#endif
