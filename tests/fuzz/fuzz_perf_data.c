/* perf.data. Whatever it holds, the import must either name the file in an error, or write a log
 * that reads back undamaged. One small program stands for every executable, to be unwound: this
 * machine's, or the one for AArch64 that the seeds' script has left beside the corpus. */
#include <errno.h>

#include "common/memory.h"
#include "recorder/recorder.h"
#include "tests/fuzz/log_check.h"

static char *find_binary(const void *context, const struct reel_module *module)
{
    (void)context;
    if (!(module->flags & REEL_MODULE_MAIN))
        return NULL;
    return module->machine == EM_AARCH64
               ? must_format("%.*saarch64-app",
                             (int)(program_invocation_short_name - program_invocation_name),
                             program_invocation_name)
               : must_copy_text("/bin/true");
}

static char *find_kallsyms(const void *input, const struct build_id *id)
{
    (void)id;
    return must_copy_text(input); /* a seed has such lines after its end */
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char log[64];
    snprintf(log, sizeof log, "/dev/shm/fuzz-perf-data-%d.reel", getpid());
    const char *path = fuzz_file(data, size);
    struct perf_import job = {"input", path, log, NULL, find_binary, find_kallsyms, path};
    struct reel_error error;
    if (recorder_import_perf(&job, &error))
        check_log(log);
    else
        fuzz_check(strncmp(error.message, "input", strlen("input")) == 0);
    unlink(log);
    return 0;
}
