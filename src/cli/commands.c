#include "commands.h"

#include <limits.h>
#include <string.h>

#define ADAPT(name, ...)                                                                                     \
    static TwillStatus name(Twill *twill, const char *const *paths, int count) {                             \
        (void)paths, (void)count;                                                                            \
        return twill_##name(__VA_ARGS__);                                                                    \
    }

ADAPT(compile, twill, paths[0])
ADAPT(run, twill, paths[0])
ADAPT(verify, twill, paths[0], paths[1])
ADAPT(explain, twill, paths[0])
ADAPT(bench, twill, paths[0])
ADAPT(replay, twill, paths[0], count > 1 ? paths[1] : NULL)
ADAPT(calibrate, twill)

const Command COMMANDS[] = {
    {"", "FILE [-o OUTPUT]", "solve, and emit CUDA or another kind of output", TWILL_FOR_COMPILE, 1, 1, NULL,
     compile},
    {"run", "FILE", "also compile, execute and check the result", TWILL_FOR_RUN, 1, 1, "run takes one file",
     run},
    {"verify", "FILE SCHEDULE.json", "check a schedule, with no solver", TWILL_FOR_VERIFY, 2, 2,
     "verify takes a file and a schedule", verify},
    {"explain", "FILE", "say what sets the interval, and what would help", TWILL_FOR_EXPLAIN, 1, 1,
     "explain takes one file", explain},
    {"compare", "FILE...", "put the strategies side by side", TWILL_FOR_COMPARE, 1, INT_MAX,
     "compare takes one file or more", twill_compare},
    {"bench", "FILE", "check the result, and time the kernel on a GPU", TWILL_FOR_BENCH, 1, 1,
     "bench takes one file", bench},
    {"replay", "FILE [LAUNCH.yaml]", "simulate the machine code, cycle by cycle", TWILL_FOR_REPLAY, 1, 2,
     "replay takes a kernel file, or a cubin and a launch file", replay},
    {"tune", "FILE [RESULT...]", "search a kernel's params, or merge results", TWILL_FOR_TUNE, 1, INT_MAX,
     "tune takes a file", twill_tune},
    {"calibrate", "[-o MACHINE.yaml]", "measure a GPU's rates and latencies", TWILL_FOR_CALIBRATE, 0, 0,
     "calibrate takes no file; write to one with -o", calibrate},
    {0},
};

const Command *command_named(const char *word) {
    for (const Command *command = COMMANDS + 1; command->word; command++)
        if (!strcmp(command->word, word))
            return command;
    return NULL;
}
