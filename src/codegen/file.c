// The generated files, from top to bottom.
#include "codegen/work.h"
#include <string.h>

Emitter new_emitter(Text *out, const Plan *plan) {
    Emitter e = {.arena = out->arena,
                 .plan = plan,
                 .kernel = plan->kernel,
                 .program = plan->kernel->program,
                 .space = "::",
                 .out = out};
    e.locals = NEW(e.arena, const char *, e.kernel->nodes.count);
    choose_names(&e);
    return e;
}

static void emit_role_summary(Emitter *e, const Role *role) {
    const Schedule *schedule = e->plan->schedule;
    line(e, "//");
    line(e, "// %s: threads %d to %d", role->name, role->first_thread,
         role->first_thread + role->threads - 1);
    VEC_EACH (step, &role->regions[kernel_body(e->kernel)]) {
        const Task *task =
            step->kind == STEP_RUN || step->kind == STEP_RETIRE ? &e->kernel->tasks.at[step->task] : NULL;
        if (task && task->op != NONE)
            line(e, "//   cycle %6lld  stage %d  %s", (long long)schedule->start[task->op], step->stage,
                 comment_text(e->arena, task->name));
    }
}

static void emit_build_advice(Emitter *e) {
    line(e, "// Build it with");
    line(e, "//   nvcc -std=c++17 -gencode=arch=compute_%s,code=%s%s -c FILE.cu",
         e->plan->launch.arch + strlen("sm_"), e->plan->launch.arch,
         e->plan->launch.work.policy ? " -include POLICY.cu" : "");
    line(e, "// and add -DTWILL_DEBUG to have a hang say who waits for what.");
}

static void emit_summary(Emitter *e) {
    const Schedule *schedule = e->plan->schedule;
    if (e->program->params.count || e->program->types.count)
        line(e, "//");
    VEC_EACH (param, &e->program->types)
        line(e, "// %s = %s", comment_text(e->arena, param->name), type_name(param->type));
    VEC_EACH (param, &e->program->params)
        line(e, "// %s = %d", comment_text(e->arena, param->name), param->value.i);
    line(e, "//");
    line(e,
         "// Under the cost model a trip starts every %lld cycles, in %d stage%s. Cycles only chose this "
         "order:",
         (long long)schedule->ii, schedule->stages, schedule->stages == 1 ? "" : "s");
    line(e, "// the barriers make it correct at any timing.");
    VEC_EACH (role, &e->plan->roles)
        emit_role_summary(e, role);
}

static void emit_kernel_macros(Emitter *e) {
    if (e->kernel->target) {
        line(e, "#define TWILL_SUB_TILE_ROWS %d", e->kernel->subtile_rows);
        line(e, "#define TWILL_HOISTS_INDICES %d", e->plan->hoists_indices);
        line(e, "#define TWILL_DESCRIPTOR_VERSION %d", e->kernel->chip->descriptor_version);
    }
    if (e->kernel->chip->emit_macros)
        e->kernel->chip->emit_macros(e);
}

static void emit_macros(Emitter *e) {
    Text roles = {.arena = e->arena};
    VEC_EACH (role, &e->plan->roles)
        text_printf(&roles, "thread < %d ? \"%s\" : ", role->first_thread + role->threads, role->name);
    blank(e);
    line(e, "#ifndef __CUDACC_RTC__");
    line(e, "#include <cuda.h>\n#include <cuda_runtime.h>\n#include <initializer_list>\n#include "
            "<stdint.h>\n#include <stdio.h>");
    line(e, "#ifdef TWILL_DEBUG\n#include <atomic>\n#include <string.h>\n#include <thread>\n#endif");
    line(e, "#endif\n\n#ifdef __CUDACC__");
    line(e, "#define TWILL_ANYWHERE __host__ __device__ __forceinline__");
    line(e, "#define TWILL_DEVICE __device__ __forceinline__");
    line(e, "#define TWILL_INLINE __attribute__((always_inline))");
    line(e, "#define TWILL_ROLE(thread) (%s\"\")", text_string(&roles));
    if (e->kernel)
        emit_kernel_macros(e);
    line(e, "#else\n#define TWILL_ANYWHERE inline\n#endif");
}

// A host compiler builds the launcher alone, and the program supplies the entry points' handles.
static void emit_handles(Emitter *e) {
    const Launch *launch = &e->plan->launch;
    line(e, "extern \"C\" void %s();", launch->entry);
    if (launch->unaligned_entry)
        line(e, "extern \"C\" __attribute__((weak)) void %s();", launch->unaligned_entry);
}

// Writes a section's heading, and gives its line in the file.
static int begin_section(Text *text, const char *title) {
    enum { CONTENTS_LINES = 2 }; // that come before `text`
    int number = CONTENTS_LINES + 1;
    for (size_t i = 0; i < text->length; i++)
        number += text->data[i] == '\n';
    text_printf(text, "// ======== %s ========\n\n", title);
    return number;
}

// The files of wrappers: for both sides, for the host, for the device, and those of the device's that depend
// on a kernel's macros.
static const char *const SHARED[] = {"integer", "walk", "view", "record", NULL};
static const char *const HOST[] = {"placement", "tensor", "tensor_map", "launcher", "queues",
                                   "script",    "dealer", "steps",      NULL};
#define COMMON_FILES "numbers", "warp", "wait", "barriers", "work", "runs", "stream", "records"
#define OWN_FILES "fragments", "tiles", "boxes", "rows", "packed"

// NVRTC sees only the device part, and a host compiler only the launcher.
void codegen_cuda(Text *out, const Plan *plan) {
    static const char *const DEVICE[] = {COMMON_FILES, OWN_FILES, NULL};
    Emitter e = new_emitter(out, plan);
    const char *kernel = capture(&e, emit_kernel);
    const char *launcher = capture(&e, emit_launcher);
    e.program = plan->kernel->program;
    const char *device =
        needed_wrappers(e.arena, DEVICE, e.kernel->chip->wrapper_files(e.kernel), kernel, "");
    const char *host = needed_wrappers(e.arena, HOST, NULL, launcher, "");
    const char *wrappers = arena_printf(e.arena, "%s%s", device, host);
    const char *shared =
        needed_wrappers(e.arena, SHARED, NULL, arena_printf(e.arena, "%s%s", kernel, launcher), wrappers);

    Text text = {.arena = e.arena};
    e.out = &text;
    emit_build_advice(&e);
    emit_summary(&e);
    emit_macros(&e);
    text_printf(&text, "\nnamespace tw {\n%s\n} // namespace tw\n", shared);
    text_printf(&text, "\n#ifdef __CUDACC__\nnamespace tw {\n%s", device);
    if (e.kernel->chip->emit_wrappers)
        e.kernel->chip->emit_wrappers(&e);
    text_add(&text, "\n} // namespace tw\n\n");
    int kernel_line = begin_section(&text, "The kernel");
    text_printf(&text, "%s#else\n", kernel);
    emit_handles(&e);
    text_printf(&text, "#endif\n\n#ifndef __CUDACC_RTC__\nnamespace tw {\n%s\n} // namespace tw\n\n", host);
    int launcher_line = begin_section(&text, "The launcher");
    text_printf(&text, "%s#endif\n", launcher);

    text_printf(out, "// %s, generated by twillc for %s.\n", e.program->name, plan->launch.arch);
    text_printf(out,
                "// The kernel is at line %d, and its launcher at line %d. The rest is the wrappers that "
                "they call.\n",
                kernel_line, launcher_line);
    text_add(out, text_string(&text));
}

FilePart part_of_plan(Text *out, const Plan *plan) {
    FilePart part = {.e = new_emitter(out, plan), .launcher = ""};
    part.name = arena_printf(out->arena, "part_%s", part.e.program->name);
    part.e.space = arena_printf(out->arena, "::%s::", part.name);
    part.kernel = capture(&part.e, emit_kernel);
    return part;
}

static const char *own_wrappers(const FilePart *part) {
    static const char *const OWN[] = {OWN_FILES, NULL};
    const Kernel *kernel = part->e.kernel;
    return needed_wrappers(part->e.arena, OWN, kernel->chip->wrapper_files(kernel), part->kernel, "");
}

static void emit_part(const FilePart *part) {
    Emitter e = part->e;
    e.program = e.kernel->program;
    line(&e, "\n// ======== %s ========", e.program->name);
    emit_summary(&e);
    const char *macros = capture(&e, emit_kernel_macros);
    text_printf(e.out, "%snamespace %s {\nnamespace tw {\nusing namespace ::tw;\n%s", macros, part->name,
                own_wrappers(part));
    if (e.kernel->chip->emit_wrappers)
        e.kernel->chip->emit_wrappers(&e);
    text_printf(e.out, "\n} // namespace tw\n\n%s} // namespace %s\n", part->kernel, part->name);
    for (const char *macro = macros; *macro; macro = strchr(macro, '\n') + 1)
        line(&e, "#undef %.*s", (int)strcspn(macro + strlen("#define "), " "), macro + strlen("#define "));
}

static void emit_part_handles(const FilePart *part) {
    Emitter e = part->e;
    line(&e, "namespace %s {", part->name);
    emit_handles(&e);
    line(&e, "}");
}

void emit_parts(const FilePart *whole, const FileParts *parts) {
    static const char *const COMMON[] = {COMMON_FILES, NULL};
    Emitter e = whole->e;
    Text code = {.arena = e.arena};
    Text launchers = {.arena = e.arena};
    Text own = {.arena = e.arena};
    VEC_EACH (part, parts) {
        text_add(&code, part->kernel);
        text_add(&own, own_wrappers(part));
        if (*part->launcher)
            text_printf(&launchers, "namespace %s {\n%s} // namespace %s\n\n", part->name, part->launcher,
                        part->name);
    }
    text_add(&code, whole->kernel);
    text_add(&launchers, whole->launcher);
    const char *device = needed_wrappers(e.arena, COMMON, NULL, code.data, text_string(&own));
    const char *host = needed_wrappers(e.arena, HOST, NULL, launchers.data, "");
    text_add(&code, launchers.data);
    text_printf(&own, "%s%s", device, host);

    line(&e, "// %s, generated by twillc for %s. Each part has a namespace, and the launcher is at the end.",
         e.program->name, e.plan->launch.arch);
    emit_build_advice(&e);
    emit_macros(&e);
    text_printf(e.out, "\nnamespace tw {\n%s\n} // namespace tw\n",
                needed_wrappers(e.arena, SHARED, NULL, code.data, own.data));
    text_printf(e.out, "\n#ifdef __CUDACC__\nnamespace tw {\n%s\n} // namespace tw\n", device);
    VEC_EACH (part, parts)
        emit_part(part);
    text_printf(e.out, "%s#else\n", whole->kernel);
    VEC_EACH (part, parts)
        if (*part->launcher)
            emit_part_handles(part);
    if (*whole->kernel)
        emit_handles(&e);
    text_printf(e.out, "#endif\n\n#ifndef __CUDACC_RTC__\nnamespace tw {\n%s\n} // namespace tw\n\n", host);
    text_printf(e.out, "// ======== The launcher ========\n\n%s#endif\n", launchers.data);
}

void emit_header(Emitter *e) {
    const char *name = e->program->name;
    line(e, "// The launcher of %s, generated by twillc.", name);
    line(e, "#ifndef TWILL_%s_H\n#define TWILL_%s_H\n", name, name);
    line(e, "#include <cuda_runtime_api.h>\n#include <stdint.h>\n");
    line(e, "#ifdef __cplusplus\nextern \"C\" {\n#endif\n");
    emit_host_declarations(e);
    line(e, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif");
}

void codegen_header(Text *out, const Plan *plan) {
    Emitter e = new_emitter(out, plan);
    emit_header(&e);
}
