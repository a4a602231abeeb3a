/* No imported format names its processor, so that is worked out from the memory map. */
#ifndef STACKREEL_ANALYZER_INPUT_IMPORT_MACHINE_H
#define STACKREEL_ANALYZER_INPUT_IMPORT_MACHINE_H

#include "analyzer/input/import/snapshot.h"

/* Sets `machine` if the mappings tell it. Return addresses then lose their signatures. */
void snapshot_find_machine(struct snapshot *snapshot);

#endif
