/* The default store: one SQLite file, with the tables and views of schema/. */
#ifndef STACKREEL_ANALYZER_STORE_SQLITE_SQLITE_H
#define STACKREEL_ANALYZER_STORE_SQLITE_SQLITE_H

#include "analyzer/store/store.h"

extern const struct store_type sqlite_store;

#endif
