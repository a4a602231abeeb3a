#include "recorder/host/thread.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "recorder/host/memory.h"

__thread struct sr_tls sr_tls __attribute__((tls_model("initial-exec")));
struct sr_thread *_Atomic sr_all_threads;
_Atomic uint32_t sr_names_version;

static pthread_key_t exit_key;
static void (*end_thread)(struct sr_thread *thread);

/* A lock-free stack. States are never unmapped, and a count above the pointer defeats ABA. */
static _Atomic uint64_t free_threads;
#define POINTER_BITS ((UINT64_C(1) << 48) - 1)

static uint64_t next_top(uint64_t top, const struct sr_thread *thread)
{
    return ((top | POINTER_BITS) + 1) | (uintptr_t)thread;
}

static struct sr_thread *pop_free(void)
{
    uint64_t top = free_threads;
    for (struct sr_thread *thread; (thread = (struct sr_thread *)(top & POINTER_BITS));)
        if (atomic_compare_exchange_weak(&free_threads, &top, next_top(top, thread->next_free)))
            return thread;
    return NULL;
}

void sr_thread_give_back(struct sr_thread *thread)
{
    uint64_t top = free_threads;
    do
        thread->next_free = (struct sr_thread *)(top & POINTER_BITS);
    while (!atomic_compare_exchange_weak(&free_threads, &top, next_top(top, thread)));
}

static void reset_workspace(struct sr_workspace *workspace)
{
    workspace->busy = false;
    workspace->writer.serial = 0;
}

static struct sr_thread *make_state(void)
{
    struct sr_thread *thread = sr_memory_take(sizeof *thread);
    if (!thread)
        return NULL;
    static _Atomic uint32_t state_count;
    thread->number = state_count++;
    thread->cpu.timer = -1;
    thread->next_of_all = sr_all_threads;
    while (!atomic_compare_exchange_weak(&sr_all_threads, &thread->next_of_all, thread))
        continue;
    return thread;
}

struct sr_thread *sr_thread_take(void)
{
    struct sr_thread *thread = pop_free() ?: make_state();
    if (!thread)
        return NULL;
    for (int i = 0; i < SR_EVENT_WORKSPACES; i++)
        reset_workspace(&thread->workspaces[i]);
    reset_workspace(&thread->tick_workspace);
    thread->serial = 0;
    thread->wait = (struct sr_wait){0};
    thread->spans.session = thread->spans.lost_level = 0;
    thread->polls = (struct sr_polls){0};
    thread->cpu = (struct sr_cpu_clock){.timer = -1};
    thread->program_stack = (stack_t){0};
    thread->exit_rounds = 0;
    thread->labels.session = 0;
    thread->labels.changing = false;
    return thread;
}

static void on_thread_exit(void *state)
{
    struct sr_thread *thread = state;
    /* Asking for the later rounds keeps the program's own destructors in the profile. */
    if (thread->exit_rounds-- > 0 && pthread_setspecific(exit_key, thread) == 0)
        return;
    int saved_errno = errno;
    end_thread(thread);
    sr_tls.thread = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    sr_thread_give_back(thread);
    errno = saved_errno;
}

bool sr_threads_init(void (*on_end)(struct sr_thread *thread))
{
    end_thread = on_end;
    return pthread_key_create(&exit_key, on_thread_exit) == 0;
}

void sr_thread_adopt(struct sr_thread *thread)
{
    /* A signal handler may have given the thread a state already. */
    struct sr_thread *none = NULL;
    if (!__atomic_compare_exchange_n(&sr_tls.thread, &none, thread, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST)) {
        sr_thread_give_back(thread);
        return;
    }
    thread->tid = SR_TID_UNREAD; /* so that others wait for this first call too */
    thread->tid = (uint32_t)gettid();
    /* glibc allocates for all but its first 32 keys, which a signal handler must not. */
    if (exit_key < 32 || thread->exit_rounds)
        pthread_setspecific(exit_key, thread);
}

struct sr_thread *sr_thread_create(void)
{
    struct sr_thread *thread = sr_tls.is_collector ? NULL : sr_thread_take();
    if (!thread || sr_tls.exited)
        return thread;
    sr_thread_adopt(thread);
    return sr_tls.thread;
}

bool sr_thread_refresh(struct sr_thread *thread, uint32_t serial)
{
    if (thread->serial != serial) {
        thread->tid = (uint32_t)gettid();
        thread->wait.frame = 0;
    }
    char name[THREAD_NAME_SIZE] = "";
    thread->names_version = sr_names_version;
    sr_call(SYS_prctl, PR_GET_NAME, (long)name);
    bool is_renamed = memcmp(name, thread->name, sizeof name) != 0;
    if (is_renamed) {
        memcpy(thread->name, name, sizeof name);
        thread->version++;
    }
    thread->serial = serial;
    return is_renamed;
}

bool sr_workspace_prepare(struct sr_workspace *workspace)
{
    uint32_t capacity = sr_session.settings.options.max_depth;
    size_t walker_size = (sr_walker_size() + 63) & ~(size_t)63;
    if (workspace->room < capacity) {
        struct sr_walker *walker = sr_memory_take(walker_size + 2 * sizeof(uint64_t) * capacity);
        if (!walker)
            return false;
        workspace->walker = walker;
        workspace->room = capacity;
        workspace->stack_pointers = NULL;
        workspace->python = NULL;
    }
    workspace->capacity = capacity;
    workspace->frames = (uint64_t *)((char *)workspace->walker + walker_size);
    workspace->last_frames = workspace->frames + capacity;
    sr_walker_init(workspace->walker);
    return true;
}
