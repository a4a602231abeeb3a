#ifndef STACKREEL_COMMON_SEARCH_H
#define STACKREEL_COMMON_SEARCH_H

#include <stddef.h>

/* Binary search. Of `count` items, those for which `condition` holds come first; the result is how
 * many they are. The condition is an expression of `index`, which this declares:
 *
 *     size_t first_past = partition_point(i, count, ranges[i].end <= address); */
#define partition_point(index, count, condition)                                                   \
    ({                                                                                             \
        size_t low_ = 0, high_ = (count);                                                          \
        while (low_ < high_) {                                                                     \
            size_t(index) = low_ + (high_ - low_) / 2;                                             \
            if (condition)                                                                         \
                low_ = (index) + 1;                                                                \
            else                                                                                   \
                high_ = (index);                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })

#endif
