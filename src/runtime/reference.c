#include "runtime/reference.h"

#include "base/integer.h"
#include "runtime/interpreter.h"
#include "runtime/steps.h"

#include <math.h>

// Work is counted in elements, which take a few nanoseconds each; the limit is about a quarter of an hour.
static const double MAX_WORK = 2e11;
enum { WORK_OF_A_VALUE = 8, PRODUCTS_IN_A_UNIT = 32, MAX_TILE_BYTES = 1 << 30 };
enum { WORK_BETWEEN_REPORTS = 1 << 24 };

static bool writes(const Value *value) {
    return value_has(value, WRITES_MEMORY);
}

static void mark(Arena *arena, bool *live, Ints *pending, int value) {
    if (value >= 0 && !live[value]) {
        live[value] = true;
        VEC_PUSH(arena, pending, value);
    }
}

static bool *find_live(Arena *arena, const Program *program, bool stores) {
    bool *live = NEW(arena, bool, program->values.count);
    Ints pending = {0};
    for (int i = 0; i < program->values.count; i++)
        mark(arena, live, &pending, stores && writes(&program->values.at[i]) ? i : -1);
    VEC_EACH (loop, &program->loops) {
        mark(arena, live, &pending, loop->from);
        mark(arena, live, &pending, loop->to);
    }
    while (pending.count) {
        const Value *value = &program->values.at[pending.at[--pending.count]];
        for (int i = 0; i < COUNT_OF(value->args); i++)
            mark(arena, live, &pending, value->args[i]);
        for (int dim = 0; value->access && dim < program->tensors.at[value->access->tensor].rank; dim++) {
            mark(arena, live, &pending, value->access->index[dim]);
            mark(arena, live, &pending, value->access->end[dim]);
        }
        if (value_has(value, READS_CARRY)) {
            mark(arena, live, &pending, program->carries.at[value->position].value);
            mark(arena, live, &pending, program->carries.at[value->carry].init);
        }
    }
    return live;
}

static bool make_tile(Interpreter *interpreter, const Value *value, Tile *tile, size_t *bytes) {
    *tile = (Tile){value->type, value->rows, value->cols, NULL};
    *bytes += tile_bytes(tile);
    tile->at = NEW(interpreter->arena, Element, value->rows * value->cols);
    return *bytes <= MAX_TILE_BYTES || diag_at(interpreter->diag, value->place,
                                               "the kernel's tiles take more than 1 GiB, too much for `run`");
}

static bool make_history(Interpreter *interpreter, const Value *value, size_t *bytes) {
    History *history = &interpreter->histories[value->carry];
    while (history->depth < max_of(value->distance, 1))
        if (!make_tile(interpreter, value, &history->slots[history->depth++], bytes))
            return false;
    return true;
}

static bool prepare_values(Interpreter *interpreter) {
    const Program *program = interpreter->program;
    const bool *live = find_live(interpreter->arena, program, !interpreter->count);
    size_t bytes = 0, scratch = 0;
    for (int i = 0; i < program->values.count; i++) {
        const Value *value = &program->values.at[i];
        if (!live[i])
            continue;
        bool carried = value_has(value, READS_CARRY);
        if (!make_tile(interpreter, value, &interpreter->tiles[i], &bytes) ||
            (carried && !make_history(interpreter, value, &bytes)))
            return false;
        double elements = (double)value->rows * value->cols;
        if (value->opcode == IR_MMA) {
            const Tile *b = &interpreter->tiles[value->args[1]];
            scratch = (size_t)max_of((int64_t)scratch, (int64_t)tile_mma_scratch(b));
            elements += elements * b->rows / PRODUCTS_IN_A_UNIT;
        }
        interpreter->costs[value->region] += WORK_OF_A_VALUE + elements;
        VEC_PUSH(interpreter->arena, &interpreter->live[value->region], i);
    }
    interpreter->scratch = NEW(interpreter->arena, float, scratch);
    return true;
}

static bool reads_prev(const Program *program, const Value *value) {
    for (int i = 0; i < MAX_ARGS && value->args[i] != NONE; i++)
        if (program_value(program, value->args[i])->opcode == IR_PREV)
            return true;
    return false;
}

static void prepare_sample(Interpreter *interpreter, int sample) {
    const Program *program = interpreter->program;
    Arena *arena = interpreter->arena;
    if (!sample) {
        interpreter->writers = NEW(arena, Writer *, program->tensors.count);
        for (int i = 0; i < program->tensors.count; i++)
            if (program->tensors.at[i].written)
                interpreter->writers[i] = NEW(arena, Writer, interpreter->arrays[i].count);
        interpreter->readers = NEW(arena, Writer *, program->tensors.count);
        for (int i = 0; i < program->tensors.count; i++)
            if (program->tensors.at[i].written && program->tensors.at[i].read && !interpreter->count)
                interpreter->readers[i] = NEW(arena, Writer, interpreter->arrays[i].count);
        return;
    }
    interpreter->unrounded = sample & SAMPLE_UNROUNDED;
    // Samples come in pairs of opposite biases, so that both sides are seen soon.
    Random *random = NEW(arena, Random, 1), biases = {(uint64_t)(sample + 1) / 2 << 32};
    random->state = (uint64_t)sample;
    interpreter->noises = NEW(arena, Noise, program->values.count);
    for (ValueId v = 0; v < program->values.count; v++) {
        float bias = (float)((2 * random_unit(&biases) - 1) * (sample % 2 ? 1 : -1));
        interpreter->noises[v] = (Noise){random, bias, reads_prev(program, program_value(program, v))};
    }
}

static void recall(Interpreter *interpreter, Tile *out, int carry, int distance) {
    const History *history = &interpreter->histories[carry];
    const Carry *source = &interpreter->program->carries.at[carry];
    int64_t trip = interpreter->trips_done[source->loop] - distance;
    if (trip < 0)
        tile_broadcast(out, &interpreter->tiles[source->init]);
    else
        tile_paste(out, &history->slots[trip % history->depth], 0, 0);
}

static void remember(Interpreter *interpreter, int loop) {
    for (int i = 0; i < interpreter->program->carries.count; i++) {
        const Carry *carry = &interpreter->program->carries.at[i];
        History *history = &interpreter->histories[i];
        if (carry->loop == loop && history->depth)
            tile_paste(&history->slots[interpreter->trips_done[loop] % history->depth],
                       &interpreter->tiles[carry->value], 0, 0);
    }
}

static Element leaf_value(const Interpreter *interpreter, const Value *value) {
    const Program *program = interpreter->program;
    switch (value->opcode) {
    case IR_SIZE:
        return program->sizes.at[value->position].value;
    case IR_SCALAR:
        return program->scalars.at[value->position].value;
    case IR_GRID:
        return (Element){.i = interpreter->grid_point[value->position]};
    case IR_INDEX:
        return (Element){.i = (int)(interpreter_integer(interpreter, program->loops.at[value->loop].from) +
                                    interpreter->trips_done[value->loop])};
    default:
        return value->constant;
    }
}

// Whether the value is a float of a narrow type, which a formula on paper would hold exactly.
static bool is_rounded(const Interpreter *interpreter, const Value *value) {
    if (!type_is_float(value->type) || value->type == TYPE_F32)
        return false;
    if (value->opcode == IR_LOAD)
        return interpreter->arrays[value->access->tensor].rounded;
    return value->opcode == IR_APPLY && value->function == FN_CONVERT;
}

// False if it loads what another work tile writes.
static bool compute(Interpreter *interpreter, int index) {
    const Value *value = &interpreter->program->values.at[index];
    const Noise *noise = interpreter->noises ? &interpreter->noises[index] : NULL;
    Tile *out = &interpreter->tiles[index];
    const Tile *args[3];
    for (int i = 0; i < 3; i++)
        args[i] = &interpreter->tiles[max_of(value->args[i], 0)];
    switch (value->opcode) {
    case IR_LOAD:
        if (!interpret_load(interpreter, index))
            return false;
        break;
    case IR_PREV:
    case IR_LAST:
        recall(interpreter, out, value->carry, value->opcode == IR_PREV ? value->distance : 1);
        break;
    case IR_MMA:
        tile_mma(out, args[0], args[1], value->args[2] < 0 ? NULL : args[2], interpreter->scratch, noise);
        break;
    case IR_TRANSPOSE:
        tile_transpose(out, args[0]);
        break;
    case IR_SLICE:
        tile_paste(out, args[0], -value->top, -value->left);
        break;
    case IR_HCAT:
    case IR_VCAT:
        tile_paste(out, args[0], 0, 0);
        tile_paste(out, args[1], out->rows - args[1]->rows, out->cols - args[1]->cols);
        break;
    case IR_ROWS:
    case IR_COLS:
        for (int i = 0; i < out->rows * out->cols; i++)
            out->at[i].i = i;
        break;
    case IR_ROW_REDUCE:
    case IR_COL_REDUCE:
        tile_reduce(out, value->function, args[0], value->opcode == IR_ROW_REDUCE, noise);
        break;
    case IR_ROW_SCAN:
        tile_scan(out, args[0], noise);
        break;
    case IR_PICK:
        tile_pick(out, args[0], args[1], args[2]);
        break;
    case IR_ARRIVE: // only trips are counted of a split program
        out->at->i = interpreter->program->joiner != JOINER_LAST ||
                     (args[1]->at->i + 1) % value->position == 0 ||
                     args[1]->at->i + 1 == interpreter->program->runs;
        break;
    case IR_APPLY:
        tile_apply(out, value->function, args, noise);
        break;
    default:
        *out->at = leaf_value(interpreter, value);
    }
    if (noise && interpreter->unrounded && is_rounded(interpreter, value))
        for (int i = 0; i < out->rows * out->cols; i++)
            out->at[i].f = noise_in_rounding(*noise, out->type, out->at[i].f);
    return true;
}

static bool keep_watch(Interpreter *interpreter) {
    if (interpreter->spent >= interpreter->next_report) {
        interpreter->next_report = interpreter->spent + WORK_BETWEEN_REPORTS;
        watch_report(interpreter->watch,
                     interpreter->noises ? "finding the tolerance" : "computing the reference",
                     interpreter->spent / fmax(interpreter->expected_work, interpreter->spent + 1));
    }
    return !watch_cancelled(interpreter->watch) || diag_fail(interpreter->diag, STATUS_NO, "interrupted");
}

static bool run_region(Interpreter *interpreter, int region) {
    if (!keep_watch(interpreter))
        return false;
    interpreter->spent += interpreter->costs[region];
    VEC_EACH (index, &interpreter->live[region]) {
        bool stores = writes(&interpreter->program->values.at[*index]);
        if (!(stores ? interpret_store(interpreter, *index) : compute(interpreter, *index)))
            return false;
    }
    return true;
}

static int64_t count_trips(const Interpreter *interpreter, LoopId id) {
    const Loop *loop = loop_at(interpreter->program, id);
    return max_of(0, (int64_t)interpreter_integer(interpreter, loop->to) -
                         interpreter_integer(interpreter, loop->from));
}

// Takes the work tiles still to come to be like those so far, and each enclosing loop's trips like this one.
static bool check_work(Interpreter *interpreter, LoopId loop, int64_t trips) {
    const Program *program = interpreter->program;
    double coming = (double)trips * (WORK_OF_A_VALUE + interpreter->costs[loop_at(program, loop)->first]);
    for (LoopId outer = loop_parent(program, loop); outer != NONE; outer = loop_parent(program, outer))
        coming *= (double)(count_trips(interpreter, outer) - interpreter->trips_done[outer]);
    double work = interpreter->expected_work =
        (interpreter->spent + coming) / (interpreter->work_tiles_done + 1) * interpreter->work_tiles;
    return work <= MAX_WORK ||
           diag_at(
               interpreter->diag, loop_at(program, loop)->place,
               "%d work tiles with %lld trips of this loop are about %.0e operations for the reference, and "
               "`run` does at most %.0e; set smaller sizes with -D",
               interpreter->work_tiles, (long long)trips, work, MAX_WORK);
}

// Counting need not go round an innermost loop of which no later bound knows.
static bool can_skip(const Interpreter *interpreter, LoopId loop) {
    const Program *program = interpreter->program;
    for (int i = 0; i < program->carries.count; i++)
        if (program->carries.at[i].loop == loop && interpreter->histories[i].depth)
            return false;
    return interpreter->count && loop_at(program, loop)->first == loop_at(program, loop)->last;
}

static bool run_from(Interpreter *interpreter, RegionId region);

static bool run_loop(Interpreter *interpreter, LoopId loop) {
    int64_t trips = count_trips(interpreter, loop);
    if (interpreter->count)
        interpreter->count(interpreter->context, interpreter->work_tile, loop, trips);
    trips = can_skip(interpreter, loop) ? 0 : trips;
    if (!check_work(interpreter, loop, trips))
        return false;
    for (interpreter->trips_done[loop] = 0; interpreter->trips_done[loop] < trips;
         interpreter->trips_done[loop]++) {
        if (!run_from(interpreter, loop_at(interpreter->program, loop)->first))
            return false;
        remember(interpreter, loop);
    }
    return true;
}

// A region, and the loops and regions that follow it inside the same loop.
static bool run_from(Interpreter *interpreter, RegionId region) {
    const Program *program = interpreter->program;
    LoopId next = program->regions.at[region].next;
    if (!run_region(interpreter, region))
        return false;
    return next == NONE ||
           (run_loop(interpreter, next) && run_from(interpreter, loop_at(program, next)->after));
}

static bool run_grid(Interpreter *interpreter) {
    const Program *program = interpreter->program;
    for (int i = 0; i < program->grid.count; i++)
        interpreter->grid_extents[i] =
            extent_of(interpreter->arena, program, program->sizes.at, program->grid.at[i].extent);
    for (int done = 0; done < interpreter->work_tiles; interpreter->work_tiles_done = ++done) {
        interpreter->work_tile = interpreter->chosen ? interpreter->chosen->at[done] : done;
        for (int i = program->grid.count - 1, rest = interpreter->work_tile; i >= 0; i--) {
            interpreter->grid_point[i] = rest % interpreter->grid_extents[i];
            rest /= interpreter->grid_extents[i];
        }
        if (!run_from(interpreter, 0))
            return false;
    }
    return true;
}

static bool probe_first_trips(Interpreter *interpreter) {
    const Program *program = interpreter->program;
    RegionId last = loop_at(program, program->loops.count - 1)->before;
    for (RegionId region = 0; interpreter->work_tiles && region <= last; region++) {
        interpreter->spent += interpreter->costs[region];
        VEC_EACH (index, &interpreter->live[region])
            if (!writes(&program->values.at[*index]))
                compute(interpreter, *index);
        LoopId next = program->regions.at[region].next;
        if (next == NONE)
            continue;
        int64_t trips = count_trips(interpreter, next);
        if (!check_work(interpreter, next, trips))
            return false;
        if (!trips)
            region = loop_at(program, next)->last;
    }
    return true;
}

// The caller has said what to run.
static bool interpret(Interpreter *interpreter, int sample, bool (*walk)(Interpreter *)) {
    const Program *program = interpreter->program;
    Arena *arena = interpreter->arena = arena_child(interpreter->diag->arena);
    interpreter->tiles = NEW(arena, Tile, program->values.count);
    interpreter->histories = NEW(arena, History, program->carries.count);
    interpreter->work_tiles =
        interpreter->chosen ? interpreter->chosen->count : count_work_tiles(interpreter->diag, program);
    interpreter->grid_extents = NEW(arena, int, program->grid.count);
    interpreter->grid_point = NEW(arena, int, program->grid.count);
    prepare_sample(interpreter, sample);
    bool done = interpreter->work_tiles >= 0 && prepare_values(interpreter) && walk(interpreter);
    arena_free(arena);
    return done;
}

bool reference_run_part(Diag *diag, const Program *program, Array *arrays, int sample, const Ints *work_tiles,
                        Indices *stored, const Watch *watch) {
    if (program->chain)
        return steps_reference(diag, program, arrays, sample, watch);
    Interpreter interpreter = {.diag = diag,
                               .program = program,
                               .arrays = arrays,
                               .chosen = work_tiles,
                               .stored = stored,
                               .watch = watch};
    return interpret(&interpreter, sample, run_grid);
}

bool reference_run(Diag *diag, const Program *program, Array *arrays, int sample) {
    return reference_run_part(diag, program, arrays, sample, NULL, NULL, NULL);
}

bool reference_count_trips(Diag *diag, const Program *program, Array *arrays, const Ints *work_tiles,
                           TripCounter *count, void *context) {
    Interpreter interpreter = {.diag = diag,
                               .program = program,
                               .arrays = arrays,
                               .chosen = work_tiles,
                               .count = count,
                               .context = context};
    return interpret(&interpreter, 0, run_grid);
}

bool reference_check_work(Diag *diag, const Program *program, Array *arrays, const Ints *work_tiles) {
    if (program->chain) // each step's own run refuses it
        return true;
    Interpreter interpreter = {.diag = diag, .program = program, .arrays = arrays, .chosen = work_tiles};
    return interpret(&interpreter, 0, probe_first_trips);
}
