#include <errno.h>
#include <stackreel.h>

#include "recorder/host/cpu.h"
#include "recorder/host/emit.h"
#include "recorder/host/hooks.h"
#include "recorder/host/kinds.h"
#include "recorder/host/labels.h"
#include "recorder/host/notices.h"
#include "recorder/host/self_recording.h"
#include "recorder/host/spans.h"

#undef stackreel_event

int stackreel_kind(const char *name, const char *unit)
{
    int saved_errno = errno;
    const struct sr_api *preloaded = sr_hooks_prepare();
    int kind = preloaded ? preloaded->kind(name, unit) : sr_kinds_register(name, unit);
    if (kind == -ENAMETOOLONG)
        sr_count_loss(LOSS_CALLS_REFUSED);
    errno = saved_errno;
    return kind;
}

/* The walk starts at the return address, so this must stay a real call under LTO and PGO too. */
__attribute__((noinline)) void stackreel_event(int kind, int64_t value, unsigned skip)
{
    if (!sr_records(SR_RECORDING)) {
        const struct sr_api *preloaded = sr_preloaded_api();
        if (preloaded)
            preloaded->event(kind, value, skip);
        return;
    }
    struct sr_caller caller = SR_CALLER();
    if (sr_kind_is_ready(kind))
        sr_emit_event(&caller, kind, value, skip);
}

void stackreel_event_pcs(int kind, int64_t value, unsigned skip, const uintptr_t *pcs, size_t n,
                         unsigned flags)
{
    const struct sr_api *preloaded = sr_preloaded_api();
    if (preloaded)
        preloaded->event_pcs(kind, value, skip, pcs, n, flags);
    else if (sr_records(SR_RECORDING) && sr_kind_is_ready(kind))
        sr_emit_event_pcs(kind, value, skip, pcs, pcs ? n : 0, flags);
}

void stackreel_label(const char *key, const char *value)
{
    const struct sr_api *preloaded = sr_preloaded_api();
    if (preloaded)
        preloaded->label(key, value);
    if (!sr_records(SR_RECORDING))
        return;
    struct sr_thread *thread = sr_thread_get();
    if (!thread || !sr_labels_set(thread, key, value))
        sr_count_loss(LOSS_CALLS_REFUSED);
    if (thread && thread == sr_tls.thread)
        sr_cpu_note_labels(thread);
    sr_thread_put(thread);
}

void stackreel_span_enter(const char *name, uint64_t id)
{
    if (sr_records(SR_RECORDING)) {
        sr_span_enter(name, id);
        return;
    }
    const struct sr_api *preloaded = sr_preloaded_api();
    if (preloaded && preloaded->span_enter)
        preloaded->span_enter(name, id);
}

void stackreel_span_leave(void)
{
    if (sr_records(SR_RECORDING)) {
        sr_span_leave();
        return;
    }
    const struct sr_api *preloaded = sr_preloaded_api();
    if (preloaded && preloaded->span_leave)
        preloaded->span_leave();
}

void stackreel_mark(const char *name)
{
    const struct sr_api *preloaded = sr_preloaded_api();
    if (preloaded)
        preloaded->mark(name);
    if (!sr_records(SR_RECORDING))
        return;
    int saved_errno = errno;
    if (!name || !*name || strnlen(name, REEL_MAX_NAME + 1) > REEL_MAX_NAME)
        sr_count_loss(LOSS_CALLS_REFUSED);
    else if (!sr_notify_mark(name))
        sr_count_loss(LOSS_EVENTS_DROPPED);
    errno = saved_errno;
}

int stackreel_start(const char *path, const char *options)
{
    int saved_errno = errno;
    const struct sr_api *preloaded = sr_hooks_prepare();
    int result = preloaded ? preloaded->start(path, options) : sr_self_start(path, options);
    errno = saved_errno;
    return result;
}

int stackreel_stop(void)
{
    int saved_errno = errno;
    const struct sr_api *preloaded = sr_preloaded_api();
    int result = preloaded ? preloaded->stop() : sr_self_stop();
    errno = saved_errno;
    return result;
}
