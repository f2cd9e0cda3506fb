// What the parts of the code generator share.
#ifndef TWILL_CODEGEN_EMITTER_H
#define TWILL_CODEGEN_EMITTER_H

#include "base/integer.h"
#include "base/names.h"
#include "codegen/codegen.h"

// The identifier of each thing, by its index.
typedef struct Identifiers {
    Names taken;
    const char **params;  // NULL on the host, which has their numbers
    const char **offsets; // of each buffer that does not start its slot
    const char **sizes, **scalars, **tensors, **grid, **maps;
    const char **extents;          // of each grid index: its PARAMETER_EXTENT
    const char **dense;            // of each tensor: its PARAMETER_DENSE
    const char **views;            // of each tensor that has a map
    const char **strides;          // of dimension d of tensor t, at t * MAX_RANK + d
    const char **families;         // of each task: its name, less the sub-tile's number where that is clear
    const char **kept_rows;        // of each task that gathers
    const char **variables, **ops; // of each variable; of each task's function
    const char **slots, **rings, **barriers, **phases; // of each ring
    const char **layouts;                              // of each buffer
    const char **firsts;                               // of an MMA's function for the first trip
    const char **masks,
        **tests; // of each task with a mask: the functions that apply it, and that test for it
    const char *trip[MAX_LOOPS], *used[MAX_LOOPS + 1];
} Identifiers;

// The numbers in which the groups that share the current code may differ.
typedef struct Mirrors {
    int groups;
    Ints *numbers; // of each group
    Ints met;      // so far, in the current role
} Mirrors;

typedef struct Emitter {
    Arena *arena;
    const Plan *plan;
    const Kernel *kernel;
    const Program *program;
    Identifiers names;
    const char *space; // "::", or the namespace of one of several kernels in a file
    Text *out;
    int indent;
    const Role *role;
    const Task *task;        // whose inputs the expressions read; or NULL
    bool by_loader;          // rows and columns are a copy loop's, not a fragment's
    bool overwrites;         // in an MMA's function for the first trip, which ignores its accumulator
    bool in_iterate;         // in the steady state's function, whose caller says if masks are needed
    bool relays;             // for the second issuer of a pair, which only passes on the arrivals of slots
    bool undecoded;          // a read gives its element as it is stored
    bool *declared;          // each variable, in this role
    const char **locals;     // of each node: the temporary or the array that holds it
    VEC(const char *) scope; // the local names that are in use
    bool uses_thread;        // the task's code has named its thread's place in a fragment
    bool has_locals;         // it has defined a name that another task could define too
    Mirrors mirrors;
} Emitter;

// Whether a task of the innermost loop uses one of that loop's rings.
static inline bool uses_ring(const Emitter *e, const Task *task) {
    VEC_EACH (input, &task->buffers)
        if (e->kernel->buffers.at[input->from].region == task->region)
            return true;
    return task->buffer != NONE;
}

static inline Fences task_fences(const Emitter *e) {
    return e->role->fences[e->task - e->kernel->tasks.at];
}

static inline bool is_part(const Emitter *e) {
    return e->space[2] != '\0';
}

// Whether the kernel is a step in a chain's one launch.
static inline bool is_in_queue(const Emitter *e) {
    return e->plan->launch.work.block_groups > 0;
}

// line.c: text, a line at a time.
void line(Emitter *e, const char *format, ...) __attribute__((format(printf, 2, 3)));
void open_block(Emitter *e, const char *format, ...) __attribute__((format(printf, 2, 3)));
void close_block(Emitter *e, const char *after);
void else_block(Emitter *e, const char *condition);
void blank(Emitter *e);
const char *capture(Emitter *e, void (*emit)(Emitter *));
const char *comment_text(Arena *arena, const char *text);

// names.c
void choose_names(Emitter *e);
void choose_parameter_names(Emitter *e); // only those, for a launch that has no kernel of its own
bool may_be_macro(const char *name);     // after a standard header that a generated file does not include
const char *claim_local(Emitter *e, const char *stem, const char *suffix); // until `scope` is cut back
const char *name_node(Emitter *e, NodeId node, const char *suffix);        // the same, after its line
const char *claim_name(Arena *arena, Names *taken, const char *wanted);

// expression.c
// Prints `count` nodes, after the lines that define what they share.
void print_expressions(Emitter *e, int count, const NodeId *nodes, const char **texts);
const char *print_expression(Emitter *e, NodeId node);
// The element at an even `ci` and its neighbour, as a float2; or NULL if nothing is gained by that.
const char *print_pair(Emitter *e, NodeId node);
const char *variable_text(const Emitter *e, VariableId variable, int version);
const char *input_text(const Emitter *e, const Input *input);
const char *slot_text(const Emitter *e, BufferId buffer, int distance);
const char *use_text(const Emitter *e, RegionId region);
const char *offset_text(const Emitter *e, TensorId tensor, const char **indices);
const char *shifted(const Emitter *e, const char *base, int by); // base + by; NULL stands for 0
const char *c_type(Type type);

// fragment.c: tasks that compute in registers.
void emit_preludes(Emitter *e, NodeId node);
void emit_value_call(Emitter *e, const char *before, NodeId node, const char *after);
void emit_pair_call(Emitter *e, const char *before, NodeId node, Type type, const char *after);
void emit_skip(Emitter *e);
void emit_compute(Emitter *e);
void emit_mask(Emitter *e);
void emit_share(Emitter *e);

// transfer.c
const char *layout_text(const Emitter *e, const SharedLayout *layout); // as a type
void emit_kept_rows(Emitter *e); // before the loop, if the loader keeps the rows of this fetch
void emit_fetch(Emitter *e);
void emit_store(Emitter *e);

// runs.c: a split loop, in the order in which these stand in a kernel. Each prints nothing where it has no
// part.
void emit_record_member(Emitter *e);
void emit_scratch(Emitter *e);
void emit_meeting_inits(Emitter *e);
const char *arrival_text(const Emitter *e, const char *work_tile, const char *counter, const char *runs);
const char *loaded_array_text(const Emitter *e, TensorId tensor, const char **indices); // of any tensor
void emit_parting(Emitter *e);

// mirror.c
const char *role_number(Emitter *e, int value); // one that may differ between groups that share code
void emit_roles(Emitter *e, const Role *roles, int count);

// token.c
void emit_token_functions(Emitter *e);
void emit_token(Emitter *e);

// descriptor.c
typedef struct Descriptors Descriptors;
const Descriptors *emit_descriptors(Emitter *e, const Product *product);
const char *major_text(Operand operand);
const char *descriptor_text(const Emitter *e, const Descriptors *bases, Operand operand);

// entry.c: what stands before and after the kernel's statements.
const char *parameter_name(const Emitter *e, const Parameter *parameter);
void open_body(Emitter *e);
void close_body(Emitter *e);

// step.c, pipeline.c, seam.c, role.c, kernel.c, launcher.c
const char *variable_declaration(const Emitter *e, VariableId index);
void declare_results(Emitter *e, const Steps *steps);
void emit_for_task(Emitter *e, TaskId index, void (*emit)(Emitter *));
void emit_task(Emitter *e);
bool role_has_mma(const Emitter *e);
void emit_step(Emitter *e, const Step *step, const char *trip, const char *use);
void emit_functions(Emitter *e);
void emit_blocks(Emitter *e, BlockKind kind,
                 const char *trips);                       // the prologue, the steady state or the epilogue
void emit_short_loops(Emitter *e, const char *trips);      // as further branches of an open `if`
bool skips_zeroing(const Emitter *e, VariableId variable); // it is zeroed only in a loop of no trips
bool has_first_form(const Emitter *e, const Task *task);   // it is the MMA that then overwrites it
void keep_accumulators(Emitter *e);
void emit_pipeline(Emitter *e, const char *trips); // all of those
void emit_overlapped_tiles(Emitter *e);
void emit_role(Emitter *e);
void emit_first_sync(Emitter *e);
void emit_kernel(Emitter *e);
void emit_launcher(Emitter *e);

// file.c: a file of several kernels. Each part stands in a namespace, with the wrappers that depend on it.
typedef struct FilePart {
    Emitter e;
    const char *name; // of its namespace
    const char *kernel, *launcher;
} FilePart;

typedef VEC(FilePart) FileParts;

Emitter new_emitter(Text *out, const Plan *plan);
FilePart part_of_plan(Text *out, const Plan *plan); // with its kernel, and no launcher yet
// `whole` has the file's own launch, and its kernel if it has one.
void emit_parts(const FilePart *whole, const FileParts *parts);
void emit_header(Emitter *e);

// wrappers.c: of the embedded `files`, the wrappers that generated code and later wrappers need.
const char *needed_wrappers(Arena *arena, const char *const *files, const char *const *more_files,
                            const char *code, const char *later);

#endif
