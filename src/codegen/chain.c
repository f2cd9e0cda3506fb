// The generated files of a chain.
#include "codegen/chain.h"

#include "codegen/codegen.h"

static Emitter whole_emitter(Text *out, const Chain *chain, bool with_scratch) {
    Plan *plan = NEW(out->arena, Plan, 1);
    plan->launch = chain->launch;
    Program *program = NEW(out->arena, Program, 1);
    *program = chain_arguments(chain);
    if (with_scratch)
        program->tensors = chain->inner.tensors;
    return (Emitter){.arena = out->arena, .plan = plan, .program = program, .space = "::", .out = out};
}

void codegen_chain(Text *out, const Chain *chain) {
    FileParts parts = {0};
    VEC_EACH (step, &chain->steps) {
        if (step_is_loop(step))
            continue;
        FilePart part = part_of_plan(out, step->plan);
        if (chain->each)
            part.launcher = capture(&part.e, emit_launcher);
        VEC_PUSH(out->arena, &parts, part);
    }
    Text kernel = {.arena = out->arena};
    Text launcher = {.arena = out->arena};
    Emitter e = whole_emitter(&kernel, chain, true);
    choose_parameter_names(&e);
    if (!chain->each)
        emit_chain_kernel(&e, &parts);
    e.out = &launcher;
    emit_chain_launcher(&e, &parts);
    e.out = out;
    emit_parts(&(FilePart){.e = e, .kernel = text_string(&kernel), .launcher = text_string(&launcher)},
               &parts);
}

void codegen_chain_header(Text *out, const Chain *chain) {
    Emitter e = whole_emitter(out, chain, false);
    emit_header(&e);
}
