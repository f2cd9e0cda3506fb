#include "results/ncu.h"

#include "base/file.h"
#include "base/number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OF_PEAK ".avg.pct_of_peak_sustained_elapsed"

// Both sm_90 and sm_100 have each of these metrics. `unit` is ours, spelt as ncu would.
static const struct {
    const char *name, *metric, *unit;
} COUNTERS[] = {
    {"ncu_ms", "gpu__time_duration.sum", "ms"},
    {"ncu_cycles", "sm__cycles_elapsed.max", "cycle"},
    {"ncu_clock_mhz", "sm__cycles_elapsed.avg.per_second", "Mhz"},
    {"ncu_occupancy_pct", "sm__warps_active.avg.pct_of_peak_sustained_active", "%"},
    {"ncu_sm_pct", "sm__throughput" OF_PEAK, "%"},
    {"ncu_issue_pct", "smsp__issue_active" OF_PEAK, "%"},
    {"ncu_tensor_pct", "sm__pipe_tensor_cycles_active" OF_PEAK, "%"},
    {"ncu_fma_pct", "sm__pipe_fma_cycles_active" OF_PEAK, "%"},
    {"ncu_alu_pct", "sm__pipe_alu_cycles_active" OF_PEAK, "%"},
    {"ncu_sfu_pct", "sm__inst_executed_pipe_xu" OF_PEAK, "%"},
    {"ncu_lsu_pct", "sm__inst_executed_pipe_lsu" OF_PEAK, "%"},
    {"ncu_l1_pct", "l1tex__throughput" OF_PEAK, "%"},
    {"ncu_l2_pct", "lts__throughput" OF_PEAK, "%"},
    {"ncu_dram_pct", "gpu__dram_throughput" OF_PEAK, "%"},
    {"ncu_l2_hit_pct", "lts__t_sector_hit_rate.pct", "%"},
    {"ncu_instructions", "smsp__inst_executed.sum", "inst"},
    {"ncu_l1_sectors", "l1tex__t_sectors.sum", "sector"},
    {"ncu_l2_read_sectors", "lts__t_sectors_op_read.sum", "sector"},
    {"ncu_l2_write_sectors", "lts__t_sectors_op_write.sum", "sector"},
    {"ncu_dram_read_bytes", "dram__bytes_read.sum", "byte"},
    {"ncu_dram_write_bytes", "dram__bytes_write.sum", "byte"},
    {"ncu_bank_conflicts", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", ""},
};
_Static_assert(COUNT_OF(COUNTERS) == NCU_COUNTERS, "ncu.h counts them");

typedef VEC(const char *) Words;

const char *ncu_counter_name(int counter) {
    return COUNTERS[counter].name;
}

void ncu_exec(Arena *arena, const char *kernel, const char *const *command, int output) {
    Text metrics = {.arena = arena};
    for (int i = 0; i < NCU_COUNTERS; i++)
        text_printf(&metrics, "%s%s", i ? "," : "", COUNTERS[i].metric);
    const char *const options[] = {"ncu",
                                   "--config-file=0",
                                   "--csv",
                                   "--page=raw",
                                   "--print-units=base",
                                   "--clock-control=none",
                                   "--launch-count=1",
                                   "--kernel-name",
                                   kernel,
                                   "--metrics",
                                   text_string(&metrics)};
    Words words = {0};
    for (int i = 0; i < COUNT_OF(options); i++)
        VEC_PUSH(arena, &words, options[i]);
    do
        VEC_PUSH(arena, &words, *command);
    while (*command++);
    setenv("LC_ALL", "C", 1); // its numbers follow the locale
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execvp("ncu", (char **)words.at);
    execv(arena_printf(arena, "%s/bin/ncu", cuda_home()), (char **)words.at);
}

// One line of fields, each between quotes. Gives none for any other line. `at` moves to the next line.
static Words read_line(Arena *arena, const char **at) {
    Words fields = {0};
    const char *next = *at, *end = next + strcspn(next, "\r\n");
    *at = end + strspn(end, "\r\n");
    while (next < end && *next == '"') {
        Text field = {.arena = arena};
        for (next++; next < end && (*next != '"' || *++next == '"'); next++)
            text_bytes(&field, next, 1);
        VEC_PUSH(arena, &fields, text_string(&field));
        next += *next == ',';
    }
    return fields;
}

// Commas may part the whole digits into threes. Any other comma may be a decimal one, so that gives a NaN.
static double read_value(Arena *arena, const char *text) {
    Text digits = {.arena = arena};
    size_t whole = strspn(text, "0123456789,");
    bool grouped = memchr(text, ',', whole);
    for (size_t i = 0; i < whole; i++) {
        if (grouped && (text[i] == ',') != (i && (whole - i) % 4 == 0))
            return NAN;
        text_bytes(&digits, text + i, text[i] != ',');
    }
    text_add(&digits, text + whole);
    char *end;
    double value = decimal_read(text_string(&digits), &end);
    return whole && !*end ? value : NAN;
}

typedef struct Unit {
    const char *base;
    double factor;
} Unit;

// Prefixes are powers of 1000. Older versions write "usecond" and "cycle/nsecond", newer "us" and "Ghz".
static Unit read_unit(Arena *arena, const char *text) {
    static const char *const BASES[][2] = {{"s", "s"},          {"second", "s"},  {"hz", "cycle/s"},
                                           {"cycle", "cycle"},  {"byte", "byte"}, {"inst", "inst"},
                                           {"sector", "sector"}};
    static const char PREFIXES[] = "num.KMGT";
    static const double FACTORS[] = {1e-9, 1e-6, 1e-3, NAN, 1e3, 1e6, 1e9, 1e12};
    const char *slash = strchr(text, '/'), *prefix = *text ? strchr(PREFIXES, *text) : NULL;
    if (slash && !strchr(slash + 1, '/')) {
        Unit over = read_unit(arena, arena_string(arena, text, (size_t)(slash - text)));
        Unit under = read_unit(arena, slash + 1);
        return (Unit){arena_printf(arena, "%s/%s", over.base, under.base), over.factor / under.factor};
    }
    for (int i = 0; i < COUNT_OF(BASES); i++)
        if (!strcmp(text, BASES[i][0]))
            return (Unit){BASES[i][1], 1};
        else if (prefix && !strcmp(text + 1, BASES[i][0]))
            return (Unit){BASES[i][1], FACTORS[prefix - PREFIXES]};
    return (Unit){text, 1};
}

static double convert(Arena *arena, double value, const char *from, const char *to) {
    Unit given = read_unit(arena, from), wanted = read_unit(arena, to);
    return strcmp(given.base, wanted.base) ? NAN : value * given.factor / wanted.factor;
}

// What ncu said was wrong, or else the profiled command.
static const char *complaint(Arena *arena, const char *output) {
    const char *line = strstr(output, "==ERROR== ");
    line = line ? line + strlen("==ERROR== ") : strstr(output, "error: ");
    return line ? arena_printf(arena, "ncu: %.*s", (int)strcspn(line, "\r\n"), line) : "ncu gave no counters";
}

// Among other lines, the raw page has one of names, one of units, and one of values for each launch.
const char *ncu_parse(Arena *arena, const char *output, double counters[NCU_COUNTERS]) {
    Words rows[3] = {0};
    const char *at = output;
    for (int found = 0; found < COUNT_OF(rows) && *at;) {
        Words fields = read_line(arena, &at);
        if (fields.count && (found ? fields.count == rows[0].count : !strcmp(fields.at[0], "ID")))
            rows[found++] = fields;
    }
    bool any = false;
    for (int i = 0; i < NCU_COUNTERS; i++) {
        counters[i] = NAN;
        for (int column = 0; column < rows[2].count; column++)
            if (!strcmp(rows[0].at[column], COUNTERS[i].metric))
                counters[i] = convert(arena, read_value(arena, rows[2].at[column]), rows[1].at[column],
                                      COUNTERS[i].unit);
        any |= !isnan(counters[i]);
    }
    return any ? NULL : complaint(arena, output);
}
