/* Windows x64: single-steps frame_shapes.c and some of the C library. At each instruction it prints
 * the thread's state and the callers that the system's own RtlVirtualUnwind finds. */
#ifdef _WIN64
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

enum {
    TRAP_FLAG = 0x100,
    SEEN_SLOTS = 1 << 16,
};

int start(void);

static DWORD64 stack_top; /* no caller above this is printed */
static volatile BOOL is_stepping;

static void print_hex(const BYTE *bytes, size_t size) {
    static char text[1 << 19];
    for (size_t i = 0; i < size; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): words as bytes */
        text[2 * i] = "0123456789abcdef"[bytes[i] >> 4];
        text[2 * i + 1] = "0123456789abcdef"[bytes[i] & 15];
    }
    fwrite(text, 2, size, stdout);
}

static void print_callers(CONTEXT context) {
    while (context.Rsp < stack_top) {
        DWORD64 base = 0;
        DWORD64 frame = 0;
        void *handler_data = NULL;
        RUNTIME_FUNCTION *function = RtlLookupFunctionEntry(context.Rip, &base, NULL);
        if (function) {
            RtlVirtualUnwind(UNW_FLAG_NHANDLER, base, context.Rip, function, &context,
                             &handler_data, &frame, NULL);
        } else {
            context.Rip = *(DWORD64 *)context.Rsp;
            context.Rsp += sizeof(DWORD64);
        }
        printf(" %llx %llx", context.Rip, context.Rsp);
    }
}

static LONG CALLBACK on_step(EXCEPTION_POINTERS *exception) {
    static DWORD64 seen[SEEN_SLOTS];
    CONTEXT *c = exception->ContextRecord;
    if (exception->ExceptionRecord->ExceptionCode != EXCEPTION_SINGLE_STEP)
        return EXCEPTION_CONTINUE_SEARCH;
    if (is_stepping)
        c->EFlags |= TRAP_FLAG;
    if (c->Rsp < stack_top && seen[c->Rip % SEEN_SLOTS] != c->Rip) {
        seen[c->Rip % SEEN_SLOTS] = c->Rip;
        DWORD64 in_dwarf_order[] = {c->Rax, c->Rdx, c->Rcx, c->Rbx, c->Rsi, c->Rdi,
                                    c->Rbp, c->Rsp, c->R8,  c->R9,  c->R10, c->R11,
                                    c->R12, c->R13, c->R14, c->R15, c->Rip};
        printf("state ");
        print_hex((const BYTE *)in_dwarf_order, sizeof in_dwarf_order);
        printf(" ");
        print_hex((const BYTE *)c->Rsp, stack_top - c->Rsp);
        print_callers(*c);
        printf("\n");
    }
    return EXCEPTION_CONTINUE_EXECUTION;
}

static void print_module(const char *name) {
    const BYTE *base = (const BYTE *)GetModuleHandleA(name);
    const IMAGE_NT_HEADERS *headers = (const void *)(base + ((IMAGE_DOS_HEADER *)base)->e_lfanew);
    char path[MAX_PATH];
    GetModuleFileNameA((HMODULE)base, path, sizeof path);
    printf("module %p %lx %s\n", (const void *)base, headers->OptionalHeader.SizeOfImage, path);
}

static int compare(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

__attribute__((noinline)) static int work(void) {
    int numbers[] = {9, 4, 7, 1, 8, 2, 6, 3, 5, 0, 11, 10};
    qsort(numbers, ARRAYSIZE(numbers), sizeof numbers[0], compare);
    return start() + numbers[0] + (int)wcstol(L"  -1234", NULL, 10);
}

int main(void) {
    print_module(NULL);
    print_module("msvcrt.dll");
    print_module("kernel32.dll");
    print_module("kernelbase.dll");
    print_module("ntdll.dll");
    AddVectoredExceptionHandler(TRUE, on_step);
    is_stepping = TRUE;
    __asm__ volatile("mov %%rsp, %0; pushfq; orq %1, (%%rsp); popfq"
                     : "=m"(stack_top)
                     : "i"(TRAP_FLAG)
                     : "memory");
    volatile int result = work();
    (void)result;
    is_stepping = FALSE;
    return 0;
}
#endif
