#include "analyzer/input/event_rows.h"

void store_duration(struct contexts *contexts, const struct reel_event *event, bool is_idle,
                    const struct event_row *whole)
{
    int64_t end_ns = saturating_add(whole->time_ns, whole->raw_value);
    size_t first_phase = contexts_phase_at(contexts, whole->time_ns);
    for (size_t phase = first_phase;; phase++) {
        struct window window = contexts_phase_window(contexts, phase);
        bool is_last = end_ns <= window.to_ns;
        struct event_row piece = *whole;
        if (wait_clip(&piece, window)) {
            piece.context = contexts_id(contexts, event, phase, is_idle);
            if (phase == first_phase && !is_last)
                piece.end_ns = end_ns;
            store_event(contexts->store, &piece,
                        piece.time_ns + (piece.raw_value > 0 ? piece.raw_value : 0));
            store_total(contexts->store, contexts_get(contexts, piece.context)->key, &piece);
        }
        if (is_last)
            return;
    }
}
