/* Calls a function on another stack. musl has no swapcontext. */
#ifndef USP_SELF_LINUX_SWITCH_STACK_H
#define USP_SELF_LINUX_SWITCH_STACK_H

/* `top` is aligned to 16 bytes. */
__attribute__((visibility("hidden"))) void usp_call_on_stack(void (*function)(void *),
                                                             void *argument, void *top);

#endif
