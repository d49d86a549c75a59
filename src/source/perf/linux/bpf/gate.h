/* A tiny BPF program that only hands over to another, once there is one. A thread gets an event's
 * program when it inherits the event, and never later. So the gate is attached from the start, and
 * the real program, which takes a while to load, only when it is needed. */
#ifndef USP_SOURCE_PERF_LINUX_BPF_GATE_H
#define USP_SOURCE_PERF_LINUX_BPF_GATE_H

#include <stdbool.h>

/* All zero is a gate that is not open. */
typedef struct usp_bpf_gate {
    bool is_open;
    int program, successors; /* descriptors */
} usp_bpf_gate;

/* On false, errno says why. */
bool usp_bpf_gate_open(usp_bpf_gate *gate);
void usp_bpf_gate_close(usp_bpf_gate *gate);

/* Both are false if the kernel refuses. */
bool usp_bpf_gate_attach(const usp_bpf_gate *gate, int event);
bool usp_bpf_gate_lead_to(const usp_bpf_gate *gate, int program);

#endif
