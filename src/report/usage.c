#include "report/usage.h"

#include "base/integer.h"
#include "base/plural.h"
#include "graph/bound.h"
#include "graph/schedule.h"
#include "graph/structure.h"

#include <inttypes.h>

enum { MOST_LISTED = 8 };

// Lists the ops that have any of `amounts`, the largest first. It clears those that it names.
static void write_largest(Text *out, const Graph *graph, int64_t *amounts) {
    int listed = 0, rest = 0;
    for (; listed < MOST_LISTED; listed++) {
        int largest = 0;
        for (int op = 0; op < graph->ops.count; op++)
            largest = amounts[op] > amounts[largest] ? op : largest;
        if (!amounts[largest])
            break;
        text_printf(out, "%s%s %" PRId64, listed ? ", " : ": ", graph->ops.at[largest].name,
                    amounts[largest]);
        amounts[largest] = 0;
    }
    int64_t sum = 0;
    for (int op = 0; op < graph->ops.count; op++) {
        rest += amounts[op] > 0;
        sum += amounts[op];
    }
    if (rest)
        text_printf(out, ", %d more %" PRId64, rest, sum);
    text_add(out, "\n");
}

static void write_units(Text *out, const Graph *graph, int64_t ii) {
    const Machine *machine = &graph->machine;
    text_add(out, machine->units.count || machine->bandwidth.count ? "\nUnits, in a trip\n" : "");
    for (int unit = 0; unit < machine->units.count; unit++) {
        int64_t *cycles = NEW(out->arena, int64_t, graph->ops.count), total = 0;
        for (int op = 0; op < graph->ops.count; op++) {
            VEC_EACH (use, &graph->ops.at[op].uses)
                cycles[op] += use->unit == unit ? (int64_t)use->cycles * use->count : 0;
            total += cycles[op];
        }
        text_printf(out, "  %s is %.0f%% busy, %" PRId64 " of %" PRId64 " cycles",
                    machine->units.at[unit].name, 100 * unit_share(graph, unit, ii), total,
                    ii * machine->units.at[unit].amount);
        write_largest(out, graph, cycles);
    }
    for (int channel = 0; channel < machine->bandwidth.count; channel++) {
        int64_t *bytes = NEW(out->arena, int64_t, graph->ops.count), total = graph_traffic(graph, channel);
        for (int op = 0; op < graph->ops.count; op++)
            VEC_EACH (share, &graph->ops.at[op].traffic)
                bytes[op] += share->resource == channel ? share->amount : 0;
        text_printf(out, "  the bandwidth of %s is %.0f%% busy, with traffic of %" PRId64,
                    machine->bandwidth.at[channel].name,
                    100 * (double)total / machine->bandwidth.at[channel].amount / (double)ii, total);
        write_largest(out, graph, bytes);
    }
}

// Turns the size of each op's result into what its live copies take in the cycle at which they take the most.
static int64_t keep_fullest(Arena *arena, const Graph *graph, const Schedule *schedule, int64_t *sizes) {
    const int64_t *start = schedule->start;
    int64_t *end = NEW(arena, int64_t, graph->ops.count), peak = 0, fullest = 0, ii = schedule->ii;
    for (int op = 0; op < graph->ops.count; op++)
        end[op] = schedule_result_end(graph, schedule, op);
    for (int at = 0; at < graph->ops.count; at++) {
        int64_t load = 0;
        for (int op = 0; op < graph->ops.count; op++)
            load += sizes[op] * (floor_div(start[at] - start[op], ii) - floor_div(start[at] - end[op], ii));
        fullest = load > peak ? start[at] : fullest;
        peak = max_of(peak, load);
    }
    for (int op = 0; op < graph->ops.count; op++)
        sizes[op] *= floor_div(fullest - start[op], ii) - floor_div(fullest - end[op], ii);
    return peak;
}

static int64_t write_group(Text *out, const Graph *graph, const Schedule *schedule, int group) {
    int64_t *sizes = NEW(out->arena, int64_t, graph->ops.count), issue = 0, resident = 0;
    int ops = 0;
    for (int op = 0; op < graph->ops.count; op++)
        if (schedule->group[op] == group) {
            ops++;
            issue += graph->ops.at[op].issue;
            resident += graph->ops.at[op].resident;
            sizes[op] = graph->ops.at[op].regs;
        }
    if (!ops)
        return 0;
    int64_t peak = resident + keep_fullest(out->arena, graph, schedule, sizes);
    text_printf(out, "  group %d has %d op%s, with %" PRId64 " cycles of issue, and holds %" PRId64, group,
                ops, plural(ops), issue, peak);
    if (graph->machine.regs != NONE)
        text_printf(out, " of %d", graph->machine.regs);
    text_add(out, " registers");
    if (resident)
        text_printf(out, " (%" PRId64 " through the whole loop)", resident);
    write_largest(out, graph, sizes);
    return peak;
}

static void write_memory(Text *out, const Graph *graph, const Schedule *schedule, int index) {
    const Resource *memory = &graph->machine.memories.at[index];
    int64_t *sizes = NEW(out->arena, int64_t, graph->ops.count),
            rings = schedule_ring_bytes(graph, schedule, index);
    for (int op = 0; op < graph->ops.count; op++)
        VEC_EACH (share, &graph->ops.at[op].memory)
            sizes[op] += share->resource == index ? share->amount : 0;
    int64_t peak = keep_fullest(out->arena, graph, schedule, sizes);
    if (peak || !rings) {
        text_printf(out, "  %s holds %" PRId64 " of %d", memory->name, peak, memory->amount);
        write_largest(out, graph, sizes);
    }
    if (!rings)
        return;
    text_printf(out, "  the rings in %s need %" PRId64 " of %d", memory->name, rings, memory->amount);
    const char *separator = ": ";
    for (int i = 0; i < graph->rings.count; i++) {
        int64_t depth = schedule_ring_depth(graph, schedule, i);
        if (graph->rings.at[i].memory != index || !depth)
            continue;
        text_printf(out, "%s%s %" PRId64 " x %d", separator, graph->rings.at[i].name, depth,
                    graph->rings.at[i].slot);
        separator = ", ";
    }
    text_add(out, "\n");
}

void report_usage(Text *out, const Graph *graph, const Schedule *schedule) {
    write_units(out, graph, schedule->ii);
    text_add(out, "\nGroups, at their fullest\n");
    int64_t total = 0;
    for (int group = 0; group < graph->machine.groups; group++)
        total += write_group(out, graph, schedule, group);
    if (graph->machine.regs_total != NONE)
        text_printf(out, "  together they hold %" PRId64 " of %d registers\n", total,
                    graph->machine.regs_total);
    text_add(out, graph->machine.memories.count ? "\nMemories, at their fullest\n" : "");
    for (int memory = 0; memory < graph->machine.memories.count; memory++)
        write_memory(out, graph, schedule, memory);
}
