#include "smt/window.h"

#include "base/integer.h"

int64_t window_skip_gap(const TimeWindow *window, int a, int b, int64_t cycles) {
    Gap gap = window->gaps[a * window->size + b];
    if (!gap.after)
        return cycles;
    int64_t phase = floor_mod(cycles, window->ii);
    if (phase < gap.after)
        return cycles - phase + gap.after;
    return phase > window->ii - gap.before ? cycles - phase + window->ii + gap.after : cycles;
}

int64_t window_last_trip(const TimeWindow *window, Moment moment, Moment now, bool surely) {
    int64_t apart = (surely ? window_least : window_most)(window, moment.op, now.op);
    return floor_div(apart - window_lag(window, moment, now), window->ii);
}

// The loops of add_path are where a solve spends its time. Their tests cannot be predicted, so each writes
// its entry in any case, and counts it only if it passes.
static int find_gaining_columns(TimeWindow *window, int a, int b, int64_t cycles) {
    const int size = window->size;
    const int64_t *from_a = &window->least[a * size], *from_b = &window->least[b * size];
    WindowCell *columns = window->columns;
    int count = 0;
    for (int j = 0; j < size; j++) {
        columns[count] = (WindowCell){j, from_b[j]};
        count += cycles + from_b[j] > from_a[j];
    }
    return count;
}

static int find_gaining_rows(TimeWindow *window, int a, int b, int64_t cycles) {
    const int size = window->size;
    const int64_t *row = window->least;
    WindowCell *rows = window->rows;
    int count = 0;
    for (int i = 0; i < size; i++, row += size) {
        rows[count] = (WindowCell){i, row[a] + cycles};
        count += row[a] + cycles > row[b];
    }
    return count;
}

static void raise_cells(TimeWindow *window, int rows, int columns) {
    while (window->trail.capacity < window->trail.count + rows * columns)
        window->trail.at = arena_grow(window->arena, window->trail.at, window->trail.capacity,
                                      &window->trail.capacity, sizeof *window->trail.at);
    int64_t *least = window->least;
    WindowCell *change = window->trail.at + window->trail.count;
    const WindowCell *first = window->columns, *last = first + columns;
    for (int i = 0; i < rows; i++) {
        WindowCell row = window->rows[i];
        row.index *= window->size;
        for (const WindowCell *column = first; column < last; column++) {
            int cell = row.index + column->index;
            int64_t was = least[cell], path = row.value + column->value;
            *change = (WindowCell){cell, was};
            change += path > was;
            least[cell] = max_of(was, path);
        }
    }
    window->trail.count = (int)(change - window->trail.at);
}

static void note_cells_in_gaps(TimeWindow *window, int first_change) {
    for (int i = first_change; i < window->trail.count; i++) {
        int cell = window->trail.at[i].index;
        Gap gap = window->gaps[cell];
        int64_t phase = floor_mod(window->least[cell], window->ii);
        if ((phase < gap.after) | (phase > window->ii - gap.before))
            VEC_PUSH(window->arena, &window->in_gap, cell);
    }
}

// Only a row that gains a longer path to `b`, and a column that gains one from `a`, can change.
static bool add_path(TimeWindow *window, int a, int b, int64_t cycles) {
    if (cycles <= window_least(window, a, b))
        return true;
    if (cycles > window_most(window, a, b))
        return false;
    int rows = find_gaining_rows(window, a, b, cycles), columns = find_gaining_columns(window, a, b, cycles);
    int mark = window->trail.count;
    raise_cells(window, rows, columns);
    note_cells_in_gaps(window, mark);
    window->ticks += 2 * window->size + 4 * (rows * columns + window->trail.count - mark);
    return true;
}

static bool clear_gaps(TimeWindow *window) {
    bool consistent = true;
    for (int next = 0; consistent && next < window->in_gap.count; next++) {
        int a = window->in_gap.at[next] / window->size, b = window->in_gap.at[next] % window->size;
        consistent = add_path(window, a, b, window_skip_gap(window, a, b, window_least(window, a, b)));
    }
    window->in_gap.count = 0;
    return consistent;
}

bool window_add(TimeWindow *window, int a, int b, int64_t cycles) {
    return add_path(window, a, b, window_skip_gap(window, a, b, cycles)) && clear_gaps(window);
}

void window_undo(TimeWindow *window, int trail_count) {
    while (window->trail.count > trail_count) {
        const WindowCell *was = &window->trail.at[--window->trail.count];
        window->least[was->index] = was->value;
    }
}

// While a window is being opened: a constraint whose consequences are drawn later.
static void note(TimeWindow *window, int a, int b, int64_t cycles) {
    int64_t *cell = &window->least[a * window->size + b];
    *cell = max_of(*cell, cycles);
}

// end - begin <= periods * ii
static void note_lifetime(TimeWindow *window, Moment begin, Moment end, int64_t periods) {
    int64_t longest;
    if (!__builtin_mul_overflow(periods, window->ii, &longest))
        note(window, end.op, begin.op, window_lag(window, end, begin) - min_of(longest, INT64_MAX / 4));
}

static void note_edges(TimeWindow *window) {
    const Problem *problem = window->problem;
    VEC_EACH (edge, &problem->graph->edges) {
        bool crosses = classes_apart(&problem->classes, edge->from, edge->to);
        note(window, edge->from, edge->to,
             problem_delay(problem, edge, crosses) - edge->distance * window->ii);
        if (edge->unbroken) // an edge as long as the period spans every cut
            note_lifetime(window, (Moment){.op = edge->from}, (Moment){edge->to, edge->distance, 1}, 1);
    }
    VEC_EACH (lag, &problem->graph->lags)
        note(window, lag->from, lag->to, lag->delay - lag->distance * window->ii);
}

static void note_pools(TimeWindow *window) {
    const Problem *problem = window->problem;
    VEC_EACH (pool, &problem->pools)
        VEC_EACH (span, &pool->spans) {
            int64_t room = pool->capacity -
                           (pool->per_group ? problem->resident[problem->classes.of[span->begin.op]] : 0);
            VEC_EACH (end, &span->ends)
                note_lifetime(window, span->begin, *end, max_of(room, 0) / span->amount);
        }
}

static void note_rings(TimeWindow *window) {
    const Problem *problem = window->problem;
    for (int ring = 0; ring < problem->graph->rings.count; ring++) {
        int64_t depth = ring_most_depth(problem, ring);
        VEC_EACH (index, &problem->readers[ring]) {
            const Edge *edge = &problem->graph->edges.at[*index];
            VEC_EACH (writer, &problem->writers[ring])
                if (ring_surely_counts(problem, ring, edge))
                    note_lifetime(window, (Moment){.op = *writer}, ring_release(edge), depth);
        }
    }
}

static void note_mirrors(TimeWindow *window) {
    for (int op = 0; op < window->problem->count; op++) {
        int64_t offset = mirror_offset(window->problem, op, window->ii);
        note(window, window->problem->mirror[op].first, op, offset);
        note(window, op, window->problem->mirror[op].first, -offset);
    }
}

// Moving a cluster by whole periods changes nothing but the stages, so one place for each is enough: with its
// first op in the period after op 0.
static void note_clusters(TimeWindow *window, int stages) {
    const int *cluster = window->problem->cluster;
    for (int a = 0; a < window->problem->count; a++) {
        for (int b = 0; b < window->problem->count; b++)
            if (cluster[a] == cluster[b])
                note(window, a, b, 1 - stages * window->ii);
        if (cluster[a] == a) {
            note(window, 0, a, 0);
            note(window, a, 0, 1 - window->ii);
        }
    }
}

// Floyd-Warshall. It stops at the first cycle that is too long, before the sums can grow without bound.
static bool close_paths(TimeWindow *window) {
    int size = window->size;
    window->ticks += (int64_t)size * size * size / 2;
    for (int k = 0; k < size; k++)
        for (int i = 0; i < size; i++) {
            int64_t *row = &window->least[i * size], to_k = row[k];
            const int64_t *onward = &window->least[k * size];
            for (int j = 0; j < size; j++)
                row[j] = max_of(row[j], to_k + onward[j]);
            if (row[i] > 0)
                return false;
        }
    return true;
}

static bool clear_all_gaps(TimeWindow *window) {
    for (int a = 0; a < window->problem->count; a++)
        for (int b = 0; b < a; b++)
            if (problem_gap(window->problem, a, b) + problem_gap(window->problem, b, a) > window->ii)
                return false;
    for (int a = 0; a < window->problem->count; a++)
        for (int b = 0; b < window->problem->count; b++) {
            if (!window_add(window, a, b, window_least(window, a, b)))
                return false;
            window->trail.count = 0;
        }
    return true;
}

void window_open_wide(Arena *arena, const Problem *problem, Scope scope, TimeWindow *window) {
    int size = problem->count + 1;
    *window = (TimeWindow){.arena = arena, .problem = problem, .ii = scope.ii, .size = size};
    window->least = NEW(arena, int64_t, size * size);
    window->gaps = NEW(arena, Gap, size * size);
    window->rows = NEW(arena, WindowCell, size);
    window->columns = NEW(arena, WindowCell, size);
    window->needs = NEW(arena, Need, problem->classes.count);
    for (int a = 0; a < problem->count; a++)
        for (int b = 0; b < size; b++)
            window->least[a * size + b] = a == b ? 0 : 1 - scope.stages * scope.ii;
    for (int a = 0; a < problem->count; a++)
        for (int b = 0; b < problem->count; b++)
            window->gaps[a * size + b] = (Gap){problem_gap(problem, a, b), problem_gap(problem, b, a)};
}

bool window_open(Arena *arena, const Problem *problem, Scope scope, TimeWindow *window) {
    Scope wide = scope;
    if (scope.floating && problem->clusters > 1)
        wide.stages = 2 * scope.stages + 1;
    window_open_wide(arena, problem, wide, window);
    if (scope.floating)
        note_clusters(window, scope.stages);
    note_edges(window);
    note_pools(window);
    note_rings(window);
    if (scope.mirrored)
        note_mirrors(window);
    return close_paths(window) && clear_all_gaps(window) && !window_overloaded(window) &&
           !window_lacks_registers(window);
}
