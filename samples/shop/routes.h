/* What the shop does for a request. */
#ifndef STACKREEL_SAMPLES_SHOP_ROUTES_H
#define STACKREEL_SAMPLES_SHOP_ROUTES_H

#include <stdbool.h>

struct route {
    const char *path;
    char *(*handle)(unsigned id); /* returns a page that the caller frees */
};

/* With `tuned`, the search has no hot spot. */
void open_shop(bool tuned);

/* NULL if there is no such page. */
const struct route *find_route(const char *path);

#endif
