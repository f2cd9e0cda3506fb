#include "tune/ranking.h"

#include "base/names.h"
#include "report/escape.h"

#include <math.h>

enum { MOST_REASONS = 40 };

typedef struct Builder {
    Arena *arena;
    Table table;
    Row row;
    int column;
} Builder;

// The first row also makes the columns.
static void put(Builder *builder, const char *heading, bool numeric, const char *cell) {
    if (builder->column == builder->table.columns.count)
        VEC_PUSH(builder->arena, &builder->table.columns, (Column){heading, numeric});
    builder->row.cells[builder->column++] = cell;
}

static void put_number(Builder *builder, const char *heading, int digits, double value) {
    const char *format = value == floor(value) ? "%.0f" : arena_printf(builder->arena, "%%.%dg", digits);
    put(builder, heading, true, isfinite(value) ? arena_printf(builder->arena, format, value) : NULL);
}

static void begin_row(Builder *builder, const Findings *findings) {
    enum { OTHER_COLUMNS = 8 };
    int room = findings->params.count + findings->sizes.count + figure_count() + OTHER_COLUMNS;
    builder->row = (Row){.cells = NEW(builder->arena, const char *, room)};
    builder->column = 0;
}

static void end_row(Builder *builder, const char *note) {
    builder->row.note = note;
    VEC_PUSH(builder->arena, &builder->table.rows, builder->row);
}

Table ranking_table(Arena *arena, const Findings *findings, int most) {
    Builder builder = {.arena = arena};
    Ints shown = {0};
    VEC_EACH (candidate, &findings->candidates) {
        if (shown.count == most || !candidate_is_usable(candidate) ||
            !ints_add(arena, &shown, candidate->point))
            continue;
        const Figures *figures = &candidate->figures;
        begin_row(&builder, findings);
        put_number(&builder, "rank", 1, shown.count);
        for (int param = 0; param < findings->params.count; param++)
            put_number(&builder, findings->params.at[param], 1, candidate->params[param]);
        put_number(&builder, "cluster", 1, figures->cluster);
        put_number(&builder, "schedule", 1, figures->alternative);
        put_number(&builder, "ii", 1, figures->ii);
        put_number(&builder, "groups", 1, figures->groups);
        put(&builder, "waves", true, arena_printf(arena, "%.2f", figures->waves));
        put(&builder, "bound", false,
            figures->dram_ms > figures->loop_ms + figures->outside_ms ? "DRAM" : "SM");
        put_number(&builder, "predicted ms", 4, figures->predicted_ms);
        if (!findings->device)
            put_number(&builder, "simulated ms", 4, figures->simulated_ms);
        else
            put_number(&builder, "measured ms", 4, figures->measured_ms);
        const char *note = candidate->reason;
        if (!note && candidate->standing == STANDING_EMULATED)
            note = "right in the emulator";
        if (!note && figures->spill_bytes > 0)
            note = "spills registers";
        end_row(&builder, note);
    }
    return builder.table;
}

Table ranking_data_set(Arena *arena, const Findings *findings) {
    Builder builder = {.arena = arena};
    VEC_EACH (candidate, &findings->candidates) {
        begin_row(&builder, findings);
        put(&builder, "kernel", false, findings->name);
        put(&builder, "arch", false, findings->arch);
        put(&builder, "device", false, candidate->standing == STANDING_MEASURED ? findings->device : NULL);
        put(&builder, "status", false, standing_name(candidate->standing));
        for (int i = 0; i < findings->params.count; i++)
            put_number(&builder, arena_printf(arena, "param_%s", findings->params.at[i]), 1,
                       candidate->params[i]);
        VEC_EACH (size, &findings->sizes)
            put(&builder, arena_printf(arena, "size_%s", size->name), true, size->value);
        for (int figure = 0; figure < figure_count(); figure++)
            put_number(&builder, figure_name(figure), 9, figure_get(&candidate->figures, figure));
        put(&builder, "schedule", false, candidate->schedule);
        end_row(&builder, candidate->reason);
    }
    return builder.table;
}

const char *candidate_params(Arena *arena, const Findings *findings, const Candidate *candidate) {
    Text text = {.arena = arena};
    for (int i = 0; i < findings->params.count; i++)
        text_printf(&text, "%s%s=%d", i ? " " : "", findings->params.at[i], candidate->params[i]);
    return text.length ? text_string(&text) : "the kernel";
}

// The first candidate with each reason stands for the others.
static void write_reasons(Text *out, const Findings *findings) {
    const Candidates *all = &findings->candidates;
    Names firsts = {0};
    int *counts = NEW(out->arena, int, all->count), lines = 0, hidden = 0;
    for (int i = 0; i < all->count; i++) {
        const char *reason = all->at[i].reason ? all->at[i].reason : "";
        if (candidate_is_usable(&all->at[i]))
            continue;
        if (names_find(&firsts, reason) < 0)
            names_set(out->arena, &firsts, reason, i);
        counts[names_find(&firsts, reason)]++;
    }
    for (int i = 0; i < all->count; i++) {
        const Candidate *candidate = &all->at[i];
        if (!counts[i] || ++lines > MOST_REASONS) {
            hidden += counts[i];
            continue;
        }
        text_printf(out, "%s: %s", standing_name(candidate->standing),
                    candidate_params(out->arena, findings, candidate));
        if (candidate->schedule)
            text_printf(out, ", cluster %.0f, schedule %.0f", candidate->figures.cluster,
                        candidate->figures.alternative);
        if (counts[i] > 1)
            text_printf(out, ", and %d more", counts[i] - 1);
        text_printf(out, ": %s\n", printable(out->arena, candidate->reason ? candidate->reason : ""));
    }
    if (hidden)
        text_printf(out, "and %d more, which -o and --csv list\n", hidden);
    text_add(out, lines ? "\n" : "");
}

void ranking_write(Text *out, const Findings *findings, int most) {
    write_reasons(out, findings);
    Table table = ranking_table(out->arena, findings, most);
    if (table.rows.count)
        table_write_text(out, &table);
}
