// The ops of a graph file, as one small device function each.
#include "codegen/emitter.h"

void emit_token_functions(Emitter *e) {
    for (TaskId t = 0; t < e->kernel->tasks.count; t++) {
        const Task *task = &e->kernel->tasks.at[t];
        if (task->kind != TASK_TOKEN)
            continue;
        Text parameters = {.arena = e->arena};
        Text sources = {.arena = e->arena};
        int count = 0;
        VEC_EACH (input, &task->variables) {
            if (input->order_only)
                continue;
            text_printf(&parameters, ", int in%d", count);
            text_printf(&sources, " in%d: %s", count++,
                        comment_text(e->arena, e->kernel->variables.at[input->from].name));
            text_printf(&sources, input->distance ? ", at distance %d." : ".", input->distance);
        }
        blank(e);
        line(e, "// Op %s.%s", comment_text(e->arena, task->name), text_string(&sources));
        open_block(e, "static __device__ __forceinline__ int op_%s(int tile, int trip%s)",
                   e->names.variables[task->variable], text_string(&parameters));
        line(e, "int token = tw::mix(tw::mix(%d, tile), trip);", task->op);
        for (int i = 0; i < count; i++)
            line(e, "token = tw::mix(token, in%d);", i);
        line(e, "return token;");
        close_block(e, "");
    }
}

void emit_token(Emitter *e) {
    const Task *task = e->task;
    const char *name = variable_text(e, task->variable, 0);
    const char *tile = e->names.grid[0];
    const char *trip = e->names.trip[0];
    Text inputs = {.arena = e->arena};
    VEC_EACH (input, &task->variables)
        if (!input->order_only)
            text_printf(&inputs, ", %s[0]", input_text(e, input));
    line(e, "%s[0] = ::op_%s(%s, %s%s);", name, e->names.variables[task->variable], tile, trip,
         text_string(&inputs));
    const char *indices[] = {tile, arena_printf(e->arena, "%d", task->op), trip};
    line(e, "if (threadIdx.x == %d)", e->role->first_thread);
    line(e, "    tw::store<tw::i32>(%s, %s, %s[0]);", e->names.tensors[0], offset_text(e, 0, indices), name);
}
