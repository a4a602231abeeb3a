#include "analyzer/store/store.h"

#include <string.h>

#include "analyzer/store/sqlite/sqlite.h"

/* The last one has no prefix, and so takes any path. */
static const struct store_type *const types[] = {&sqlite_store};

const struct store_type *store_type_for(const char *address)
{
    size_t i = 0;
    while (strncmp(address, types[i]->prefix, strlen(types[i]->prefix)) != 0)
        i++;
    return types[i];
}
