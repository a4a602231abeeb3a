#include "tests/model/memory.h"

#include <string.h>

#include "common/table.h"
#include "tests/model/undo.h"

enum {
    MOST_VARIABLES = 24,
    MOST_STORES = 32,
    CELL_COUNT = 1 << 16,
};

/* A vector clock. A thread's own time is 1 at first, and rises after each of its releases. */
struct clock {
    uint8_t of[MODEL_THREADS];
};

struct store {
    uint64_t value;
    uint16_t id;           /* 0 for the variable's first value */
    uint8_t promiser;      /* plus one, until the promise is kept */
    bool is_update;        /* it read the store before it, so none may come between */
    struct clock released; /* what an acquire that reads it gains */
    struct clock seen;     /* when each thread first read or made it, or 0 */
};

struct variable {
    void *address;
    unsigned count;
    struct store stores[MOST_STORES];
};

/* When each thread last accessed one plain byte, or 0. */
struct cell {
    const void *address;
    struct clock loaded, stored;
};

static struct view {
    struct clock others;
    uint8_t release_count, store_count;
    bool has_promise;
    uint64_t history;
} views[MODEL_THREADS];

static struct variable variables[MOST_VARIABLES];
static struct cell cells[CELL_COUNT];

static uint8_t time_known(unsigned thread, unsigned other)
{
    return other == thread ? views[thread].release_count + 1 : views[thread].others.of[other];
}

static struct clock clock_of(unsigned thread)
{
    struct clock clock = views[thread].others;
    clock.of[thread] = time_known(thread, thread);
    return clock;
}

static void advance(struct clock *clock, struct clock to)
{
    for (unsigned i = 0; i < MODEL_THREADS; i++)
        clock->of[i] = clock->of[i] > to.of[i] ? clock->of[i] : to.of[i];
}

static uint64_t read_directly(const struct access *access)
{
    uint64_t value = 0;
    memcpy(&value, access->address, access->size);
    return value;
}

static void write_directly(const struct access *access, uint64_t value)
{
    undo_save(access->address, access->size);
    memcpy(access->address, &value, access->size);
}

static struct variable *variable_of(const struct access *access)
{
    size_t i = 0;
    while (variables[i].address && variables[i].address != access->address)
        require_room(++i, MOST_VARIABLES - 1, "variables");
    if (!variables[i].address) {
        undo_save(&variables[i], sizeof variables[i]);
        variables[i] = (struct variable){access->address, 1, {{.value = read_directly(access)}}};
    }
    return &variables[i];
}

static bool stores_over(const struct access *access, uint64_t old)
{
    return access->operation != OP_LOAD &&
           (access->operation != OP_COMPARE_EXCHANGE || old == access->expected);
}

static uint64_t result_of(const struct access *access, uint64_t old)
{
    uint64_t result = access->operation == OP_ADD   ? old + access->operand
                      : access->operation == OP_AND ? old & access->operand
                      : access->operation == OP_OR  ? old | access->operand
                                                    : access->operand;
    return result & UINT64_MAX >> (64 - 8 * access->size);
}

uint64_t memory_perform_alone(const struct access *access)
{
    uint64_t old = read_directly(access);
    if (stores_over(access, old))
        write_directly(access, result_of(access, old));
    return old;
}

unsigned memory_newest(const struct access *access)
{
    return variable_of(access)->count - 1;
}

uint64_t memory_value(const struct access *access, unsigned place)
{
    return variable_of(access)->stores[place].value;
}

bool memory_would_store(const struct access *access, unsigned place)
{
    return stores_over(access, memory_value(access, place));
}

/* Whether it was read or made by something that happens before the thread's next access. */
static bool is_known(unsigned thread, const struct store *store)
{
    for (unsigned other = 0; other < MODEL_THREADS; other++)
        if (store->seen.of[other] && store->seen.of[other] <= time_known(thread, other))
            return true;
    return false;
}

static bool keeps_promise(unsigned thread, const struct access *access, unsigned place)
{
    const struct variable *variable = variable_of(access);
    const struct store *next = &variable->stores[place + 1];
    return place + 1 < variable->count && next->promiser == thread + 1 && !access->releases &&
           next->is_update == (access->operation != OP_STORE) &&
           next->value == result_of(access, variable->stores[place].value);
}

bool memory_allows(unsigned thread, const struct access *access, unsigned place)
{
    const struct variable *variable = variable_of(access);
    for (unsigned i = 0; i < variable->count; i++)
        if (i > place ? is_known(thread, &variable->stores[i])
                      : variable->stores[i].promiser == thread + 1)
            return false;
    return !memory_would_store(access, place) || place + 1 == variable->count ||
           !variable->stores[place + 1].is_update || keeps_promise(thread, access, place);
}

static void see(unsigned thread, struct store *store)
{
    store->seen.of[thread] = store->seen.of[thread] ?: time_known(thread, thread);
    memory_note(thread, store->id);
}

/* An update hands on what the store before it released. */
static struct store *insert(unsigned thread, const struct access *access, unsigned place)
{
    struct variable *variable = variable_of(access);
    struct store *before = &variable->stores[place], *store = before + 1;
    require_room(variable->count, MOST_STORES - 1, "stores");
    memmove(store + 1, store, (variable->count++ - place - 1) * sizeof *store);
    bool is_update = access->operation != OP_STORE;
    *store = (struct store){.value = result_of(access, before->value),
                            .id = (uint16_t)(thread << 8 | ++views[thread].store_count),
                            .is_update = is_update,
                            .released = is_update ? before->released : (struct clock){{0}}};
    write_directly(access, variable->stores[variable->count - 1].value);
    return store;
}

static void save(unsigned thread, struct variable *variable)
{
    undo_save(&views[thread], sizeof views[thread]);
    undo_save(variable,
              offsetof(struct variable, stores) + (variable->count + 1) * sizeof *variable->stores);
}

void memory_perform(unsigned thread, const struct access *access, unsigned place)
{
    struct variable *variable = variable_of(access);
    struct view *view = &views[thread];
    bool is_store = memory_would_store(access, place);
    save(thread, variable);
    if (access->operation != OP_STORE) {
        bool has_failed = !is_store && access->operation == OP_COMPARE_EXCHANGE;
        see(thread, &variable->stores[place]);
        if (has_failed ? access->failure_acquires : access->acquires)
            advance(&view->others, variable->stores[place].released);
    }
    if (!is_store)
        return;
    bool was_promised = keeps_promise(thread, access, place);
    struct store *store =
        was_promised ? &variable->stores[place + 1] : insert(thread, access, place);
    view->has_promise &= !was_promised;
    store->promiser = 0;
    see(thread, store);
    if (access->releases) {
        advance(&store->released, clock_of(thread));
        view->release_count++;
    }
}

void memory_promise(unsigned thread, const struct access *access)
{
    save(thread, variable_of(access));
    insert(thread, access, memory_newest(access))->promiser = (uint8_t)(thread + 1);
    views[thread].has_promise = true;
}

bool memory_has_promise(unsigned thread)
{
    return views[thread].has_promise;
}

/* A byte keeps its cell for the whole search. */
static struct cell *cell_of(const void *address)
{
    static size_t used_count;
    size_t i = (uintptr_t)address * 0x9e37 % CELL_COUNT;
    while (cells[i].address && cells[i].address != address)
        i = (i + 1) % CELL_COUNT;
    if (!cells[i].address)
        require_room(++used_count, CELL_COUNT, "plain bytes");
    cells[i].address = address;
    return &cells[i];
}

bool memory_access_plainly(unsigned thread, const void *address, size_t size, bool is_store)
{
    struct clock now = clock_of(thread);
    bool is_ordered = true;
    for (size_t i = 0; i < size; i++) {
        struct cell *cell = cell_of((const char *)address + i);
        for (unsigned other = 0; other < MODEL_THREADS; other++)
            is_ordered &= cell->stored.of[other] <= now.of[other] &&
                          (!is_store || cell->loaded.of[other] <= now.of[other]);
        uint8_t *time = &(is_store ? &cell->stored : &cell->loaded)->of[thread];
        if (*time != now.of[thread])
            undo_save(time, sizeof *time);
        *time = now.of[thread];
    }
    return is_ordered;
}

void memory_join(unsigned thread, unsigned ended)
{
    memory_note(thread, ended);
    advance(&views[thread].others, clock_of(ended));
}

void memory_note(unsigned thread, uint64_t event)
{
    undo_save(&views[thread], sizeof views[thread]);
    views[thread].history = reel_hash_word(views[thread].history + event + 1);
}

uint64_t memory_digest(void)
{
    uint64_t digest = 0;
    for (unsigned thread = 0; thread < MODEL_THREADS; thread++)
        digest = reel_hash_word(digest + views[thread].history + 1);
    /* A sum, as the variables are listed in the order in which they were met. */
    for (const struct variable *variable = variables; variable->address; variable++) {
        uint64_t order = (uintptr_t)variable->address;
        for (unsigned i = 1; i < variable->count; i++)
            order = reel_hash_word(reel_hash_word(order + variable->stores[i].id) +
                                   variable->stores[i].value);
        digest += variable->count > 1 ? order : 0;
    }
    return digest;
}
