// The kernel's entry points. A kernel with tensor maps has two, around one body: see EntryPoint.
#include "codegen/work.h"

// Compilers move a load through a restricted pointer above the wait for an earlier kernel or record.
static const char *restriction(const Emitter *e) {
    const Launch *launch = &e->plan->launch;
    return launch->dependent || launch->cooperative || is_in_queue(e) ? "" : "__restrict__ ";
}

// The body takes by reference what an entry point takes by value.
static const char *large_type(const Emitter *e, const char *type, bool for_body) {
    return arena_printf(e->arena, for_body ? "const %s &" : "const __grid_constant__ %s ", type);
}

static const char *parameter_type(const Emitter *e, const Parameter *parameter, bool for_body) {
    switch (parameter->kind) {
    case PARAMETER_MAP:
        return large_type(e, "tw::TensorMap", for_body);
    case PARAMETER_POINTER:
        return arena_printf(e->arena, "%svoid *%s",
                            e->program->tensors.at[parameter->ref].written ? "" : "const ", restriction(e));
    case PARAMETER_EXTENT:
        return large_type(e, "tw::Divisor", for_body);
    case PARAMETER_BANDS:
        return large_type(e, "tw::Bands", for_body);
    case PARAMETER_DENSE:
        return "const void *";
    case PARAMETER_STRIDE:
        return "long long ";
    case PARAMETER_SIZE:
        return "int ";
    case PARAMETER_SCALAR:
        return "float ";
    case PARAMETER_WORKSPACE:
        return "unsigned *";
    default:
        return "unsigned ";
    }
}

const char *parameter_name(const Emitter *e, const Parameter *parameter) {
    const Identifiers *names = &e->names;
    switch (parameter->kind) {
    case PARAMETER_MAP:
        return names->maps[parameter->ref];
    case PARAMETER_POINTER:
        return names->tensors[parameter->ref];
    case PARAMETER_EXTENT:
        return names->extents[parameter->ref];
    case PARAMETER_BANDS:
        return "bands";
    case PARAMETER_DENSE:
        return names->dense[parameter->ref];
    case PARAMETER_STRIDE:
        return names->strides[parameter->ref * MAX_RANK + parameter->dim];
    case PARAMETER_SIZE:
        return names->sizes[parameter->ref];
    case PARAMETER_SCALAR:
        return names->scalars[parameter->ref];
    case PARAMETER_WORKSPACE:
        return "workspace";
    default:
        return "resident";
    }
}

static void open_function(Emitter *e, const char *head, bool for_body, bool with_views) {
    const Launch *launch = &e->plan->launch;
    Strings declarations = {0};
    VEC_EACH (parameter, &launch->parameters)
        VEC_PUSH(e->arena, &declarations,
                 arena_printf(e->arena, "%s%s", parameter_type(e, parameter, for_body),
                              parameter_name(e, parameter)));
    for (int v = 0; with_views && v < launch->views.count; v++)
        VEC_PUSH(e->arena, &declarations,
                 arena_printf(e->arena, "%s%s", large_type(e, "tw::View", for_body),
                              e->names.views[launch->views.at[v].tensor]));
    if (is_in_queue(e))
        VEC_PUSH(e->arena, &declarations, "const Queue &queue");
    line(e, "%s(", head);
    for (int i = 0; i < declarations.count; i++)
        line(e, "    %s%s", declarations.at[i], i + 1 < declarations.count ? "," : "");
    open_block(e, ")");
}

static void open_entry(Emitter *e, EntryPoint entry) {
    const Launch *launch = &e->plan->launch;
    const char *head = arena_printf(e->arena, "extern \"C\" __global__ void __launch_bounds__(%d, %d) %s",
                                    launch->threads, launch->sm_blocks, launch_entry(launch, entry));
    open_function(e, head, false, entry == ENTRY_UNALIGNED);
}

void open_body(Emitter *e) {
    blank(e);
    if (is_in_queue(e)) {
        line(e, "// The work tiles of the queue's record. The compute groups call it with COMPUTES, and "
                "the other warps without.");
        line(e, "template <bool ALIGNED, bool COMPUTES, class Queue>");
        open_function(e, arena_printf(e->arena, "static TWILL_DEVICE void %s_body", e->program->name), true,
                      true);
        return;
    }
    if (!e->plan->launch.unaligned_entry) {
        open_entry(e, ENTRY_ALIGNED);
        return;
    }
    line(e, "// With ALIGNED, TMA can move every tensor that has a map, and the views are not used.");
    line(e, "template <bool ALIGNED>");
    open_function(e, arena_printf(e->arena, "static TWILL_DEVICE void %s_body", e->program->name), true,
                  true);
}

static void emit_entry(Emitter *e, EntryPoint entry) {
    const Launch *launch = &e->plan->launch;
    bool aligned = entry == ENTRY_ALIGNED;
    Text arguments = {.arena = e->arena};
    VEC_EACH (parameter, &launch->parameters)
        text_printf(&arguments, "%s%s", arguments.length ? ", " : "", parameter_name(e, parameter));
    VEC_EACH (view, &launch->views)
        text_printf(&arguments, ", %s", aligned ? "{}" : e->names.views[view->tensor]);
    blank(e);
    line(e, "#ifndef %s", entry_omitting_macro(entry));
    open_entry(e, entry);
    line(e, "%s%s_body<%s>(%s); // @body", e->space, e->program->name, aligned ? "true" : "false",
         arguments.data);
    close_block(e, "");
    line(e, "#endif");
}

void close_body(Emitter *e) {
    close_block(e, "");
    if (!e->plan->launch.unaligned_entry || is_in_queue(e))
        return;
    emit_entry(e, ENTRY_ALIGNED);
    emit_entry(e, ENTRY_UNALIGNED);
}
