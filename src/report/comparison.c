#include "report/comparison.h"

#include "base/integer.h"
#include "base/names.h"
#include "graph/bound.h"
#include "graph/schedule.h"
#include "report/reserved.h"

#include <inttypes.h>
#include <string.h>

static void add(Arena *arena, Entry *entry, Section section, const char *heading, const char *number) {
    VEC_PUSH(arena, &entry->findings, (Finding){section, {heading, true}, number});
}

static const char *whole(Arena *arena, int64_t number) {
    return arena_printf(arena, "%" PRId64, number);
}

static void add_groups(Arena *arena, Entry *entry, const Graph *graph, const Schedule *schedule) {
    Ints groups = {0};
    int64_t registers = 0;
    for (int op = 0; op < graph->ops.count; op++)
        if (schedule->group[op] != LOADER && ints_add(arena, &groups, schedule->group[op]))
            registers =
                max_of(registers, schedule_register_peak(arena, graph, schedule, schedule->group[op]));
    int wide = 0;
    VEC_EACH (group, &groups)
        wide += *group < machine_wide_groups(&graph->machine);
    add(arena, entry, SECTION_SCHEDULE, "groups", whole(arena, wide));
    add(arena, entry, SECTION_REGISTERS, "registers", whole(arena, registers));
}

void entry_add_schedule(Arena *arena, Entry *entry, const Graph *graph, const Schedule *schedule,
                        const Kernel *kernel, bool settled) {
    const Machine *machine = &graph->machine;
    entry->ii = schedule->ii;
    entry->bound = graph_bound(arena, graph).ii;
    const char *proof = settled ? "solver" : "none";
    if (entry->ii == entry->bound)
        proof = "bound";
    VEC_PUSH(arena, &entry->findings, (Finding){SECTION_SCHEDULE, {"proof", false}, proof});
    add(arena, entry, SECTION_SCHEDULE, "stages", whole(arena, schedule->stages));
    add_groups(arena, entry, graph, schedule);
    for (int unit = 0; unit < machine->units.count; unit++)
        if (unit_bound(graph, unit))
            add(arena, entry, SECTION_UNITS, arena_printf(arena, "%s use %%", machine->units.at[unit].name),
                arena_printf(arena, "%.0f", 100 * unit_share(graph, unit, schedule->ii)));
    for (int memory = 0; memory < machine->memories.count; memory++)
        add(arena, entry, SECTION_MEMORIES, arena_printf(arena, "%s held", machine->memories.at[memory].name),
            whole(arena, reserved_memory(kernel, memory) +
                             max_of(schedule_memory_peak(arena, graph, schedule, memory),
                                    schedule_ring_bytes(graph, schedule, memory))));
}

// Names the first few ops that change their group or their stage; if none does, those that start elsewhere.
void entry_add_changes(Arena *arena, Entry *entry, const Graph *graph, const Schedule *from,
                       const Schedule *to) {
    enum { NAMED = 3 };
    VEC(const char *) moves = {0}, shifts = {0};
    for (int op = 0; op < graph->ops.count; op++) {
        const char *name = graph->ops.at[op].name;
        int64_t stage = to->start[op] / to->ii;
        if (to->group[op] != from->group[op])
            VEC_PUSH(arena, &moves, arena_printf(arena, "%s to group %d", name, to->group[op]));
        else if (stage != from->start[op] / from->ii)
            VEC_PUSH(arena, &moves, arena_printf(arena, "%s to stage %" PRId64, name, stage));
        else if (to->start[op] != from->start[op])
            VEC_PUSH(arena, &shifts, arena_printf(arena, "%s to cycle %" PRId64, name, to->start[op]));
    }
    Text note = {.arena = arena};
    moves = moves.count ? moves : shifts;
    for (int i = 0; i < min_of(moves.count, NAMED); i++)
        text_printf(&note, "%s%s", i ? ", " : "moves ", moves.at[i]);
    if (moves.count > NAMED)
        text_printf(&note, ", and %d more", moves.count - NAMED);
    entry->note = text_string(&note);
}

void entry_add_solving(Arena *arena, Entry *entry, double seconds) {
    add(arena, entry, SECTION_SOLVING, "solve s", arena_printf(arena, "%.3f", seconds));
}

// The emulator's times mean nothing for a GPU, so they get no column.
void entry_add_speed(Arena *arena, Entry *entry, const Speed *speed) {
    if (speed->program)
        add(arena, entry, SECTION_SPEED, "predicted ms",
            arena_printf(arena, "%.4g", speed->prediction.milliseconds));
    if (speed->times.count && speed->emulated)
        entry->note = "right in the emulator";
    else if (speed->times.count)
        add(arena, entry, SECTION_SPEED, "measured ms", arena_printf(arena, "%.4g", speed->times.median));
}

static const char *stem(Arena *arena, const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path, *dot = strrchr(name, '.');
    return arena_string(arena, name, dot && dot > name ? (size_t)(dot - name) : strlen(name));
}

// Without its folder and its extension, unless that makes it another file's too.
static const char *file_label(Arena *arena, const Entries *entries, const char *const *paths, int file) {
    const char *label = stem(arena, paths[file]);
    for (int other = 0; other <= entries->at[entries->count - 1].file; other++)
        if (other != file && !strcmp(stem(arena, paths[other]), label))
            return paths[file];
    return label;
}

static int64_t file_bound(const Entries *entries, const Entry *solved) {
    const Entry *best = solved;
    VEC_EACH (entry, entries)
        if (entry->file == best->file && entry->ii &&
            (entry->ii < best->ii || (entry->ii == best->ii && entry->bound > best->bound)))
            best = entry;
    return best->bound;
}

Table comparison_table(Arena *arena, const Entries *entries, const char *const *paths) {
    static const Column FIRST[] = {
        {"file", false}, {"strategy", false}, {"ii", true}, {"bound", true}, {"gap %", true}};
    Table table = {0};
    Names columns = {0};
    for (int i = paths ? 0 : 1; i < COUNT_OF(FIRST); i++)
        VEC_PUSH(arena, &table.columns, FIRST[i]);
    for (Section section = 0; section < SECTION_COUNT; section++)
        VEC_EACH (entry, entries)
            VEC_EACH (finding, &entry->findings)
                if (finding->section == section && names_find(&columns, finding->column.heading) < 0)
                    names_set(arena, &columns, finding->column.heading,
                              VEC_PUSH(arena, &table.columns, finding->column));
    const char *file = NULL;
    VEC_EACH (entry, entries) {
        Row row = {NEW(arena, const char *, table.columns.count), entry->note,
                   entry == entries->at || entry[-1].file != entry->file};
        const char **next = row.cells;
        file = paths && row.opens ? file_label(arena, entries, paths, entry->file) : file;
        if (paths)
            *next++ = file;
        *next++ = entry->label;
        if (entry->ii) {
            int64_t bound = file_bound(entries, entry);
            *next++ = whole(arena, entry->ii);
            *next++ = whole(arena, bound);
            *next = arena_printf(arena, "%.1f", 100 * (double)(entry->ii - bound) / (double)bound);
        }
        VEC_EACH (finding, &entry->findings)
            row.cells[names_find(&columns, finding->column.heading)] = finding->value;
        VEC_PUSH(arena, &table.rows, row);
    }
    return table;
}
