#include "format/pe/decoration.h"

/* The name without a final '@' and number; all of it if it has none. */
static usp_bytes without_argument_size(usp_bytes name) {
    size_t end = name.size;
    while (end > 1 && name.data[end - 1] >= '0' && name.data[end - 1] <= '9')
        end--;
    bool has_size = end > 2 && end < name.size && name.data[end - 1] == '@';
    return has_size ? (usp_bytes){name.data, end - 1} : name;
}

usp_bytes usp_pe_undecorate_x86(usp_bytes name, bool cdecl_has_prefix) {
    if (name.size < 2 || name.data[0] == '?')
        return name;
    usp_bytes bare = without_argument_size(name);
    bool has_suffix = bare.size < name.size;
    bool is_vectorcall = has_suffix && bare.data[bare.size - 1] == '@';
    if (is_vectorcall) /* it has no prefix, so an underscore is the name's own */
        return (usp_bytes){bare.data, bare.size - 1};
    if ((cdecl_has_prefix || has_suffix) && (bare.data[0] == '_' || bare.data[0] == '@'))
        return usp_bytes_clip(bare, 1, UINT64_MAX);
    return bare;
}
