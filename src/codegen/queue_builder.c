// The host's functions that make a plan: a work tile's weight, from the program's own values, and the
// dealing.
#include "codegen/operator.h"
#include "codegen/work.h"

#include <string.h>

// A longer expression gets a name.
enum { LONGEST = 60 };

typedef struct CostPrinter {
    Emitter *e;
    const Program *program; // as its file has it
    const Work *work;
    Expression *expressions; // of each value that is defined so far
    const char *indices[MAX_LOOPS];
} CostPrinter;

// It can stand as an operand of a comparison or a cast.
static const char *value_text(const CostPrinter *w, ValueId value) {
    return bracketed(w->e->arena, w->expressions[value], PRECEDENCE_PRIMARY);
}

// Values have no ranges, so no operation is plain.
static Expression applied(const CostPrinter *w, const Value *value) {
    Operation operation = {value->function, TYPE_I32, TYPE_I32, .plain = false};
    for (int i = 0; i < function_arity(value->function); i++)
        operation.operands[i] = w->expressions[value->args[i]];
    return print_operation(w->e->arena, &operation);
}

static Expression loaded(const CostPrinter *w, const Access *access) {
    Text inside = {.arena = w->e->arena};
    Text indices = {.arena = w->e->arena};
    for (int d = 0; d < w->e->program->tensors.at[access->tensor].rank; d++) {
        const char *index = value_text(w, access->index[d]);
        text_printf(&indices, "%s%s", d ? ", " : "", index);
        if (access->end[d] != NONE)
            text_printf(&inside, "%s >= %s ? 0 : ", index, value_text(w, access->end[d]));
    }
    const char *text = arena_printf(w->e->arena, "%stw::read_table(tensors[%d], {%s})", text_string(&inside),
                                    access->tensor, text_string(&indices));
    return (Expression){text, inside.length ? PRECEDENCE_CHOICE : PRECEDENCE_PRIMARY};
}

static Expression computed(CostPrinter *w, const Value *value) {
    Expression expression = value->opcode == IR_LOAD ? loaded(w, value->access) : applied(w, value);
    if (!value->named && strlen(expression.text) <= LONGEST)
        return expression;
    const char *name = claim_local(w->e, value->named ? value->name : "part", "");
    line(w->e, "[[maybe_unused]] const int %s = %s;", name, expression.text);
    return primary_expression(name);
}

static Expression print_value(CostPrinter *w, const Value *value) {
    switch (value->opcode) {
    case IR_CONSTANT:
        return primary_expression(constant_text(w->e->arena, TYPE_I32, value->constant));
    case IR_SIZE:
        return primary_expression(w->e->names.sizes[value->position]);
    case IR_GRID:
        return primary_expression(w->e->names.grid[value->position]);
    case IR_INDEX:
        return primary_expression(w->indices[value->loop]);
    default:
        return computed(w, value);
    }
}

static void emit_tally(CostPrinter *w, int level) {
    Emitter *e = w->e;
    LoopId id = spine_loop(w->program, level);
    const Loop *loop = loop_at(w->program, id);
    bool innermost = id == w->program->pipelined;
    bool counted = w->work->counted[level];
    for (ValueId v = 0; v < w->program->values.count; v++)
        if (w->work->levels[v] == level)
            w->expressions[v] = print_value(w, &w->program->values.at[v]);
    const char *from = counted ? value_text(w, loop->from) : "0";
    const char *to = counted ? value_text(w, loop->to) : "1";
    if (!counted)
        line(e, "// The host cannot compute the bounds of `%s`.", comment_text(e->arena, loop->index));
    if (innermost) {
        line(e, "const long long trips = (long long)%s - %s;", to, from);
        line(e, "tally.passes[%d] += trips > 0 ? trips : 0;", level + 1);
        line(e, "tally.entries += trips > 0;");
        return;
    }
    const char *index = w->indices[id] = claim_local(w->e, loop->index, "");
    open_block(e, "for (int %s = %s; %s < %s; %s++)", index, from, index, to, index);
    line(e, "tally.passes[%d]++;", level + 1);
    emit_tally(w, level + 1);
    close_block(e, "");
}

static void emit_effect(const CostPrinter *w, const Effect *effect) {
    Arena *arena = w->e->arena;
    Text test = {.arena = arena};
    text_printf(&test, "if (tally.passes[%d]", effect->level);
    VEC_EACH (span, &effect->spans) {
        const char *end = value_text(w, span->size);
        if (span->end != NONE)
            end = arena_printf(arena, "tw::smaller(%s, %s)", end, value_text(w, span->end));
        text_printf(&test, " &&\n        tw::overlaps(%s, %d, %s)", value_text(w, span->index), span->extent,
                    end);
    }
    line(w->e, "%s)", text_string(&test));
    line(w->e, "    return tw::weigh(&costs, &tally);");
}

static void emit_weigher(Emitter *e) {
    static const char *const OWN[] = {"args",  "tensors", "context", "tile", "point",
                                      "tally", "costs",   "trips",   "tw",   "bands"};
    const Program *program = program_meaning(e->program);
    CostPrinter w = {.program = program,
                     .e = e,
                     .work = &e->plan->launch.work,
                     .expressions = NEW(e->arena, Expression, program->values.count)};
    int outside = e->scope.count;
    for (int i = 0; i < COUNT_OF(OWN); i++)
        claim_local(e, OWN[i], "");
    e->names.grid = NEW(e->arena, const char *, program->grid.count);
    for (int i = 0; i < program->grid.count; i++)
        e->names.grid[i] = claim_local(e, program->grid.at[i].name, "");
    Text moving = {.arena = e->arena};
    for (int level = 0; level <= spine_depth(program); level++)
        text_printf(&moving, "%s%u", level ? ", " : "", w.work->moving[level]);
    blank(e);
    line(e, "// A work tile's predicted cost, or 0 if it stores nothing.");
    open_block(e, "static uint32_t %s_weigh(const void *context, [[maybe_unused]] uint32_t tile)",
               program->name);
    line(e, "[[maybe_unused]] const auto *args = (const ::%s_args *)((const tw::Tables *)context)->args;",
         program->name);
    line(e, "[[maybe_unused]] const tw::Tensor *tensors = ((const tw::Tables *)context)->tensors;");
    line(e, "const tw::Costs costs = {%d, %d, %u, {%s}};", spine_depth(program), w.work->stages, w.work->ii,
         moving.data);
    line(e, "tw::Tally tally = {{1}, 0};");
    e->names.extents = NEW(e->arena, const char *, program->grid.count);
    for (int i = 0; i < program->grid.count; i++)
        e->names.extents[i] = arena_printf(e->arena, "((const tw::Tables *)context)->extents[%d]", i);
    if (band_columns(w.work) != NONE)
        line(e, "const tw::Bands &bands = *((const tw::Tables *)context)->bands;");
    emit_grid_indices(e);
    emit_tally(&w, 0);
    VEC_EACH (effect, &w.work->effects)
        emit_effect(&w, effect);
    line(e, "return 0;");
    close_block(e, "");
    e->scope.count = outside;
}

static const char *table_name(const Emitter *e, const Members *members, TensorId tensor) {
    return arena_printf(e->arena, "host_%s", members->tensors[tensor]);
}

const char *queue_builder_signature(const Emitter *e, const Members *members) {
    Text tables = {.arena = e->arena};
    for (TensorId t = 0; t < e->program->tensors.count; t++)
        if (e->plan->launch.work.tables[t])
            text_printf(&tables, "const int32_t *%s, ", table_name(e, members, t));
    return arena_printf(e->arena, "int %s_plan(const %s_args *args, %sint devices, void *plans)",
                        e->program->name, e->program->name, text_string(&tables));
}

static void emit_deal(Emitter *e, const char *devices) {
    Text sizes = {.arena = e->arena};
    for (int s = 0; s < e->program->sizes.count; s++)
        text_printf(&sizes, "%s%s", s ? ", " : "", e->names.sizes[s]);
    line(e, "const int32_t sizes[] = {%s};", sizes.length ? sizes.data : "0");
    line(e, "const tw::Deal deal = {grid.tiles, grid.resident, grid.cluster, %s, %d, sizes};", devices,
         e->program->sizes.count);
}

void emit_queue_builder(Emitter *e, const Members *members) {
    const Program *program = e->program;
    emit_weigher(e);
    blank(e);
    line(e, "// Of one device's plan; 0 if the arguments cannot be planned.");
    open_block(e, "extern \"C\" size_t %s_plan_bytes(const %s_args *args)", program->name, program->name);
    emit_argument_check(e, "0");
    emit_grid(e, members, "0");
    emit_deal(e, "1");
    line(e, "return tw::can_deal(&deal) ? 4 * tw::plan_words(&deal) : 0;");
    close_block(e, "");

    blank(e);
    line(e,
         "// Writes a plan for each device, end to end. All pointers are the host's. Returns a cudaError_t.");
    open_block(e, "extern \"C\" %s", queue_builder_signature(e, members));
    emit_argument_check(e, "cudaErrorInvalidValue");
    line(e, "tw::Tensor tensors[%d] = {};", (int)max_of(program->tensors.count, 1));
    for (TensorId t = 0; t < program->tensors.count; t++)
        if (e->plan->launch.work.tables[t])
            emit_tensor(e, members, t, table_name(e, members, t));
    emit_grid(e, members, "sized");
    emit_deal(e, "devices");
    line(e, "if (!plans || (uintptr_t)plans %% 4 || !tw::can_deal(&deal))");
    line(e, "    return cudaErrorInvalidValue;");
    line(e, "uint64_t *scratch = (uint64_t *)malloc(8 * tw::scratch_words(&deal));");
    line(e, "if (!scratch)");
    line(e, "    return cudaErrorMemoryAllocation;");
    emit_divisors(e);
    const Work *work = &e->plan->launch.work;
    line(e, "const tw::Tables tables = {args, tensors, %s, %s};", work->has_divisors ? "extents" : "nullptr",
         band_columns(work) != NONE ? "&bands" : "nullptr");
    line(e, "tw::deal_tiles(&deal, ::%s_weigh, &tables, scratch, (uint32_t *)plans);", program->name);
    line(e, "free(scratch);");
    line(e, "return cudaSuccess;");
    close_block(e, "");
}
