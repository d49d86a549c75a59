#include "base/text.h"
#include "disassembly/disassembly.h"

bool usp_disassembly_matches(const usp_disassembly *instruction, const char *patterns) {
    usp_bytes mnemonic = usp_bytes_of_string(instruction->mnemonic);
    for (usp_bytes rest = usp_bytes_of_string(patterns); rest.size > 0;) {
        usp_bytes pattern = usp_take_word(&rest);
        bool is_prefix = pattern.data[pattern.size - 1] == '*';
        size_t size = pattern.size - is_prefix;
        if (usp_bytes_start_with(mnemonic, pattern.data, size) &&
            (is_prefix || size == mnemonic.size))
            return true;
    }
    return false;
}
