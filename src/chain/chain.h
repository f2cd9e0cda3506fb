// A chain is what a program file describes: kernels that follow one another over shared tensors. Each step
// becomes an ordinary kernel whose arguments are the chain's.
#ifndef TWILL_CHAIN_CHAIN_H
#define TWILL_CHAIN_CHAIN_H

#include "base/yaml.h"
#include "chain/dealer.h"
#include "plan/plan.h"

enum { MAX_STEPS_WRITTEN = 64 };

// What a step's `with` gives one of its kernel's names.
typedef struct Binding {
    const char *name;
    Place place;
    TensorId tensor; // of the chain; NONE for a size or a scalar
    Ints values;     // of the chain: the tensor's leading indices, or the one value
} Binding;

typedef struct ChainStep {
    Place place;
    // A loop holds the steps that follow it, up to `end`.
    int index; // among the chain's sizes; NONE for a kernel
    ValueId to;
    int end;

    const char *name, *path; // no path if the kernel is written in place
    const YamlNode *root;
    Strings defines;       // of its params
    VEC(Binding) bindings; // the kernel's tensors come first, in its own order
    const Plan *plan;
} ChainStep;

// Why a demand of the script is not met: two texts, each followed by the value of a term.
typedef struct Complaint {
    Place place;
    const char *before, *between;
    int terms[2];
} Complaint;

typedef struct Chain {
    // It has no loop. The indices of its loops of steps follow its sizes, and scratch tensors come last.
    Program inner;
    int size_count, tensor_count; // that a caller gives
    VEC(ChainStep) steps;
    const YamlNode *machine;
    bool each;      // step has a launch of its own
    int stop_after; // so many passes; or 0

    // Once every step has a plan:
    Script script;
    VEC(Complaint) complaints; // of each demand
    int touch_count;
    int groups;              // of the one launch's blocks
    RegisterSplit registers; // of their threads
    Launch launch;           // of the one launch; with `each`, only its views and its names count
} Chain;

static inline bool step_is_loop(const ChainStep *step) {
    return step->index != NONE;
}

static inline const Program *step_program(const ChainStep *step) {
    return program_source(step->plan->kernel->program);
}

// read.c
typedef const YamlNode *KernelLoader(Diag *diag, const char *path); // NULL on error
bool chain_read(Diag *diag, const YamlNode *root, const Strings *defines, KernelLoader *load, Chain *chain);
Program chain_arguments(const Chain *chain); // as a caller sees them

// bind.c: rewrites a step's kernel over the chain's tensors, sizes and scalars.
bool chain_bind(Arena *arena, Diag *diag, const Chain *chain, const ChainStep *step, Program *program);

void chain_write_script(Arena *arena, Chain *chain);                    // tables.c
void chain_describe_launch(Arena *arena, Chain *chain);                 // launch.c
int chain_map(const Chain *chain, const ChainStep *step, int step_map); // the same, among the launch's

// deal.c. `arguments` is chain_arguments with the sizes and scalars of one call.
Walk chain_walk(Arena *arena, const Program *arguments);
Program chain_pass(Arena *arena, const Program *arguments, const Walk *walk,
                   const Program *step); // with this pass's
bool chain_measure(Diag *diag, const Program *arguments, int queues, Measure *measure);

typedef struct Queues {
    Measure measure;
    int count;
    uint32_t *workspace; // with zeros in place of the scratch tensors
    const uint32_t *heads;
    const Record *records;
} Queues;

bool chain_deal(Diag *diag, const Program *arguments, int count, Queues *queues); // and checks them

// check.c: proves that blocks which are all resident get through the queues, whatever their timing.
bool check_queues(Diag *diag, const Queues *queues);

#endif
