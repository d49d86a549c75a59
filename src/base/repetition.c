#include "base/repetition.h"

/* Shorter repetitions are easier to read in full. */
enum { FEWEST_ROUNDS = 3, FEWEST_ITEMS_SAVED = 8 };

static size_t count_rounds(const usp_sequence *sequence, size_t start, size_t end, size_t period) {
    const char *items = sequence->items;
    size_t next = start + period;
    while (next < end && sequence->are_alike(items + (next - period) * sequence->item_size,
                                             items + next * sequence->item_size))
        next++;
    return (next - start) / period;
}

usp_repetition usp_repetition_at(const usp_sequence *sequence, size_t start, size_t end) {
    usp_repetition best = {1, 1};
    for (size_t period = 1; period <= USP_LONGEST_PERIOD && period <= end - start; period++) {
        size_t covered = best.period * best.rounds;
        /* Several rounds of the best period cannot repeat any further than one does. */
        if (best.rounds > 1 && period % best.period == 0 && period <= covered)
            continue;
        size_t rounds = count_rounds(sequence, start, end, period);
        if (rounds >= FEWEST_ROUNDS && (rounds - 1) * period >= FEWEST_ITEMS_SAVED &&
            rounds * period > covered)
            best = (usp_repetition){period, rounds};
    }
    return best;
}
