#include "analyzer/follow/accounts.h"

#include "analyzer/input/coverage.h"
#include "common/memory.h"
#include "format/catalog.h"

enum {
    CLOSING_STEP = 256 /* processes */
};

struct rise {
    int64_t bytes, at_start, highest;
};

struct account {
    struct reel_process *process; /* held */
    struct reel_usage first, last;
    int64_t sampled_ns, unread_ns; /* up to the last reading, and since */
    struct reel_usage first_memory;
    int64_t growth;
    struct rise levels[2]; /* the heap's and the mappings' */
};

static struct account *account_of(struct accounts *accounts, struct reel_process *process)
{
    uint64_t hash = reel_hash_word((uintptr_t)process);
    struct account *account = (struct account *)reel_table_find(&accounts->processes, hash);
    if (!account) {
        must(account = reel_table_add_new(&accounts->processes, hash, sizeof *account));
        account->process = reel_hold(process);
        account->first.time_ns = account->first_memory.time_ns = FOREVER;
    }
    return account;
}

void accounts_add_usage(struct accounts *accounts, const struct reel_usage *usage)
{
    struct account *account = account_of(accounts, usage->process);
    if (!account->first.process)
        account->first = *usage;
    account->last = *usage;
    account->sampled_ns = saturating_add(account->sampled_ns, account->unread_ns);
    account->unread_ns = 0;
    if (!usage->anonymous_bytes)
        return;
    accounts->knows_memory = true;
    if (!account->first_memory.process)
        account->first_memory = *usage;
    account->growth =
        MAX(account->growth, usage->anonymous_bytes - account->first_memory.anonymous_bytes);
}

void accounts_add_sample(struct accounts *accounts, const struct reel_event *sample)
{
    struct account *account = account_of(accounts, sample->thread->process);
    int64_t *sum =
        sample->time_ns <= account->last.time_ns ? &account->sampled_ns : &account->unread_ns;
    if (sample->time_ns > account->first.time_ns)
        *sum = saturating_add(*sum, sample->value);
}

void accounts_change_level(struct accounts *accounts, bool is_mapped, struct reel_process *process,
                           int64_t time_ns, int64_t bytes)
{
    struct account *account = account_of(accounts, process);
    struct rise *level = &account->levels[is_mapped];
    level->bytes = saturating_add(level->bytes, bytes);
    if (time_ns < account->first_memory.time_ns)
        level->at_start = saturating_add(level->at_start, bytes);
    level->highest = MAX(level->highest, saturating_add(level->bytes, -level->at_start));
}

static void add_account(struct account_sums *sums, const struct account *account)
{
    sums->sampled_ns = saturating_add(sums->sampled_ns, account->sampled_ns);
    sums->clock_ns =
        saturating_add(sums->clock_ns, MAX(0, account->last.cpu_ns - account->first.cpu_ns));
    if (account->growth < LEAST_GROWTH)
        return;
    sums->growth = saturating_add(sums->growth, account->growth);
    int64_t rise = 0;
    for (size_t i = 0; i < REEL_COUNT_OF(account->levels); i++) {
        rise = saturating_add(rise, account->levels[i].highest);
        sums->explained[i] = saturating_add(sums->explained[i], MIN(rise, account->growth));
    }
}

struct closing {
    struct account_sums *sums;
    int64_t ended_by_ns;
};

static bool keep_if_running(uintptr_t item, void *context)
{
    const struct closing *closing = context;
    struct account *account = (struct account *)item;
    if (!reel_process_has_ended(account->process, closing->ended_by_ns))
        return true;
    add_account(closing->sums, account);
    reel_release(account->process);
    free(account);
    return false;
}

void accounts_tidy_up(struct accounts *accounts, int64_t ended_by_ns)
{
    if (accounts->processes.count < accounts->close_at)
        return;
    reel_table_filter(&accounts->processes, keep_if_running,
                      &(struct closing){&accounts->closed, ended_by_ns});
    accounts->close_at = 2 * accounts->processes.count + CLOSING_STEP;
}

struct account_sums accounts_sum(const struct accounts *accounts)
{
    struct account_sums sums = accounts->closed;
    REEL_TABLE_FOR_EACH (struct account, account, &accounts->processes)
        add_account(&sums, account);
    return sums;
}

size_t accounts_list_coverages(const struct accounts *accounts, struct account_basis basis,
                               struct coverage coverages[MOST_ACCOUNT_COVERAGES])
{
    struct account_sums sums = accounts_sum(accounts);
    struct coverage cpu = {builtins[BUILTIN_CPU].kind.name, sums.sampled_ns, sums.clock_ns, false};
    if (basis.cpu_used_ns)
        cpu = (struct coverage){cpu.kind, basis.cpu_ns, basis.cpu_used_ns, false};
    size_t count = 0;
    if (basis.has_cpu && cpu.expected)
        coverages[count++] = cpu;
    if (basis.has_heap && accounts->knows_memory)
        coverages[count++] = (struct coverage){builtins[BUILTIN_INUSE].kind.name, sums.explained[0],
                                               sums.growth, false};
    if (basis.has_mappings && accounts->knows_memory)
        coverages[count++] =
            (struct coverage){MAPPED_COVERAGE, sums.explained[1], sums.growth, false};
    return count;
}

void accounts_clear(struct accounts *accounts)
{
    REEL_TABLE_FOR_EACH (struct account, account, &accounts->processes)
        reel_release(account->process);
    reel_table_deinit_items(&accounts->processes);
    *accounts = (struct accounts){0};
}
