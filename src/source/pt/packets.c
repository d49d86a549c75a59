#include "source/pt/packets.h"

#if USP_HAVE_LIBIPT

#include "base/text.h"
#include "os/library.h"

#include <intel-pt.h>
#include <stdlib.h>

enum { TSC_PACKET_BITS = 56 };

typedef struct usp_libipt {
    __typeof__(&pt_cpu_errata) find_errata;
    __typeof__(&pt_qry_alloc_decoder) create;
    __typeof__(&pt_qry_free_decoder) destroy;
    __typeof__(&pt_qry_sync_set) start_at;
    __typeof__(&pt_qry_get_offset) offset;
    __typeof__(&pt_qry_cond_branch) condition;
    __typeof__(&pt_qry_indirect_branch) target;
    __typeof__(&pt_qry_event) event;
    __typeof__(&pt_qry_time) time;
} usp_libipt;

usp_status usp_libipt_load(const usp_allocator *allocator, usp_libipt **library, usp_error *err) {
    usp_libipt calls = {0};
    const usp_import imports[] = {
        {"pt_cpu_errata", (void *)&calls.find_errata},
        {"pt_qry_alloc_decoder", (void *)&calls.create},
        {"pt_qry_free_decoder", (void *)&calls.destroy},
        {"pt_qry_sync_set", (void *)&calls.start_at},
        {"pt_qry_get_offset", (void *)&calls.offset},
        {"pt_qry_cond_branch", (void *)&calls.condition},
        {"pt_qry_indirect_branch", (void *)&calls.target},
        {"pt_qry_event", (void *)&calls.event},
        {"pt_qry_time", (void *)&calls.time},
    };
    if (!usp_library_load("libipt.so.2", imports, USP_COUNT_OF(imports)))
        return usp_fail(err, USP_E_UNSUPPORTED, "processor traces need libipt: install libipt2");
    *library = usp_alloc(allocator, 1, sizeof calls);
    if (!*library)
        return usp_fail_memory(err);
    **library = calls;
    return USP_OK;
}

static void close_decoder(usp_pt_packets *packets) {
    if (packets->decoder)
        packets->library->destroy(packets->decoder);
    packets->decoder = NULL;
}

void usp_pt_packets_deinit(usp_pt_packets *packets) {
    close_decoder(packets);
    usp_pt_window_deinit(&packets->window);
}

static void set_status(usp_pt_packets *packets, int status) {
    packets->status = status;
    packets->has_event = status < 0 || (status & (pts_event_pending | pts_eos));
}

/* Reads "GenuineIntel,FAMILY,MODEL,STEPPING". */
static struct pt_cpu parse_cpu(const char *text) {
    static const char vendor[] = "GenuineIntel";
    if (!text || !usp_starts_with(text, vendor))
        return (struct pt_cpu){.vendor = pcv_unknown};
    unsigned long numbers[3] = {0};
    text += strlen(vendor);
    for (size_t i = 0; i < USP_COUNT_OF(numbers) && *text == ','; i++) {
        char *end = NULL;
        numbers[i] = strtoul(text + 1, &end, 10);
        text = end;
    }
    return (struct pt_cpu){pcv_intel, (uint16_t)numbers[0], (uint8_t)numbers[1],
                           (uint8_t)numbers[2]};
}

static bool open_decoder(usp_pt_packets *packets) {
    const usp_pt_recording *recording = packets->window.recording;
    const usp_perf_trace_info *info = &recording->info;
    uint64_t settings = usp_pt_recording_event(recording)->attributes.config;
    struct pt_config config;
    pt_config_init(&config);
    config.begin = packets->window.buffer.items;
    config.end = config.begin + packets->window.piece.size;
    config.cpu = parse_cpu(recording->session->description.cpu_model);
    packets->library->find_errata(&config.errata, &config.cpu); /* none, for an unknown CPU */
    config.cpuid_0x15_eax = info->crystal_ticks;
    config.cpuid_0x15_ebx = info->tsc_ticks;
    config.nom_freq = info->nominal_ratio;
    if (info->mtc_period_mask) {
        const uint64_t longest_period = 15;
        config.mtc_freq = (uint8_t)usp_min((settings & info->mtc_period_mask) >>
                                               usp_lowest_bit(info->mtc_period_mask),
                                           longest_period);
    }
    packets->query_condition = packets->library->condition;
    packets->decoder = packets->library->create(&config);
    return packets->decoder != NULL;
}

/* Restarts the decoder at the first PSB at or after `from`, and returns that offset. */
static size_t synchronise(usp_pt_packets *packets, size_t from) {
    size_t at = usp_pt_find_psb(packets->window.piece, from);
    uint64_t unused = 0;
    packets->next_search = at + USP_PT_PSB_SIZE;
    set_status(packets, at < packets->window.piece.size
                            ? packets->library->start_at(packets->decoder, &unused, at)
                            : pts_eos);
    return at;
}

static bool start_next_piece(usp_pt_packets *packets, usp_pt_event *event) {
    usp_pt_window *window = &packets->window;
    bool is_first = !packets->decoder;
    uint64_t time = usp_pt_packets_time(packets);
    close_decoder(packets);
    if (!usp_pt_window_advance(window))
        return false;
    if (window->piece.size == 0) {
        event->kind = USP_PT_END;
        return true;
    }
    if (!open_decoder(packets))
        return false;
    if (window->recording->info.is_snapshot && window->follows_loss)
        packets->repeats_until = usp_max(packets->repeats_until, time);
    size_t start = synchronise(packets, 0);
    if (window->follows_loss)
        *event = (usp_pt_event){.kind = USP_PT_BREAK, .gap = USP_PT_GAP_LOSS};
    else if (start > 0 && !(is_first && window->recording->info.is_snapshot))
        *event = (usp_pt_event){.kind = USP_PT_BREAK, .gap = USP_PT_GAP_DAMAGE};
    return true;
}

static usp_pt_event translate(const struct pt_event *event) {
    uint64_t mask = event->ip_suppressed ? 0 : UINT64_MAX;
    switch (event->type) {
    case ptev_enabled:
        return (usp_pt_event){.kind = USP_PT_ENTER, .to = event->variant.enabled.ip};
    case ptev_disabled:
        return (usp_pt_event){.kind = USP_PT_LEAVE, .to = event->variant.disabled.ip & mask};
    case ptev_async_disabled:
        return (usp_pt_event){.kind = USP_PT_INTERRUPT, .at = event->variant.async_disabled.at};
    case ptev_async_branch:
        return (usp_pt_event){.kind = USP_PT_INTERRUPT,
                              .at = event->variant.async_branch.from,
                              .to = event->variant.async_branch.to & mask};
    case ptev_exec_mode:
        return (usp_pt_event){.kind = event->status_update ? USP_PT_STATUS : USP_PT_MODE,
                              .to = event->variant.exec_mode.ip & mask,
                              .is_64_bit = event->variant.exec_mode.mode == ptem_64bit};
    case ptev_overflow:
        return (usp_pt_event){.kind = USP_PT_BREAK,
                              .to = event->variant.overflow.ip & mask,
                              .gap = USP_PT_GAP_OVERFLOW};
    default:
        return (usp_pt_event){.kind = USP_PT_NOTHING};
    }
}

bool usp_pt_packets_event(usp_pt_packets *packets, usp_pt_event *event) {
    *event = (usp_pt_event){.kind = USP_PT_NOTHING};
    if (packets->status < 0 && packets->status != -pte_eos) {
        bool is_cut = packets->has_run_out && usp_pt_window_is_last(&packets->window);
        uint64_t offset = 0;
        packets->has_run_out = false;
        packets->library->offset(packets->decoder, &offset);
        synchronise(packets, (size_t)usp_max(offset, packets->next_search));
        *event = (usp_pt_event){.kind = USP_PT_BREAK,
                                .gap = is_cut ? USP_PT_GAP_LOSS : USP_PT_GAP_DAMAGE};
        return true;
    }
    if (packets->status < 0 || !(packets->status & pts_event_pending))
        return start_next_piece(packets, event);
    struct pt_event read;
    set_status(packets, packets->library->event(packets->decoder, &read, sizeof read));
    if (packets->status >= 0)
        *event = translate(&read);
    if (packets->repeats_until && usp_pt_packets_time(packets) <= packets->repeats_until)
        *event = (usp_pt_event){.kind = USP_PT_NOTHING};
    return true;
}

bool usp_pt_packets_take_status(usp_pt_packets *packets, int status) {
    if (status != -pte_bad_query)
        set_status(packets, status);
    return status >= 0;
}

bool usp_pt_packets_target(usp_pt_packets *packets, uint64_t *target) {
    int status = packets->library->target(packets->decoder, target);
    return usp_pt_packets_take_status(packets, status) && !(status & pts_ip_suppressed);
}

void usp_pt_packets_reject(usp_pt_packets *packets) {
    packets->has_run_out = packets->status == -pte_eos;
    set_status(packets, -pte_bad_query);
}

/* A packet lacks the top byte of the time stamp counter, so we take the value that comes nearest to
 * the chunk's counter. */
uint64_t usp_pt_packets_time(const usp_pt_packets *packets) {
    const usp_pt_window *window = &packets->window;
    uint64_t counter = 0;
    if (!packets->decoder || packets->library->time(packets->decoder, &counter, NULL, NULL) < 0)
        return 0;
    int64_t distance = usp_sign_extend(counter - window->counter, TSC_PACKET_BITS);
    return usp_perf_clock_time(&window->recording->info.clock,
                               window->counter + (uint64_t)distance);
}

#endif
