/* A log that is being written is shipped block by block, so that a later push can go on where this
 * one stopped. All other inputs take the way that `analyze` takes. So does that log once it has
 * ended, and its result replaces the shipped one if the ring still has as much. */
#include "analyzer/push.h"

#include "analyzer/input/inputs.h"
#include "analyzer/store/clickhouse/push/shipper.h"
#include "analyzer/store/clickhouse/write/upload_store.h"

struct warner {
    warn_function *warn;
};

static void pass_warning(void *context, char *text)
{
    ((struct warner *)context)->warn("%s", text);
    free(text);
}

static bool send_inputs(const struct analysis *analysis, struct upload *upload,
                        struct resolver *resolver, struct reel_error *error)
{
    struct store *store = upload_store(upload);
    struct inputs inputs = {analysis, .resolver = resolver, .writer = store_writer_create(store)};
    struct warner warner = {upload->sender.target->warn};
    bool ok = inputs_add_all(&inputs, pass_warning, &warner, error);
    if (ok)
        store_writer_finish(inputs.writer, resolver);
    store_writer_destroy(inputs.writer);
    courier_wait(upload->courier);
    if (ok && inputs.has_raw_stacks && upload->modules.sum > 0)
        resolver_check_rules(resolver, pass_warning, &warner);
    return store_check(store, error) && ok;
}

static bool send_all(const struct analysis *analysis, struct upload *upload,
                     struct resolver *resolver, struct reel_error *error)
{
    bool follows = upload->sender.target->follows;
    for (size_t i = 0; i < analysis->inputs.count; i++) {
        const char *path = analysis->inputs.items[i];
        if ((follows || input_type_of(path) == INPUT_LOG) &&
            !ship_log(path, upload, resolver, error))
            return false;
        if (follows && upload->shipped.count && input_type_of(path) != INPUT_LOG)
            return true; /* it has been removed */
    }
    return send_inputs(analysis, upload, resolver, error);
}

bool push(const struct analysis *analysis, const struct push_target *target,
          struct reel_error *error)
{
    end_when_any_allocation_fails();
    struct resolver *resolver = resolver_create(&analysis->symbols, error);
    if (!resolver)
        return false;
    struct upload *upload = upload_create(target, &analysis->names, resolver);
    bool ok =
        store_check(upload_store(upload), error) && send_all(analysis, upload, resolver, error);
    if (ok && target->advice)
        report_modules(&upload->modules, target->advice);
    upload_destroy(upload);
    resolver_destroy(resolver);
    return ok;
}
