/* The static library passes the API's calls on to a shared one that `record --pid` injects. */
#include "recorder/host/hooks.h"
#include "recorder/host/kinds.h"

static struct sr_api shared;

/* The program has this copy's numbers for its kinds, and an injected library gives its own. */
static int injected_kind(int kind)
{
    static _Atomic int numbers[MAX_KINDS + 1];
    const char *name, *unit;
    if (!sr_kinds_describe(kind, &name, &unit))
        return 0;
    if (!numbers[kind])
        numbers[kind] = shared.kind(name, unit);
    return numbers[kind];
}

/* It ends in a jump, so the walk starts at the program's call. */
static void sr_pass_event(int kind, int64_t value, unsigned skip)
{
    shared.event(injected_kind(kind), value, skip);
}

static void pass_event_pcs(int kind, int64_t value, unsigned skip, const uintptr_t *pcs, size_t n,
                           unsigned flags)
{
    shared.event_pcs(injected_kind(kind), value, skip, pcs, n, flags);
}

__attribute__((used, visibility("hidden"))) sr_hand_over_function sr_hand_over;

bool sr_hand_over(void *library)
{
    static struct sr_api renumbering;
    if (sr_session_check())
        return false;
    if (sr_hooks_prepare() || !sr_find_shared_api(library, &shared))
        return true;
    renumbering = shared;
    renumbering.kind = sr_kinds_register;
    renumbering.event = sr_pass_event;
    renumbering.event_pcs = pass_event_pcs;
    __atomic_store_n(&sr_preloaded, &renumbering, __ATOMIC_RELEASE);
    return true;
}

/* clang-format off */
__asm__(".pushsection .note.stackreel, \"a\", %note\n"
        ".balign 4\n"
        ".long 2f - 1f, 4, " SR_NUMBER(SR_HAND_OVER_NOTE_TYPE) "\n"
        "1: .asciz \"" SR_HAND_OVER_NOTE "\"\n"
        "2: .balign 4\n"
        ".long sr_hand_over - .\n"
        ".popsection");
/* clang-format on */
