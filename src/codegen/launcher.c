// The launcher and its arguments, from the plan's launch description.
#include "codegen/work.h"

#include <string.h>

static bool has_workspace(const Launch *launch) {
    return launch->work.tiles == TILES_PLANNED || launch_takes_zeros(launch);
}

Members name_members(const Emitter *e) {
    const Program *program = e->program;
    Arena *arena = e->arena;
    Names taken = {0};
    Members members = {.tensors = NEW(arena, const char *, program->tensors.count),
                       .strides = NEW(arena, const char *, program->tensors.count),
                       .sizes = NEW(arena, const char *, program->sizes.count),
                       .scalars = NEW(arena, const char *, program->scalars.count)};
    claim_name(arena, &taken, arena_printf(arena, "%s_args", program->name));
    for (TensorId t = 0; t < program->tensors.count; t++)
        members.tensors[t] = claim_name(arena, &taken, program->tensors.at[t].name);
    for (int s = 0; s < program->sizes.count; s++)
        members.sizes[s] = claim_name(arena, &taken, program->sizes.at[s].name);
    for (int s = 0; s < program->scalars.count; s++)
        members.scalars[s] = claim_name(arena, &taken, program->scalars.at[s].name);
    for (TensorId t = 0; t < program->tensors.count; t++)
        members.strides[t] =
            claim_name(arena, &taken, arena_printf(arena, "%s_strides", program->tensors.at[t].name));
    if (has_workspace(&e->plan->launch))
        members.workspace = claim_name(arena, &taken, "workspace");
    if (e->plan->launch.work.tiles == TILES_PLANNED)
        members.sms = claim_name(arena, &taken, "sms");
    return members;
}

// A member whose name in the file is some header's macro has that name too, wherever the macro is not
// defined.
static void emit_member(Emitter *e, const char *type, const char *member, const char *given,
                        const char *remark) {
    if (!may_be_macro(given) || !strcmp(member, given)) {
        line(e, "%s%s;%s", type, member, remark);
        return;
    }
    open_block(e, "union");
    line(e, "%s%s;%s", type, member, remark);
    text_printf(e->out, "#ifndef %s\n", given);
    line(e, "%s%s;", type, given);
    text_add(e->out, "#endif\n");
    close_block(e, ";");
}

void emit_arguments(Emitter *e) {
    const Program *program = e->program;
    Members members = name_members(e);
    line(e, "// Tensors are row-major, in device memory. Their outer strides count elements; a zero means "
            "dense.");
    open_block(e, "typedef struct %s_args", program->name);
    for (TensorId t = 0; t < program->tensors.count; t++) {
        const Tensor *tensor = &program->tensors.at[t];
        emit_member(e, tensor->written ? "void *" : "const void *", members.tensors[t], tensor->name,
                    arena_printf(e->arena, " // %s", type_name(tensor->type)));
        if (tensor->rank > 1)
            line(e, "int64_t %s[%d];", members.strides[t], tensor->rank - 1);
    }
    for (int s = 0; s < program->sizes.count; s++)
        emit_member(e, "int32_t ", members.sizes[s], program->sizes.at[s].name, "");
    for (int s = 0; s < program->scalars.count; s++)
        emit_member(e, "float ", members.scalars[s], program->scalars.at[s].name, "");
    if (members.sms) {
        line(e, "void *%s; // a device's copy of its plan, from %s_plan", members.workspace, program->name);
        line(e, "int32_t %s; // to plan for and to use; 0 for all of the current device's", members.sms);
    } else if (e->plan->launch.record_bytes) {
        line(e,
             "// %s_workspace_bytes of device memory, aligned to 16, in which the runs of the split loop "
             "meet. Zero it",
             program->name);
        line(e, "// once, and give launches that may overlap their own. It also serves any sizes that need "
                "fewer bytes.");
        line(e, "void *%s;", members.workspace);
    } else if (members.workspace) {
        line(e,
             "// %d bytes of device memory, through which blocks steal work tiles. Zero them once, and give",
             COUNTER_BYTES);
        line(e,
             "// launches that may overlap their own. With a null pointer the work tiles are dealt in turn.");
        line(e, "void *%s;", members.workspace);
    }
    close_block(e, arena_printf(e->arena, " %s_args;", program->name));
}

static const char *list_text(Emitter *e, int count, const NodeId *nodes) {
    Text text = {.arena = e->arena};
    for (int i = 0; i < count; i++)
        text_printf(&text, "%s%s", i ? ", " : "", print_expression(e, nodes[i]));
    return text_string(&text);
}

void emit_tensor(Emitter *e, const Members *members, TensorId t, const char *data) {
    const Tensor *tensor = &e->program->tensors.at[t];
    const char *shape = list_text(e, tensor->rank, &e->kernel->shapes.at[t * MAX_RANK]);
    line(e, "tensors[%d] = {%s, %d, %d, {%s}, {}, false};", t, data, type_bits(tensor->type), tensor->rank,
         shape);
    line(e, "if (!tw::settle(tensors[%d], %s%s))", t, tensor->rank > 1 ? "args->" : "",
         tensor->rank > 1 ? members->strides[t] : "nullptr");
    line(e, "    return cudaErrorInvalidValue;");
}

void emit_views(Emitter *e) {
    int count = e->program->tensors.count;
    if (!count)
        return;
    line(e, "tw::View views[%d];", count);
    line(e, "for (int t = 0; t < %d; t++)", count);
    line(e, "    views[t] = tw::view_of(tensors[t]);");
    for (TensorId t = 0; t < count; t++) {
        if (!e->program->tensors.at[t].written || e->program->in_chain)
            continue;
        line(e, "if (tw::find_overlap(views, %d, %d) >= 0)", count, t);
        line(e, "    return cudaErrorInvalidValue;");
    }
}

// Defines `kernel`.
void emit_choice(Emitter *e) {
    const Launch *launch = &e->plan->launch;
    line(e, "const void *kernel = (const void *)%s%s;", e->space, launch->entry);
    if (!launch->unaligned_entry)
        return;
    VEC_EACH (view, &launch->views)
        if (view->multicast)
            line(e, "grid.cluster = views[%d].mapped ? grid.cluster : 1;", view->tensor);
    line(e, "bool aligned = true;");
    VEC_EACH (view, &launch->views)
        line(e, "aligned &= tw::view_is_aligned(&views[%d], %s);", view->tensor,
             view->stored ? "true" : "false");
    line(e, "if (!aligned)");
    text_printf(e->out, "#ifdef %s\n", entry_omitting_macro(ENTRY_UNALIGNED));
    line(e, "    return cudaErrorMisalignedAddress;");
    text_add(e->out, "#else\n");
    line(e, "    kernel = (const void *)%s%s;", e->space, launch->unaligned_entry);
    text_add(e->out, "#endif\n");
}

void emit_maps(Emitter *e) {
    static const char *const TYPES[TYPE_COUNT] = {[TYPE_I32] = "INT32",
                                                  [TYPE_I64] = "INT64",
                                                  [TYPE_F32] = "FLOAT32",
                                                  [TYPE_F16] = "FLOAT16",
                                                  [TYPE_BF16] = "BFLOAT16"};
    const Launch *launch = &e->plan->launch;
    if (launch->maps.count)
        line(e, "CUtensorMap maps[%d] = {};", launch->maps.count);
    for (int m = 0; m < launch->maps.count; m++) {
        const LaunchMap *map = &launch->maps.at[m];
        const Tensor *tensor = &e->program->tensors.at[map->tensor];
        Text box = {.arena = e->arena};
        for (int d = 0; d < tensor->rank; d++)
            text_printf(&box, "%s%d", d ? ", " : "", map->box[d]);
        line(e, "if (cudaError_t error = tw::encode(maps[%d], tensors[%d], CU_TENSOR_MAP_DATA_TYPE_%s, {%s},",
             m, map->tensor, TYPES[tensor->type] ? TYPES[tensor->type] : "UINT8", box.data);
        line(e, "                                   CU_TENSOR_MAP_SWIZZLE_%s))",
             map->swizzle ? arena_printf(e->arena, "%dB", map->swizzle) : "NONE");
        line(e, "    return error;");
    }
}

void emit_parameters(Emitter *e, const Members *members) {
    open_block(e, "const void *parameters[] =");
    VEC_EACH (parameter, &e->plan->launch.parameters) {
        if (parameter->kind == PARAMETER_MAP)
            line(e, "&maps[%d],", parameter->ref);
        else if (parameter->kind == PARAMETER_POINTER)
            line(e, "&tensors[%d].data,", parameter->ref);
        else if (parameter->kind == PARAMETER_STRIDE)
            line(e, "&tensors[%d].strides[%d],", parameter->ref, parameter->dim);
        else if (parameter->kind == PARAMETER_DENSE)
            line(e, "&dense[%d],", parameter->ref);
        else if (parameter->kind == PARAMETER_WORKSPACE && e->program->chain)
            line(e, "&plan,");
        else if (parameter->kind == PARAMETER_WORKSPACE)
            line(e, "&args->%s,", members->workspace);
        else if (parameter->kind == PARAMETER_EXTENT)
            line(e, "&extents[%d],", parameter->ref);
        else if (parameter->kind == PARAMETER_BANDS)
            line(e, "&bands,");
        else if (parameter->kind == PARAMETER_RESIDENT)
            line(e, "&grid.resident,");
        else
            line(e, "&args->%s,",
                 (parameter->kind == PARAMETER_SIZE ? members->sizes : members->scalars)[parameter->ref]);
    }
    VEC_EACH (view, &e->plan->launch.views)
        line(e, "&views[%d],", view->tensor);
    line(e, "nullptr,");
    close_block(e, ";");
}

void emit_grid(Emitter *e, const Members *members, const char *failure) {
    const Launch *launch = &e->plan->launch;
    const char *extents = list_text(e, e->kernel->grid.count, e->kernel->grid.at);
    if (launch->joiner == JOINER_STREAM) // which has a block for each run, if the SMs hold that many
        extents = arena_printf(e->arena, "%s%s%d", extents, *extents ? ", " : "", launch->runs);
    const char *cluster = arena_printf(e->arena, "%d", launch->cluster);
    if (launch->cluster > 1 && launch->even_size != NONE)
        cluster = arena_printf(e->arena, "%s %% 2 ? 1 : %s", e->names.sizes[launch->even_size], cluster);
    line(e, "tw::Grid grid;");
    line(e, "const cudaError_t sized = tw::size_grid(grid, {%s}, %s, %d, %d, %s, %s%s, %d);", extents,
         cluster, launch->cluster > 1 ? launch->cluster_index : 0, launch->lone_percent,
         launch->cluster_required ? "true" : "false", members->sms ? "args->" : "",
         members->sms ? members->sms : "0", launch->sm_blocks);
    line(e, "if (sized != cudaSuccess)");
    line(e, "    return %s;", failure);
    if (launch->most_blocks)
        line(e, "grid.resident = grid.resident < %d ? grid.resident : %d; // the workspace's records",
             launch->most_blocks, launch->most_blocks);
    if (!joiner_meets(launch->joiner))
        return;
    line(e, "if (!tw::keep_runs_together(grid, %d, %s))", launch->runs,
         launch->joiner == JOINER_CLUSTER ? "true" : "false");
    line(e, "    return cudaErrorCooperativeLaunchTooLarge;");
}

void emit_argument_check(Emitter *e, const char *failure) {
    Text invalid = {.arena = e->arena};
    for (int s = 0; s < e->program->sizes.count; s++)
        text_printf(&invalid, " || %s < 0", e->names.sizes[s]);
    line(e, "if (!args%s)", text_string(&invalid));
    line(e, "    return %s;", failure);
}

// Nothing is known of when a linked policy stops, so there is then a block for every work tile.
static const char *blocks_text(Emitter *e, const Members *members) {
    const Work *work = &e->plan->launch.work;
    if (work->tiles != TILES_STEAL || work->cancels)
        return work->tiles == TILES_STEAL ? "grid.tiles" : "grid.resident";
    if (!work->policy)
        text_add(e->out, "#ifdef TWILL_LINKED_POLICY\n");
    line(e, "const unsigned blocks = args->%s ? grid.tiles : grid.resident;", members->workspace);
    if (work->policy)
        return "blocks";
    text_add(e->out, "#else\n");
    if (work->most_steals == GREEDY)
        line(e, "const unsigned blocks = grid.resident;");
    else
        line(e, "const unsigned blocks = args->%s ? tw::blocks_to_steal(grid, %d) : grid.resident;",
             members->workspace, work->most_steals);
    text_add(e->out, "#endif\n");
    return "blocks";
}

void emit_launch_call(Emitter *e, const char *blocks, const char *cluster) {
    const Launch *launch = &e->plan->launch;
    const char *start = launch->dependent ? "DEPENDENT" : "USUAL";
    line(e,
         "return tw::launch(kernel, %s, %s, %d, %d, tw::Start::%s, const_cast<void **>(parameters), stream);",
         blocks, cluster, launch->threads, launch->shared_bytes, launch->cooperative ? "COOPERATIVE" : start);
}

static const char *linkage(const Emitter *e) {
    return is_part(e) ? "static" : "extern \"C\"";
}

static void emit_launch_function(Emitter *e, const Members *members) {
    const Program *program = e->program;
    const Launch *launch = &e->plan->launch;
    blank(e);
    line(e,
         "// Returns a cudaError_t. It neither allocates nor synchronises, so a CUDA graph can capture it.");
    open_block(e, "%s int %s_launch(const %s_args *args, cudaStream_t stream)", linkage(e), program->name,
               program->name);
    emit_argument_check(e, "cudaErrorInvalidValue");
    line(e, "tw::Tensor tensors[%d];", (int)max_of(program->tensors.count, 1));
    for (TensorId t = 0; t < program->tensors.count; t++)
        emit_tensor(e, members, t, arena_printf(e->arena, "args->%s", members->tensors[t]));
    emit_views(e);
    emit_maps(e);
    emit_grid(e, members, "sized");
    if (members->workspace) {
        line(e, "if ((uintptr_t)args->%s %% %d%s)", members->workspace, members->sms ? 4 : COUNTER_BYTES,
             members->sms || launch->record_bytes
                 ? arena_printf(e->arena, " || (grid.tiles && !args->%s)", members->workspace)
                 : "");
        line(e, "    return cudaErrorInvalidValue;");
    }
    emit_divisors(e);
    emit_parameters(e, members);
    const char *blocks = blocks_text(e, members);
    emit_choice(e);
    text_add(e->out, "#ifdef TWILL_WATCHES_WAITS\n");
    line(e, "if (cudaError_t error = tw::watch_waits(stream))");
    line(e, "    return error;");
    text_add(e->out, "#endif\n");
    emit_launch_call(e, blocks, "grid.cluster");
    close_block(e, "");
}

static void emit_workspace_size(Emitter *e) {
    const Launch *launch = &e->plan->launch;
    const char *name = e->program->name;
    blank(e);
    line(e, "// It is 0 if the arguments cannot be launched.");
    open_block(e, "%s size_t %s_workspace_bytes(const %s_args *args)", linkage(e), name, name);
    emit_argument_check(e, "0");
    line(e, "double tiles = 1;");
    for (int i = 0; i < e->program->grid.count; i++)
        line(e, "tiles *= tw::larger(%s, 0);", print_expression(e, e->kernel->grid.at[i]));
    const char *records = "tiles";
    if (launch->most_blocks) {
        line(e, "const double blocks = tiles * %d;", launch->runs * launch->cluster);
        records =
            arena_printf(e->arena, "(blocks < %d ? blocks : %d)", launch->most_blocks, launch->most_blocks);
    }
    line(e, "return tiles > 0x7FFFFFFF ? 0 : %d + (size_t)%s * %d;", WORKSPACE_HEAD_WORDS * 4, records,
         launch->record_bytes);
    close_block(e, "");
}

// The caller sees the file's own tensors and grid.
Members begin_launcher(Emitter *e) {
    const Program *program = e->program = program_meaning(e->program);
    Members members = name_members(e);
    e->names.params = NULL;
    e->names.taken = (Names){0};
    e->scope.count = 0;
    e->names.sizes = NEW(e->arena, const char *, program->sizes.count);
    for (int s = 0; s < program->sizes.count; s++)
        e->names.sizes[s] = arena_printf(e->arena, "args->%s", members.sizes[s]);
    return members;
}

void emit_launcher(Emitter *e) {
    Members members = begin_launcher(e);
    emit_arguments(e);
    if (e->plan->launch.work.tiles == TILES_PLANNED)
        emit_queue_builder(e, &members);
    if (e->plan->launch.record_bytes)
        emit_workspace_size(e);
    emit_launch_function(e, &members);
}

void emit_host_declarations(Emitter *e) {
    e->program = program_meaning(e->program);
    const char *name = e->program->name;
    Members members = name_members(e);
    line(e, "// The stride of a dimension along which an input repeats.");
    line(e, "#ifndef TWILL_EXPANDED\n#define TWILL_EXPANDED INT64_MIN\n#endif\n");
    emit_arguments(e);
    if (e->plan->launch.work.tiles == TILES_PLANNED) {
        line(e, "\n// Of one device's plan; 0 if the arguments cannot be planned.");
        line(e, "size_t %s_plan_bytes(const %s_args *args);", name, name);
        line(e, "\n// Writes a plan for each device, end to end. All pointers are the host's. Returns a "
                "cudaError_t.");
        line(e, "%s;", queue_builder_signature(e, &members));
    }
    if (e->plan->launch.record_bytes) {
        line(e, "\n// It is 0 if the arguments cannot be launched.");
        line(e, "size_t %s_workspace_bytes(const %s_args *args);", name, name);
    }
    line(e, "\n// Returns a cudaError_t.");
    line(e, "int %s_launch(const %s_args *args, cudaStream_t stream);", name, name);
}
