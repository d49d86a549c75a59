/* Walks true and damaged states in every way that the walker offers, while their address spaces
 * change and fork. All ways must agree.
 *
 *   compare_walks SEED ROUNDS SCENE...
 *
 * Prints a line for each property that a walk breaks, and then how often each CPU's frames were
 * found by each method, and its walks ended for each reason. */
#include "base/text.h"
#include "support/random.h"
#include "support/scene.h"

enum {
    MAX_SCENES = 32,
    BATCH = 3 * USP_LANES,
    SPACES_PER_SCENE = 2,
    MAX_STATE_SIZE = 2048,
    STATE_HEAD_SIZE = 11,
    KINDS = 16, /* more than there are CPUs, methods or ends */
};

typedef struct sample {
    const scene *scene;
    uint8_t state[MAX_STATE_SIZE];
    scene_thread thread;
    usp_frame frames[SCENE_MAX_FRAMES];
} sample;

static uint64_t seed;
static usp_context *context;
static size_t scene_count;
static scene scenes[MAX_SCENES];
static usp_module *modules[MAX_SCENES], *absent_module;
static usp_address_space *spaces[MAX_SCENES][SPACES_PER_SCENE];
static unsigned methods_seen[KINDS][KINDS], ends_seen[KINDS][KINDS];

static void check(bool is_fine) {
    if (!is_fine)
        abort();
}

static size_t pick(size_t count) {
    check(count > 0);
    return (size_t)(next_random(&seed) % count);
}

static usp_module *open_module(const scene *s) {
    usp_module *module = NULL;
    check(usp_module_open(context, s->path, s->arch->cpu, &module, NULL) == USP_OK);
    return module;
}

static usp_walker *create_walker(bool scans) {
    usp_walker_options options = {sizeof options, scans ? USP_WALKER_SCAN : 0};
    usp_walker *walker = NULL;
    check(usp_walker_create(context, &options, &walker, NULL) == USP_OK);
    return walker;
}

static void map(usp_address_space *space, usp_module *module, uint64_t address, uint64_t size) {
    check(usp_address_space_add_image(space, module, address, size, NULL) == USP_OK);
}

/* Most changes put the scene's own program back, so that most walks go far. */
static void change_space(size_t number) {
    const scene *s = &scenes[number];
    size_t which = pick(SPACES_PER_SCENE);
    usp_address_space **space = &spaces[number][which];
    switch (pick(12)) {
    case 0:
    case 1:
        usp_address_space_destroy(*space);
        check(usp_address_space_clone(spaces[number][!which], space, NULL) == USP_OK);
        break;
    case 2:
        check(usp_address_space_remove(*space, s->address + pick(s->size), s->size, NULL) ==
              USP_OK);
        break;
    case 3:
        map(*space, pick(2) ? absent_module : NULL, s->address, s->size);
        break;
    case 4:
        map(*space, modules[pick(scene_count)], s->address, s->size);
        break;
    case 5:
        map(*space, modules[number], s->address + 4 * pick(16), s->size);
        break;
    default:
        map(*space, modules[number], s->address, s->size);
    }
}

/* A register of any of the scene's states, such as a pc or a pointer into the stack, or noise. */
static uint64_t plausible_word(const scene *s) {
    scene_thread other;
    scene_thread_init(&other, s, s->states[pick(s->state_count)], NULL);
    const usp_arch *arch = s->arch;
    uint64_t noise = next_random(&seed);
    uint64_t return_address = 0;
    usp_memory_read_uint(&other.stack, other.stack.window_address, arch->word_size,
                         &return_address);
    uint64_t words[] = {
        0,
        noise >> pick(64),
        other.registers.values[arch->pc],
        other.registers.values[arch->sp],
        other.registers.values[arch->fp],
        arch->link == USP_NO_REGISTER ? return_address : other.registers.values[arch->link],
    };
    return words[pick(USP_COUNT_OF(words))];
}

static void damage(const scene *s, uint8_t *state, size_t *size) {
    size_t stack_at = STATE_HEAD_SIZE + s->arch->register_count * sizeof(uint64_t);
    size_t word_size = s->arch->word_size;
    size_t words = (*size - stack_at) / word_size;
    for (size_t left = 1U << pick(6); left > 0; left--) {
        uint64_t word = plausible_word(s);
        if (words && pick(4))
            memcpy(state + stack_at + pick(words) * word_size, &word, word_size);
        else
            memcpy(state + STATE_HEAD_SIZE + pick(s->arch->register_count) * sizeof word, &word,
                   sizeof word);
    }
    if (pick(2))
        state[pick(STATE_HEAD_SIZE)] = (uint8_t)pick(256);
    if (pick(4) == 0)
        *size = stack_at + pick(*size - stack_at + 1);
}

static usp_walk make_sample(sample *made) {
    size_t number = pick(scene_count);
    const scene *s = made->scene = &scenes[number];
    usp_bytes state = s->states[pick(s->state_count)];
    check(state.size <= sizeof made->state);
    memcpy(made->state, state.data, state.size);
    if (pick(2))
        damage(s, made->state, &state.size);
    made->state[0] = (pick(8) ? 0 : SCENE_NO_WINDOW) | (pick(2) ? 0 : SCENE_SHOWS_CODE);
    if (pick(4) == 0)
        made->state[1] = (uint8_t)pick(4);
    scene_thread_init(&made->thread, s, (usp_bytes){made->state, state.size},
                      usp_module_file(modules[number], USP_ROLE_CODE));
    return scene_walk(&made->thread, spaces[number][pick(SPACES_PER_SCENE)], made->frames);
}

/* The same mappings, of modules that have been asked nothing yet. */
static usp_address_space *make_cold_copy(const usp_address_space *space) {
    usp_address_space *copy = NULL;
    check(usp_address_space_create(context, space->os, &copy, NULL) == USP_OK);
    usp_module *fresh[MAX_SCENES] = {0};
    const usp_mapping *mapping = NULL;
    while ((mapping = usp_address_space_next_mapping(space, mapping))) {
        usp_module *module = mapping->module;
        for (size_t i = 0; i < scene_count; i++)
            if (mapping->module == modules[i])
                module = fresh[i] = fresh[i] ? fresh[i] : open_module(&scenes[i]);
        usp_mapping same = *mapping;
        same.module = module;
        check(usp_mapping_list_replace(NULL, &copy->table->mappings, same.start, same.end, &same));
    }
    for (size_t i = 0; i < scene_count; i++)
        usp_module_release(fresh[i]);
    return copy;
}

typedef struct property {
    const char *name;
    unsigned compared, broken;
} property;

static property batch_equals_single = {"batch equals single", 0, 0};
static property fast_equals_full = {"fast equals full", 0, 0};
static property warm_equals_cold = {"warm equals cold", 0, 0};

static void expect_same(property *tested, const sample *of, const usp_walk *a, const usp_walk *b) {
    tested->compared++;
    if (scene_walks_agree(a, b))
        return;
    tested->broken++;
    fprintf(stderr, "not true for %s: %s\n", of->scene->path, tested->name);
}

static void compare_ways(usp_walker *walker, const sample *of, const usp_walk *batched) {
    usp_frame frames[3][SCENE_MAX_FRAMES];
    usp_walk single = scene_walk(&of->thread, batched->space, frames[0]);
    check(usp_walker_walk(walker, &single, NULL) == USP_OK);
    expect_same(&batch_equals_single, of, batched, &single);

    usp_walk full = scene_walk(&of->thread, batched->space, frames[1]);
    usp_walker_run_fully(walker, &full);
    expect_same(&fast_equals_full, of, &single, &full);
    if (pick(4))
        return;

    usp_address_space *cold_space = make_cold_copy(batched->space);
    usp_walker *cold_walker = create_walker(walker->may_scan);
    usp_walk cold = scene_walk(&of->thread, cold_space, frames[2]);
    check(usp_walker_walk(cold_walker, &cold, NULL) == USP_OK);
    expect_same(&warm_equals_cold, of, &single, &cold);
    usp_walker_destroy(cold_walker);
    usp_address_space_destroy(cold_space);
}

static void play_round(usp_walker *walker) {
    static sample samples[BATCH];
    usp_walk walks[BATCH];
    for (size_t i = 0; i < scene_count; i++)
        change_space(pick(scene_count));
    size_t count = 1 + pick(BATCH);
    for (size_t i = 0; i < count; i++)
        walks[i] = make_sample(&samples[i]);
    check(usp_walker_walk_batch(walker, walks, count, NULL) == USP_OK);
    for (size_t i = 0; i < count; i++) {
        compare_ways(walker, &samples[i], &walks[i]);
        usp_cpu cpu = walks[i].registers->cpu;
        ends_seen[cpu][walks[i].end]++;
        for (size_t frame = 0; frame < walks[i].frame_count; frame++)
            methods_seen[cpu][walks[i].frames[frame].method]++;
    }
}

static void print_property(const property *tested) {
    printf("%s\tcompared\t%u\n", tested->name, tested->compared);
    printf("%s\tbroken\t%u\n", tested->name, tested->broken);
}

static void print_counts(void) {
    print_property(&batch_equals_single);
    print_property(&fast_equals_full);
    print_property(&warm_equals_cold);
    for (unsigned cpu = 0; cpu < KINDS; cpu++) {
        for (unsigned i = 0; i < KINDS; i++) {
            if (methods_seen[cpu][i])
                printf("%s\t%s\t%u\n", usp_cpu_name(cpu), usp_method_name(i), methods_seen[cpu][i]);
            if (ends_seen[cpu][i])
                printf("%s\t%s\t%u\n", usp_cpu_name(cpu), usp_end_name(i), ends_seen[cpu][i]);
        }
    }
}

int main(int count, char **words) {
    uint64_t rounds = 0;
    if (count < 4 || count - 3 > MAX_SCENES ||
        !usp_parse_decimal(usp_bytes_of_string(words[1]), &seed) ||
        !usp_parse_decimal(usp_bytes_of_string(words[2]), &rounds))
        return 2;
    check(usp_context_create(NULL, &context, NULL) == USP_OK);
    check(usp_module_declare(context, &(usp_module_spec){.path = "/nonexistent/absent"},
                             &absent_module, NULL) == USP_OK);
    scene_count = (size_t)count - 3;
    for (size_t i = 0; i < scene_count; i++) {
        check(scene_load(&scenes[i], words[3 + i]));
        modules[i] = open_module(&scenes[i]);
        for (size_t which = 0; which < SPACES_PER_SCENE; which++) {
            check(usp_address_space_create(context, scenes[i].os, &spaces[i][which], NULL) ==
                  USP_OK);
            map(spaces[i][which], modules[i], scenes[i].address, scenes[i].size);
        }
    }

    usp_walker *walkers[] = {create_walker(false), create_walker(true)};
    for (uint64_t round = 0; round < rounds; round++)
        play_round(walkers[round % 2]);
    print_counts();

    usp_walker_destroy(walkers[0]);
    usp_walker_destroy(walkers[1]);
    for (size_t i = 0; i < scene_count; i++) {
        for (size_t which = 0; which < SPACES_PER_SCENE; which++)
            usp_address_space_destroy(spaces[i][which]);
        usp_module_release(modules[i]);
    }
    usp_module_release(absent_module);
    usp_context_destroy(context);
    return 0;
}
