// What --dump asks of the passes.
#ifndef TWILL_IR_DUMP_H
#define TWILL_IR_DUMP_H

#include "base/text.h"

#include <string.h>

// A pass of that name prints its result to `out`. A zeroed Dump asks for nothing.
typedef struct Dump {
    const char *pass;
    Text *out;
} Dump;

static inline bool dump_wants(Dump dump, const char *pass) {
    return dump.pass && !strcmp(dump.pass, pass);
}

// How each table of passes names one to the user.
typedef struct PassName {
    const char *name, *summary;
} PassName;

#endif
