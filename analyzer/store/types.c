/* The types of store. */
#include "analyzer/store/store.h"
#include "common/text/strings.h"

extern const struct store_type sqlite_store;

/* The last one takes any address that no other does. */
static const struct store_type *const types[] = {&sqlite_store};

const struct store_type *store_type_for(const char *address)
{
    size_t i = 0;
    while (i + 1 < REEL_COUNT_OF(types) && !has_prefix(address, types[i]->prefix))
        i++;
    return types[i];
}
