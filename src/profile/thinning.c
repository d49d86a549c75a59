/* This is ordered pivotal sampling (Deville and Tillé, 1998). Entries that stand for fewer samples
 * than a stride compete two at a time, until one of them has collected a whole stride. */
#include "profile/thinning.h"

/* Long runs are always kept, so that they do not make the choice among the rest coarser. */
static uint64_t choose_stride(const usp_timed_sample *entries, size_t count) {
    for (uint64_t stride = 2;; stride *= 2) {
        double kept = 0;
        for (size_t i = 0; i < count; i++)
            kept += (double)usp_min(usp_timed_count(&entries[i]), stride) / (double)stride;
        if (2 * kept <= (double)USP_THIN_TIMELINE_SIZE || stride > UINT64_MAX / 4)
            return stride;
    }
}

/* Makes the entry stand for `samples` samples. If that is 0, the entry is marked to be dropped. */
static void settle(usp_timed_sample *entry, uint64_t samples) {
    if (samples == 0) {
        entry->node = USP_NO_NODE;
        return;
    }
    uint64_t own = usp_timed_count(entry);
    entry->weight = entry->weight / own * samples + usp_scale(samples, entry->weight % own, own);
    /* What is left over at the end can be less than the entry's own run. */
    entry->repeats = usp_min(entry->repeats, samples - 1);
    entry->left_out = samples - 1 - entry->repeats;
}

static bool happens(uint64_t *state, uint64_t chances, uint64_t of) {
    *state = usp_hash_u64(*state + 0x9e3779b97f4a7c15);
    return usp_hash_u64(*state) % of < chances;
}

static void compete(usp_timed_sample *entries, size_t count, uint64_t stride) {
    usp_timed_sample *holder = NULL;
    uint64_t held = 0; /* the samples that `holder` has collected, which are fewer than a stride */
    uint64_t state = entries[count - 1].time;
    for (usp_timed_sample *entry = entries; entry < entries + count; entry++) {
        uint64_t own = usp_timed_count(entry);
        if (own >= stride)
            continue;
        if (!holder) {
            holder = entry;
            held = own;
            continue;
        }
        uint64_t both = held + own;
        bool fills_stride = both >= stride;
        bool holder_goes_on = fills_stride ? happens(&state, stride - held, 2 * stride - both)
                                           : happens(&state, held, both);
        settle(holder_goes_on ? entry : holder, fills_stride ? stride : 0);
        holder = holder_goes_on ? holder : entry;
        held = fills_stride ? both - stride : both;
    }
    if (holder)
        settle(holder, held);
}

size_t usp_thin_timeline(usp_timed_sample *entries, size_t count) {
    if (count <= USP_THIN_TIMELINE_SIZE / 2)
        return count;
    compete(entries, count, choose_stride(entries, count));
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (entries[i].node != USP_NO_NODE)
            entries[kept++] = entries[i];
    return kept;
}

bool usp_profile_add_timed(usp_profile *profile, usp_timed_sample entry) {
    if (profile->detail == USP_DETAIL_TIMES && profile->timeline.count >= USP_THIN_TIMELINE_SIZE)
        profile->timeline.count =
            usp_thin_timeline(profile->timeline.items, profile->timeline.count);
    return usp_vector_push(profile->tree.allocator, &profile->timeline, entry);
}
