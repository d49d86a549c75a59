/* Each thread's alternate stack, on which the handler starts when the thread's own has run out. */
#ifndef USP_CRASH_LINUX_THREAD_STACK_H
#define USP_CRASH_LINUX_THREAD_STACK_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* A claimed stack. This record lies within the stack, and so lasts only until the stack is put to
 * use. */
typedef struct usp_thread_stack {
    unsigned index;
    /* For the thread that claims the stack to tell the one that uses it how to start. */
    void *(*routine)(void *);
    void *argument;
} usp_thread_stack;

/* NULL if none can be spared. Calls no allocator. */
usp_thread_stack *usp_thread_stack_claim(void);
void usp_thread_stack_give_back(usp_thread_stack *stack);

/* Makes `stack` the calling thread's alternate stack until the thread ends, or else gives it back.
 * Returns 0 or an error number. */
int usp_thread_stack_use(usp_thread_stack *stack);
/* Claims and uses a stack, unless the calling thread has one. */
int usp_thread_stack_provide(void);

/* Whether `sp` is in the alternate stack `stack`, with too little below it for the handler to
 * start. The kernel would then turn any signal that the handler is to get into a SIGSEGV.
 * Async-signal-safe. */
bool usp_stack_is_cramped(const stack_t *stack, uintptr_t sp);

#endif
