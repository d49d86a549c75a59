#include "runtime/hotspot/threads.h"

enum { MAX_THREADS = 1 << 15 };

static bool owns_stack(const usp_jvm *jvm, usp_reader *r, uint64_t thread, uint64_t sp) {
    return usp_jvm_field(jvm, r, thread, USP_JVM_THREAD_STACK_TOP) - sp <
           usp_jvm_field(jvm, r, thread, USP_JVM_THREAD_STACK_SIZE);
}

/* A thread has another id inside a container, so it is recognised by its stack. Old versions chain
 * the threads, and new ones have an array. */
static uint64_t find_thread(const usp_jvm *jvm, usp_reader *r, uint64_t sp) {
    uint64_t chained = usp_jvm_static(jvm, r, USP_JVM_FIRST_THREAD);
    uint64_t list = usp_jvm_static(jvm, r, USP_JVM_THREAD_LIST);
    uint64_t array = usp_jvm_field(jvm, r, list, USP_JVM_LIST_THREADS);
    uint64_t length = usp_jvm_field(jvm, r, list, USP_JVM_LIST_LENGTH);
    for (size_t i = 0; i < MAX_THREADS && !r->has_failed && (chained || i < length); i++) {
        uint64_t thread = chained ? chained : usp_read_word(r, array, i * USP_JVM_WORD);
        if (owns_stack(jvm, r, thread, sp))
            return thread;
        chained = usp_jvm_field(jvm, r, chained, USP_JVM_THREAD_NEXT);
    }
    return 0;
}

bool usp_jvm_read_anchor(const usp_jvm *jvm, uint64_t sp, usp_jvm_anchor *anchor) {
    usp_reader r = usp_jvm_reader(jvm);
    uint64_t thread = find_thread(jvm, &r, sp);
    uint64_t fields = thread ? thread + jvm->facts[USP_JVM_THREAD_ANCHOR] : 0;
    anchor->sp = usp_jvm_field(jvm, &r, fields, USP_JVM_ANCHOR_SP);
    anchor->fp = usp_jvm_field(jvm, &r, fields, USP_JVM_ANCHOR_FP);
    anchor->pc = usp_jvm_field(jvm, &r, fields, USP_JVM_ANCHOR_PC);
    if (!anchor->pc && anchor->sp) /* the call that left Java has pushed it */
        anchor->pc = usp_read_word(&r, anchor->sp - USP_JVM_WORD, 0);
    return !r.has_failed && anchor->sp != 0;
}
