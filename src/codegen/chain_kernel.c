// A chain's one kernel: each block goes through its queue, and calls the step that each record names.
#include "codegen/chain.h"

// Of a step's parameter. The index of a loop that does not hold the step is never read.
static const char *argument_text(const Emitter *e, int number, Parameter parameter) {
    const Chain *chain = e->program->chain;
    const ChainStep *step = &chain->steps.at[number];
    if (parameter.kind == PARAMETER_MAP)
        parameter.ref = chain_map(chain, step, parameter.ref);
    if (parameter.kind == PARAMETER_POINTER || parameter.kind == PARAMETER_STRIDE)
        parameter.ref = step->bindings.at[parameter.ref].tensor;
    if (parameter.kind != PARAMETER_SIZE || parameter.ref < chain->size_count)
        return parameter_name(e, &parameter);
    for (int at = 0, depth = 0; at < number; at++) {
        const ChainStep *loop = &chain->steps.at[at];
        if (loop->index == parameter.ref && number < loop->end)
            return arena_printf(e->arena, "queue.index(%d)", depth);
        depth += step_is_loop(loop) && number < loop->end;
    }
    return "0";
}

static void emit_call(Emitter *e, int number, const FilePart *part, bool computes) {
    const ChainStep *step = &e->program->chain->steps.at[number];
    const Plan *plan = step->plan;
    Text arguments = {.arena = e->arena};
    VEC_EACH (parameter, &plan->launch.parameters)
        text_printf(&arguments, "%s, ", argument_text(e, number, *parameter));
    VEC_EACH (view, &plan->launch.views)
        text_printf(&arguments, "%s, ", e->names.views[step->bindings.at[view->tensor].tensor]);
    int barriers = 0;
    VEC_EACH (ring, &plan->rings)
        barriers += 2 * ring->depth + (ring->trim_barrier != NONE);
    line(e, "case %d:", number);
    line(e, "    %s%s_body<%s, %s>(%squeue); // @body", part->e.space, plan->kernel->program->name,
         e->plan->launch.unaligned_entry ? "ALIGNED" : "true", computes ? "true" : "false",
         text_string(&arguments));
    if (computes)
        line(e, "    barriers = make_uint2(%d, %d);", barriers ? plan->rings.at->barriers : 0, barriers);
    line(e, "    break;");
}

static void emit_addresses(Emitter *e) {
    open_block(e, "auto address = [&]([[maybe_unused]] unsigned tensor) TWILL_INLINE -> const void *");
    VEC_EACH (parameter, &e->plan->launch.parameters) {
        if (parameter->kind != PARAMETER_DENSE)
            continue;
        line(e, "if (tensor == %d)", parameter->ref);
        line(e, "    return %s;", parameter_name(e, parameter));
    }
    line(e, "return nullptr;");
    close_block(e, ";");
}

static void emit_switch(Emitter *e, const FileParts *parts, bool computes) {
    const Chain *chain = e->program->chain;
    open_block(e, "switch (queue.step())");
    const FilePart *part = parts->at;
    for (int number = 0; number < chain->steps.count; number++)
        if (!step_is_loop(&chain->steps.at[number]))
            emit_call(e, number, part++, computes);
    close_block(e, "");
}

static void open_queue(Emitter *e, const char *keeps) {
    open_block(
        e, "for (tw::Records queue(workspace, %d, %s); queue.at != tw::NO_RECORD; queue.at = queue.next())",
        e->program->chain->size_count, keeps);
    line(e, "__syncthreads(); // the last step's barriers are gone");
}

// The first warp sets each step up, and the others fetch ahead meanwhile.
static void emit_compute_groups(Emitter *e, const FileParts *parts) {
    emit_addresses(e);
    open_queue(e, "false");
    line(e, "if (warp > 0)");
    line(e, "    queue.fetch_ahead(warp - 1, %d, address);", e->program->chain->groups * GROUP_WARPS - 1);
    line(e, "uint2 barriers = {};");
    emit_switch(e, parts, true);
    line(e, "queue.finish();");
    line(e, "if (warp < %d)", GROUP_WARPS);
    line(e, "    queue.invalidate(barriers);");
    close_block(e, "");
}

static void emit_single_warps(Emitter *e, const FileParts *parts) {
    line(e, "const bool keeps = warp == %d; // it is also each step's loader",
         e->program->chain->groups * GROUP_WARPS);
    open_queue(e, "keeps");
    emit_switch(e, parts, false);
    line(e, "const tw::Records::Counter own = keeps ? queue.counter() : tw::Records::Counter{};");
    line(e, "queue.finish();");
    line(e, "if (keeps)");
    line(e, "    queue.signal(own);");
    close_block(e, "");
}

void emit_chain_kernel(Emitter *e, const FileParts *parts) {
    const Chain *chain = e->program->chain;
    RegisterSplit registers = chain->registers;
    Text sizes = {.arena = e->arena};
    for (int s = 0; s < chain->size_count; s++)
        text_printf(&sizes, ", %s", e->names.sizes[s]);
    line(e, "\n// ======== The kernel ========");
    open_body(e);
    line(e, "tw::check_plan(workspace, tw::RECORDS_VERSION, %u, gridDim.x%s);", chain->script.fingerprint,
         text_string(&sizes));
    line(e, "const int warp = tw::warp_index();");

    open_block(e, "if (warp < %d)", chain->groups * GROUP_WARPS);
    if (registers.loader)
        line(e, "tw::take_registers<%d>();", registers.compute);
    emit_compute_groups(e, parts);
    else_block(e, NULL);
    if (registers.loader)
        line(e, "tw::give_registers<%d>();", registers.loader);
    emit_single_warps(e, parts);
    close_block(e, "");
    close_body(e);
}
