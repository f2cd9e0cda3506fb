// The ending of a noun that follows a count.
#ifndef TWILL_BASE_PLURAL_H
#define TWILL_BASE_PLURAL_H

#include <stdbool.h>

#include <stdint.h>

static inline const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

// What comes before the item at `index` in "a, b and c". `last_word` is " and " or " or ".
static inline const char *list_separator(int index, bool is_last, const char *last_word) {
    if (!index)
        return "";
    return is_last ? last_word : ", ";
}

#endif
