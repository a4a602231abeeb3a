/* Work in a pid namespace that ticks and the kernel's samples might both count. */
#include "tests/programs/hosts/observe.h"

static void *work_very_briefly(void *unused)
{
    spin(300 * US);
    return unused;
}

static void *run_witness(void *unused)
{
    witness();
    return unused;
}

/* The last thread would begin with ticks, as the others were too short to be sampled. */
static void witness_after_short_threads(void)
{
    for (int i = 0; i < 80; i++)
        run_threads(1, work_very_briefly);
    run_threads(1, run_witness);
}

static int work_as_first_process(void *unused)
{
    witness_after_short_threads();
    return unused != NULL;
}

/* No fork handler runs. */
static void clones_a_namespace(void)
{
    char *stack = map_shared(MIB);
    pid_t child = clone(work_as_first_process, stack + MIB, CLONE_NEWPID | SIGCHLD, NULL);
    CHECK(child > 0 && wait_status(child) == 0);
}

MAIN(SCENARIO(clones_a_namespace), SCENARIO(witness_after_short_threads))
