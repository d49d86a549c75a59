/* The gate uses raw system calls, so a recording that copies no frames never loads libbpf.
 * Specification: bpf(2). */
#include "source/perf/linux/bpf/gate.h"

#include "base/bytes.h"

#include <errno.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel refuses a request that has anything but zeros in the fields that it does not use. */
static int ask(int command, const union bpf_attr *request) {
    return (int)syscall(SYS_bpf, command, request, sizeof *request);
}

static int create_successors(void) {
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.map_type = BPF_MAP_TYPE_PROG_ARRAY;
    request.key_size = request.value_size = sizeof(uint32_t);
    request.max_entries = 1;
    return ask(BPF_MAP_CREATE, &request);
}

/* If there is no successor yet, the call returns, and the 1 keeps the sample. */
static int load_program(int successors) {
    const struct bpf_insn code[] = {
        /* NOLINTNEXTLINE(misc-redundant-expression): two of the parts are 0 */
        {BPF_LD | BPF_DW | BPF_IMM, BPF_REG_2, BPF_PSEUDO_MAP_FD, 0, successors},
        {0}, /* the second half of that instruction */
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, .imm = 0},
        {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 1},
        {.code = BPF_JMP | BPF_EXIT},
    };
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.prog_type = BPF_PROG_TYPE_PERF_EVENT;
    request.insns = (uintptr_t)code;
    request.insn_cnt = USP_COUNT_OF(code);
    request.license = (uintptr_t) "Dual MIT/GPL";
    return ask(BPF_PROG_LOAD, &request);
}

bool usp_bpf_gate_open(usp_bpf_gate *gate) {
    gate->successors = create_successors();
    gate->program = gate->successors >= 0 ? load_program(gate->successors) : -1;
    gate->is_open = gate->program >= 0;
    int failure = errno;
    if (!gate->is_open && gate->successors >= 0)
        close(gate->successors);
    errno = failure;
    return gate->is_open;
}

void usp_bpf_gate_close(usp_bpf_gate *gate) {
    if (!gate->is_open)
        return;
    close(gate->program);
    close(gate->successors);
    gate->is_open = false;
}

bool usp_bpf_gate_attach(const usp_bpf_gate *gate, int event) {
    return ioctl(event, PERF_EVENT_IOC_SET_BPF, gate->program) == 0;
}

bool usp_bpf_gate_lead_to(const usp_bpf_gate *gate, int program) {
    const uint32_t only = 0;
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.map_fd = (uint32_t)gate->successors;
    request.key = (uintptr_t)&only;
    request.value = (uintptr_t)&program;
    return ask(BPF_MAP_UPDATE_ELEM, &request) == 0;
}
