#include "analyzer/stacks/wait_kinds.h"

#include <fnmatch.h>

/* Through these, a library's locks and its other waits alike reach the kernel. */
static const char *const shared_paths[] = {
    "std::sys*::futex_wait*",
    "parking_lot_core::*",
    "<parking_lot_core::*",
    "parking_lot::raw_rwlock::RawRwLock::lock_common*",
    "absl::*synchronization_internal::*",
    "AbslInternalPerThreadSemWait*",
    "absl::*Mutex::DecrementSynchSem",
    "absl::*Mutex::Block",
    "absl::*Mutex::LockSlowLoop",
    "libabsl_synchronization.so*", /* cold parts, which have no symbol */
    NULL,
};

static const char *const locks[] = {
    "std::sys*::Mutex::lock*",
    "std::sys*::RwLock::*",
    "<std::sys*::Mutex>::lock*",
    "<std::sys*::RwLock>::*",
    "*::RawMutex*", /* parking_lot's, and those that others build on its core */
    "*::RawRwLock*",
    "absl::*Mutex::*Lock*",
    "absl::*base_internal::SpinLock*",
    "AbslInternalSpinLockDelay*",
    "base::internal::SpinLockDelay",
    "g_mutex_lock*",
    "g_bit_lock*",
    "g_pointer_bit_lock*",
    "QBasicMutex::lockInternal",
    NULL,
};

/* These wait for a condition by way of a lock's own functions. */
static const char *const conditional_locks[] = {"absl::*Mutex::*LockWhen*",
                                                "absl::*Notification::Wait*", NULL};

/* Each makes the futex call itself. One that might take a lock of the C library must not be here.
 */
static const char *const idle_waits[] = {
    "std::sys*::Condvar::wait*",
    "std::sys*::Once::*",
    "std::sys*::Parker::park*",
    "<std::sys*::Condvar>::wait*",
    "<std::sys*::Once>::*",
    "<std::sys*::Parker>::park*",
    "std::thread::*park",
    "std::thread::*park_timeout",
    "<std::thread::*>::park*",
    "*parking_lot::condvar::Condvar*",
    "std::__atomic_futex_unsigned_base::*",
    "std::__detail::*__platform_wait*",
    "std::__detail::__wait_impl",
    "std::__detail::__wait_until_impl",
    "std::__1::__atomic_wait_global_table*",
    "std::__1::__atomic_wait_native*",
    "std::__1::__libcpp_*_wait_on_address",
    "std::__1::__libcpp_atomic_wait",
    "g_cond_wait*",
    NULL,
};

static bool is_among(const char *const *patterns, const struct frame *frame)
{
    while (*patterns && fnmatch(*patterns, frame->location->function, 0) != 0)
        patterns++;
    return *patterns;
}

const struct kind *wait_kind_of(const struct frame_span *stack)
{
    size_t depth = 0;
    while (depth < stack->count && is_among(shared_paths, &stack->frames[depth]))
        depth++;
    if (depth == stack->count || (stack->frames[depth].flags & FRAME_UNNAMED))
        return NULL;
    for (size_t i = depth; depth && i < stack->count; i++)
        if (is_among(conditional_locks, &stack->frames[i]))
            return &builtins[BUILTIN_BLOCK].kind;
    if (is_among(locks, &stack->frames[depth]))
        return &builtins[BUILTIN_MUTEX].kind;
    return depth || is_among(idle_waits, stack->frames) ? &builtins[BUILTIN_BLOCK].kind : NULL;
}
