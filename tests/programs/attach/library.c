#include "work.h"

WORK(in_library, 0)
