#include "runtime/python/chain.h"

#include "runtime/python/placing.h"
#include "runtime/runtime.h"

enum { FRAME = 0 };

/* Returns the base for reads from the object that the added read points to. */
static uint8_t add_read(usp_frame_chain *chain, uint8_t base, uint32_t offset, uint8_t size) {
    chain->reads[chain->read_count] = (usp_chain_read){(uint16_t)offset, base, size, 0};
    return (uint8_t)++chain->read_count;
}

/* A new code object often has the address of one that was freed, and so do its names. The hashes
 * that strings keep after their length tell the new names from the old. */
static void add_reads(const usp_python_layout *layout, usp_frame_chain *chain) {
    const uint32_t *offsets = layout->offsets;
    uint8_t word = layout->word_size;
    if (offsets[USP_PY_FRAME_OWNER]) {
        add_read(chain, FRAME, offsets[USP_PY_FRAME_OWNER], sizeof(uint8_t));
        chain->reads[0].limit = USP_PYTHON_FIRST_SHIM_OWNER;
    }
    bool has_pointer = layout->line_form == USP_PY_LINE_LOCATIONS;
    add_read(chain, FRAME, offsets[USP_PY_FRAME_INSTRUCTION],
             has_pointer ? word : sizeof(uint32_t));
    uint8_t code = add_read(chain, FRAME, offsets[USP_PY_FRAME_CODE], word);
    add_read(chain, code, offsets[USP_PY_CODE_FIRST_LINE], sizeof(uint32_t));
    if (offsets[USP_PY_CODE_SERIAL]) {
        add_read(chain, code, offsets[USP_PY_CODE_SERIAL], sizeof(uint32_t));
        return;
    }
    uint32_t hash_offset = offsets[USP_PY_OBJECT_LENGTH] + word;
    add_read(chain, add_read(chain, code, offsets[USP_PY_CODE_NAME], word), hash_offset, word);
    add_read(chain, add_read(chain, code, offsets[USP_PY_CODE_FILE], word), hash_offset, word);
}

void usp_python_describe_chain(const usp_runtime_instance *instance, uint64_t thread_id,
                               usp_frame_chain *chain) {
    const usp_python_build *build = instance->runtime->details;
    const usp_python_placer *placer = instance->state;
    const usp_python_known_thread *known = &placer->threads[thread_id % USP_PYTHON_KNOWN_THREADS];
    const uint32_t *offsets = build->layout.offsets;
    *chain = (usp_frame_chain){
        .root = known->id == thread_id ? known->state.address : 0,
        .owner_offset = offsets[USP_PY_THREAD_PTHREAD],
        .hop_count = build->layout.run_form == USP_PY_C_FRAME_FOR_EACH_RUN ? 2 : 1,
        .hops = {offsets[USP_PY_THREAD_FRAME], offsets[USP_PY_C_FRAME_CURRENT]},
        .caller_offset = offsets[USP_PY_FRAME_PREVIOUS]};
    add_reads(&build->layout, chain);
}
