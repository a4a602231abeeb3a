#include "recorder/host/interpose/futex.h"

#include "common/table.h"
#include "recorder/host/session.h"

/* The usual mutex, as Rust's and GLib's, is 0 when free, 1 when held and 2 when others wait. */
#define CONTENDED 2u

/* Rust's RwLock has a bit for waiting readers, one for waiting writers, and a count of holders. */
#define READERS_WAITING (1u << 30)
#define WRITERS_WAITING (1u << 31)
#define WRITE_LOCKED (READERS_WAITING - 1)
#define MOST_READERS 4096u

#define REMEMBERED_COUNTERS 256

/* A condition variable's counter passes 2 as well, but has mostly been waited for at 0 or 1. */
static bool is_counter(uintptr_t word, uint32_t expected)
{
    static _Atomic uintptr_t counters[REMEMBERED_COUNTERS];
    _Atomic uintptr_t *entry = &counters[reel_hash_word(word) % REMEMBERED_COUNTERS];
    if (expected < CONTENDED && *entry != word)
        *entry = word;
    return *entry == word;
}

/* With all bits set it might be one too, but that is also how a parked thread waits. */
static bool is_waiting_reader(uint32_t expected)
{
    return expected == (READERS_WAITING | WRITE_LOCKED) ||
           expected - (READERS_WAITING | WRITERS_WAITING) < MOST_READERS;
}

enum wait_kind sr_futex_wait_kind(uintptr_t word, uint32_t expected)
{
    bool is_lock =
        is_waiting_reader(expected) || (!is_counter(word, expected) && expected == CONTENDED);
    return is_lock ? WAIT_MUTEX : WAIT_BLOCK;
}
