// Identifiers. A user's name stays as it is unless C++, CUDA or the generated code has a use for it.
#include "codegen/emitter.h"

#include <fnmatch.h>
#include <string.h>

static const char KEYWORDS[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t"
    " class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue"
    " decltype default delete do double dynamic_cast else enum explicit export extern false float for friend"
    " goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private"
    " protected public register reinterpret_cast requires restrict return short signed sizeof static"
    " static_assert static_cast struct switch template this thread_local throw true try typedef typeid"
    " typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq int32_t int64_t ";

// Macros of the C library and of the toolkit, which its headers bring in.
static const char *const MACROS[] = {
    "NULL",
    "EOF",
    "NAN",
    "INFINITY",
    "BUFSIZ",
    "MAXFLOAT",
    "NFDBITS",
    "NZERO",
    "SNAN*",
    "HUGE_VAL*",
    "errno",
    "std[ieo]*",
    "linux",
    "unix",
    "math_errhandling",
    "M_[12ELPS]*[2EIefl0]",
    "M_E",
    "FP_*",
    "FD_*",
    "CLOCK*",
    "TIME*_*",
    "EXIT_*",
    "SEEK_*",
    "*_ENDIAN",
    "BYTE_ORDER",
    "W[NUSEC][OTX]*[GDT]",
    "CU_*",
    "CUDA*",
    "cuda*",
    "*INT*_M[AI][XN]",
    "*CHAR_M[AI][XN]",
    "*LONG_M[AI][XN]",
    "*SHRT_M[AI][XN]",
    "*SIZE_MAX",
    "RAND_MAX",
    "PATH_MAX",
    "NAME_MAX",
    "LINE_MAX",
    "*_BIT",
    "*_WIDTH",
    "ADJ_*",
    "MOD_*",
    "STA_*",
    "L_tmpnam",
    "TWILL_*",
};

// Macros of standard headers that only a caller may have included.
static const char *const CALLERS_MACROS[] = {"I",      "complex", "imaginary", "noreturn", "EDOM", "ERANGE",
                                             "EILSEQ", "FE_*",    "FLT_*",     "DBL_*",    "LC_*"};

// What the kernel's own text uses.
static const char *const GENERATED[] = {
    "threadIdx",   "blockIdx", "gridDim",  "fmaf",    "fminf",       "fmaxf",    "fabsf",
    "erff",        "floorf",   "ceilf",    "rintf",   "log1pf",      "shared",   "shared_bytes",
    "warp",        "tile",     "tiles",    "ri",      "ci",          "ty",       "tx",
    "chunk",       "step",     "landing",  "staging", "tw",          "me",       "matrices",
    "tensor_base", "peers",    "group",    "use",     "round",       "iterate",  "masked",
    "OUTSIDE",     "cluster",  "point",    "half",    "workspace",   "resident", "work",
    "ALIGNED",     "corner",   "COMPUTES", "earlier", "has_earlier", "has_tile", "joins",
    "switch_tile", "bands",
};

static bool matches(const char *const *patterns, int count, const char *name) {
    for (int i = 0; i < count; i++)
        if (!fnmatch(patterns[i], name, 0))
            return true;
    return false;
}

bool may_be_macro(const char *name) {
    return matches(CALLERS_MACROS, COUNT_OF(CALLERS_MACROS), name);
}

static bool is_reserved(Arena *arena, const char *name) {
    return matches(MACROS, COUNT_OF(MACROS), name) || may_be_macro(name) ||
           strstr(KEYWORDS, arena_printf(arena, " %s ", name));
}

// Anything but letters and digits becomes one underscore. A name that is reserved gets one more at its end,
// and one that is taken gets a number.
const char *claim_name(Arena *arena, Names *taken, const char *wanted) {
    Text text = {.arena = arena};
    for (const char *c = wanted; *c; c++) {
        bool digit = *c >= '0' && *c <= '9';
        bool letter = (*c | 0x20) >= 'a' && (*c | 0x20) <= 'z';
        if (!text.length && !letter)
            text_add(&text, "v");
        if (digit || letter || text.data[text.length - 1] != '_')
            text_bytes(&text, digit || letter ? c : "_", 1);
    }
    const char *stem = text.length ? text_string(&text) : "v";
    const char *name = stem;
    const char *joint = text.length && stem[text.length - 1] == '_' ? "" : "_";
    if (is_reserved(arena, name))
        name = arena_printf(arena, "%s%s", stem, joint);
    for (int n = 2; names_find(taken, name) >= 0; n++)
        name = arena_printf(arena, "%s%sv%d", stem, joint, n);
    names_set(arena, taken, name, 0);
    return name;
}

static bool is_in_use(const Emitter *e, const char *name) {
    VEC_EACH (local, &e->scope)
        if (!strcmp(*local, name))
            return true;
    return names_find(&e->names.taken, name) >= 0;
}

// With no suffix, the name is numbered from 1.
const char *claim_local(Emitter *e, const char *stem, const char *suffix) {
    for (int n = 1;; n++) {
        const char *wanted = arena_printf(e->arena, "%s%s", stem, suffix ? suffix : "");
        if (!suffix || n > 1)
            wanted = arena_printf(e->arena, "%s_%d", wanted, n);
        const char *name = claim_name(e->arena, &(Names){0}, wanted);
        if (!is_in_use(e, name)) {
            VEC_PUSH(e->arena, &e->scope, name);
            return name;
        }
    }
}

// The result of a line has that line's name. A step on the way to the current task's result is named after
// the task's line.
const char *name_node(Emitter *e, NodeId node, const char *suffix) {
    if (!e->kernel->target)
        return claim_local(e, "value", suffix);
    const Value *value = program_value(e->program, node_at(e->kernel, node)->value);
    if (value->named && !suffix && !is_in_use(e, value->name))
        return claim_local(e, value->name, "");
    if (!value->named && e->task && !(node_at(e->kernel, node)->varies & VARIES_BY_DATA))
        value = program_value(e->program, node_at(e->kernel, e->task->node)->value);
    return claim_local(e, value->name, suffix);
}

typedef struct Namer {
    Arena *arena;
    Names taken;
} Namer;

static const char *claim(Namer *c, const char *prefix, const char *stem, const char *suffix) {
    return claim_name(c->arena, &c->taken, arena_printf(c->arena, "%s%s%s", prefix, stem, suffix));
}

// Names each element of a VEC by its `name`.
#define CLAIM_ALL(c, names, vec, prefix, suffix)                                                             \
    do {                                                                                                     \
        (names) = NEW((c)->arena, const char *, (vec).count);                                                \
        for (int i = 0; i < (vec).count; i++)                                                                \
            (names)[i] = claim(c, prefix, (vec).at[i].name, suffix);                                         \
    } while (0)

static void name_parameters(Emitter *e, Namer *c) {
    const Program *program = e->program;
    Identifiers *names = &e->names;
    CLAIM_ALL(c, names->sizes, program->sizes, "", "");
    CLAIM_ALL(c, names->scalars, program->scalars, "", "");
    CLAIM_ALL(c, names->tensors, program->tensors, "", "");
    CLAIM_ALL(c, names->grid, program->grid, "", "");
    CLAIM_ALL(c, names->extents, program->grid, "", "_extent");
    names->maps = NEW(e->arena, const char *, e->plan->launch.maps.count);
    names->strides = NEW(e->arena, const char *, program->tensors.count *MAX_RANK);
    VEC_EACH (parameter, &e->plan->launch.parameters) {
        if (parameter->kind == PARAMETER_MAP) {
            int tensor = e->plan->launch.maps.at[parameter->ref].tensor;
            names->maps[parameter->ref] = claim(c, "", program->tensors.at[tensor].name, "_map");
        }
    }
    for (TensorId t = 0; t < program->tensors.count; t++)
        for (int d = 0; d < program->tensors.at[t].rank - 1; d++)
            names->strides[t * MAX_RANK + d] =
                claim(c, "", program->tensors.at[t].name, arena_printf(e->arena, "_stride%d", d));
    names->views = NEW(e->arena, const char *, program->tensors.count);
    VEC_EACH (view, &e->plan->launch.views)
        names->views[view->tensor] = claim(c, "", program->tensors.at[view->tensor].name, "_view");
}

static bool holds(const Emitter *e, const Role *role, TaskId task) {
    VariableId variable = e->kernel->tasks.at[task].variable;
    return role->reads[task] || (variable != NONE && role->versions[variable]);
}

// The first task of its family, unless some role has two of them; then NONE.
static TaskId family_head(const Emitter *e, TaskId task) {
    const Task *tasks = e->kernel->tasks.at;
    int head = task;
    VEC_EACH (role, &e->plan->roles) {
        int held = 0;
        for (TaskId t = 0; t < e->kernel->tasks.count; t++) {
            if (strcmp(tasks[t].family, tasks[task].family) != 0)
                continue;
            head = (int)min_of(head, t);
            held += holds(e, role, t);
        }
        if (held > 1)
            return NONE;
    }
    return head;
}

// Where each group has one sub-tile of a value, they all call it by the value's own name.
static void name_tasks(Emitter *e, Namer *c) {
    const Kernel *kernel = e->kernel;
    Identifiers *names = &e->names;
    const char ***lists[] = {&names->families, &names->ops,   &names->firsts,
                             &names->masks,    &names->tests, &names->kept_rows};
    for (int i = 0; i < COUNT_OF(lists); i++)
        *lists[i] = NEW(e->arena, const char *, kernel->tasks.count);
    const char **results = NEW(e->arena, const char *, kernel->tasks.count);
    for (TaskId t = 0; t < kernel->tasks.count; t++) {
        TaskId head = kernel->target ? family_head(e, t) : NONE;
        bool follows = head != NONE && head != t;
        const char *name = names->families[t] =
            head != NONE ? kernel->tasks.at[t].family : kernel->tasks.at[t].name;
        if (kernel->tasks.at[t].variable != NONE)
            results[t] = follows && results[head] ? results[head] : claim(c, "", name, "");
        names->ops[t] = follows ? names->ops[head] : claim(c, "do_", name, "");
        names->firsts[t] = follows ? names->firsts[head] : claim(c, "start_", name, "");
        names->kept_rows[t] = claim(c, "rows_of_", kernel->tasks.at[t].name, "");
        names->masks[t] = follows ? names->masks[head] : claim(c, "mask_", name, "");
        names->tests[t] = follows ? names->tests[head] : claim(c, "keeps_all_", name, "");
    }
    names->variables = NEW(e->arena, const char *, kernel->variables.count);
    for (VariableId v = 0; v < kernel->variables.count; v++)
        names->variables[v] = results[kernel->variables.at[v].writer];
}

void choose_names(Emitter *e) {
    Namer c = {.arena = e->arena};
    Identifiers *names = &e->names;
    for (int i = 0; i < COUNT_OF(GENERATED); i++)
        claim(&c, "", GENERATED[i], "");
    claim(&c, "", e->program->name, "_shared");
    if (is_in_queue(e)) {
        claim(&c, "", "queue", "");
        claim(&c, "", "Queue", "");
    }
    if (runs_stream(e->program)) {
        claim(&c, "", "stream", "");
        claim(&c, "", "whole_trips", "");
    }

    names->used[0] = claim(&c, "", "tiles_done", "");
    for (LoopId loop = e->program->loops.count - 1; loop >= 0; loop--) {
        const char *stem =
            loop == e->kernel->loop ? "" : arena_printf(e->arena, "%s_", e->program->loops.at[loop].index);
        names->trip[loop] = claim(&c, stem, "trip", "");
        names->used[loop + 1] = claim(&c, stem, "trips_done", "");
    }
    name_parameters(e, &c);
    name_tasks(e, &c);
    CLAIM_ALL(&c, names->rings, e->plan->rings, "", "_ring");
    CLAIM_ALL(&c, names->layouts, e->kernel->buffers, "", "_tile");

    CLAIM_ALL(&c, names->offsets, e->kernel->buffers, "", "_offset");
    CLAIM_ALL(&c, names->params, e->program->params, "", "");
    CLAIM_ALL(&c, names->phases, e->plan->rings, "", "_trims");

    names->taken = c.taken;

    Namer members = {.arena = e->arena};
    claim(&members, "", "staging", "");
    claim(&members, "", "allocation", "");
    claim(&members, "", "mailbox", "");
    claim(&members, "", "parting", "");
    claim(&members, "", e->program->name, "_shared");
    CLAIM_ALL(&members, names->slots, e->plan->rings, "", "");
    CLAIM_ALL(&members, names->barriers, e->plan->rings, "", "_barriers");
}

void choose_parameter_names(Emitter *e) {
    static const char *const OWN[] = {"queue", "barriers", "keeps", "tensor", "address"};
    Namer c = {.arena = e->arena};
    for (int i = 0; i < COUNT_OF(GENERATED); i++)
        claim(&c, "", GENERATED[i], "");
    for (int i = 0; i < COUNT_OF(OWN); i++)
        claim(&c, "", OWN[i], "");
    name_parameters(e, &c);
    CLAIM_ALL(&c, e->names.dense, e->program->tensors, "", "_if_dense");
}
