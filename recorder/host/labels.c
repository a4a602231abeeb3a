#include "recorder/host/labels.h"

#include "common/cursor.h"

/* Copies the coded labels but for `key`, and counts those copied. */
static uint8_t *copy_others(uint8_t *at, struct cursor labels, const char *key, int *count)
{
    size_t key_size = strlen(key);
    while (cursor_left(&labels)) {
        const uint8_t *start = labels.at;
        struct cursor other = cursor_bytes(&labels);
        cursor_bytes(&labels);
        if (cursor_left(&other) == key_size && memcmp(other.at, key, key_size) == 0)
            continue;
        at = put_raw(at, start, (size_t)(labels.at - start));
        ++*count;
    }
    return at;
}

static bool rewrite(struct sr_labels *labels, const char *key, const char *value)
{
    uint8_t old = labels->current, new = !old, *at = labels->coded[new];
    uint32_t session = sr_session.number;
    int count = 0;
    if (key && labels->session == session)
        at = copy_others(at, cursor_over(labels->coded[old], labels->size[old]), key, &count);
    if (key && value && *value) {
        if (count == REEL_MAX_LABELS)
            return false;
        at = put_text(put_text(at, key, REEL_MAX_NAME), value, REEL_MAX_NAME);
    }
    labels->size[new] = (uint32_t)(at - labels->coded[new]);
    atomic_signal_fence(memory_order_seq_cst);
    labels->current = new;
    atomic_signal_fence(memory_order_seq_cst);
    labels->session = session;
    return true;
}

static bool is_too_long(const char *text)
{
    return text && strnlen(text, REEL_MAX_NAME + 1) > REEL_MAX_NAME;
}

bool sr_labels_set(struct sr_thread *thread, const char *key, const char *value)
{
    if (thread->labels.changing || (key && !*key) || is_too_long(key))
        return false;
    /* A refused value still ends the old one, which would now mislabel the thread's work. */
    bool refused = is_too_long(value);
    thread->labels.changing = true;
    atomic_signal_fence(memory_order_seq_cst);
    refused |= !rewrite(&thread->labels, key, refused ? NULL : value);
    atomic_signal_fence(memory_order_seq_cst);
    thread->version++;
    thread->labels.changing = false;
    return !refused;
}
