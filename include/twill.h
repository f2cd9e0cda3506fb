// libtwill: schedules a loop, and emits or runs its warp-specialised CUDA kernel.
//
//     Twill *twill = twill_new();
//     twill_set(twill, "output", "attention.cu");
//     if (twill_compile(twill, "attention.yaml") != TWILL_OK)
//         fputs(twill_error(twill), stderr);
//     twill_free(twill);
//
// The library keeps no global state, and never prints or exits. One thread at a time may use a context, and
// any number of contexts may work at once. Text is UTF-8. Arguments are not used after a call returns.
//
// Later releases only add: functions, options, constants, and members at the ends of TwillOption,
// TwillSchedule and TwillSignature, which the library alone makes. Messages and reports may be reworded.
#ifndef TWILL_H
#define TWILL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// ---- Contexts

// Options, and the results of the last call.
typedef struct Twill Twill;

// The values are twillc's exit statuses.
typedef enum TwillStatus {
    TWILL_OK = 0,
    TWILL_NO = 1,        // no schedule, an invalid schedule, a wrong result, a race or a deadlock
    TWILL_BAD_INPUT = 2, // an error in a file, an option or an argument
    TWILL_MISSING = 3,   // NVRTC, a GPU or memory
} TwillStatus;

const char *twill_version(void);

Twill *twill_new(void);        // NULL if memory runs out
void twill_free(Twill *twill); // takes NULL too, as do the other functions that free

// Has long calls tell `progress` now and then, on the caller's thread, one line on what they are doing and
// the part that is done: from 0 to 1, or negative if unknown. NULL turns that off.
typedef void TwillProgress(void *context, const char *doing, double fraction);
void twill_on_progress(Twill *twill, TwillProgress *progress, void *context);

// Asks the running command, or else the next, to end soon with the best that it has. Any thread may call
// this, and so may a signal handler.
void twill_cancel(Twill *twill);

// ---- Options

// Sets one of twillc's options by its long name, for all later commands. A flag is turned on by NULL, "" or
// "true", and off by "false". Options that take NAME=VALUE add to a list. A command refuses an option that is
// not among its own.
TwillStatus twill_set(Twill *twill, const char *name, const char *value);
TwillStatus twill_unset(Twill *twill, const char *name); // as if it had never been set

// Sets of commands. twill_solve counts as twill_compile.
enum {
    TWILL_FOR_RUN = 1,
    TWILL_FOR_BENCH = 2,
    TWILL_FOR_CALIBRATE = 4,
    TWILL_FOR_COMPILE = 8,
    TWILL_FOR_VERIFY = 16,
    TWILL_FOR_EXPLAIN = 32,
    TWILL_FOR_COMPARE = 64,
    TWILL_FOR_TUNE = 128,
    TWILL_FOR_KERNEL = 256, // twill_kernel_new
    TWILL_FOR_REPLAY = 512,
};

typedef struct TwillOption {
    const char *name;
    char letter;       // its short form, or 0
    const char *value; // what to call its value in help, or NULL if it takes none
    const char *help;
    int commands; // that take it
} TwillOption;

// Every option, and the words that one knows, such as the built-in machines. Both count from 0, and give NULL
// after the last. Their order may change.
const TwillOption *twill_option(int index);
const char *twill_option_choice(const char *name, int index);

// ---- Commands

// A path names a kernel file, a program or a graph file. "-" is standard input, and NULL is what
// twill_use_text or twill_use_graph last gave.
TwillStatus twill_compile(Twill *twill, const char *path); // solves, and emits what the option `emit` says
TwillStatus twill_solve(Twill *twill, const char *path);   // only solves; see twill_schedule and twill_emit
TwillStatus twill_run(Twill *twill, const char *path);
TwillStatus twill_verify(Twill *twill, const char *path, const char *schedule_path);
TwillStatus twill_explain(Twill *twill, const char *path);
TwillStatus twill_compare(Twill *twill, const char *const *paths, int count); // files, and schedules of them
// Validates a kernel and times it. With no GPU it gives TWILL_MISSING, and its report has the prediction.
TwillStatus twill_bench(Twill *twill, const char *path);
TwillStatus twill_calibrate(Twill *twill); // measures the GPU, and makes a machine file
// Simulates the machine code of a kernel file, with `launch_path` NULL; or of a cubin, launched as that file
// says.
TwillStatus twill_replay(Twill *twill, const char *path, const char *launch_path);
// Takes a kernel file, and then any results to merge.
TwillStatus twill_tune(Twill *twill, const char *const *paths, int count);

// Gives a file's text. `name` stands for its path, in messages and to find a machine file beside it.
TwillStatus twill_use_text(Twill *twill, const char *name, const char *text, size_t size);

// ---- Results, which are valid until the next call that returns a TwillStatus

// Each is "" where there is nothing. The output is what twill_compile made, or a command's report, unless the
// option `output` named a file for it. A NUL follows it; `size` may be NULL.
const char *twill_output(const Twill *twill, size_t *size);
const char *twill_summary(const Twill *twill); // a few lines on the schedule
const char *twill_error(const Twill *twill);   // a whole message, which ends in a newline

enum { TWILL_LOADER = -1 }; // the group of ops with variable latency

typedef struct TwillPlacement {
    const char *name;
    int64_t start; // the cycle; the earliest is 0
    int stage;     // start / ii
    int group;     // from 0, or TWILL_LOADER
} TwillPlacement;

typedef struct TwillSchedule {
    const char *name;
    int64_t ii;    // cycles from one trip's start to the next's
    int64_t bound; // no schedule has a smaller ii
    bool optimal;  // proved so within the options' limits, and more stages were not found to do better
    int stages;
    int op_count;
    const TwillPlacement *ops; // in the graph's order
} TwillSchedule;

// After a twill_solve, twill_compile, twill_run or twill_verify that gave TWILL_OK, of one loop; else NULL.
const TwillSchedule *twill_schedule(const Twill *twill);

// Replaces the output with another kind, a word of the option `emit`, of that same schedule. The schedule
// stays valid.
TwillStatus twill_emit(Twill *twill, const char *kind);

// ---- Graphs in memory

// A graph, or a part of one: its machine, an op, an edge. Its keys are those of a graph file
// (docs/graph-format.md), with the same defaults and the same checks, which are made when a command reads it.
//
//     TwillNode *graph = twill_graph_new("axpy");
//     twill_put(twill_child(twill_child(graph, "machine"), "units"), "fma", 1);
//     twill_put_text(twill_add_op(graph, "sum", 4), "unit", "fma");
//     twill_put(twill_add_edge(graph, "sum", "sum"), "distance", 1);
//     if (twill_use_graph(twill, graph) == TWILL_OK && twill_solve(twill, NULL) == TWILL_OK)
//         printf("%lld\n", (long long)twill_schedule(twill)->ii);
//     twill_graph_free(graph);
//
// If memory runs out these give NULL. They all take that NULL, and twill_use_graph reports it.
typedef struct TwillNode TwillNode;

TwillNode *twill_graph_new(const char *name);
void twill_graph_free(TwillNode *graph); // with all its parts

TwillNode *twill_add_op(TwillNode *graph, const char *name, int64_t cycles);
TwillNode *twill_add_edge(TwillNode *graph, const char *from, const char *to);
TwillNode *twill_add_use(TwillNode *op, const char *unit); // one more of the op's `uses`
TwillNode *twill_child(TwillNode *node, const char *key);  // the map under a key, made if need be

// Each replaces what the key held.
void twill_put(TwillNode *node, const char *key, int64_t number);
void twill_put_flag(TwillNode *node, const char *key, bool flag);
void twill_put_text(TwillNode *node, const char *key, const char *text);

// Gives the graph as it is now, like twill_use_text.
TwillStatus twill_use_graph(Twill *twill, const TwillNode *graph);

// ---- Kernels, on the caller's tensors

// A kernel file, compiled and ready to launch. Several threads may use one at once, each with its own
// context.
typedef struct TwillKernel TwillKernel;

// Solves and compiles with the context's options; the kernel does not need the context afterwards. Unless
// they or the file name a machine, it is that of the first GPU, or with none h100. `cache` is a folder that
// exists, in which to keep schedules and binaries for later; or NULL.
TwillStatus twill_kernel_new(Twill *twill, const char *path, const char *cache, TwillKernel **kernel);
void twill_kernel_free(TwillKernel *kernel); // not while a GPU runs it, or a CUDA graph holds it

enum { TWILL_MAX_RANK = 8 };

// A tensor of the file. A tensor of 4-bit elements is handled as bytes: its last extent and its strides count
// pairs.
typedef struct TwillParameter {
    const char *name, *type; // as the file spells them
    int rank;
    int sizes[TWILL_MAX_RANK];       // of each dimension: the size that it equals, or -1
    int64_t extents[TWILL_MAX_RANK]; // or the constant that it equals, or -1
    int alignment;                   // in bytes, of its address and its rows, for the fast entry point
    bool written;
    bool table; // twill_kernel_plan reads it
} TwillParameter;

typedef struct TwillSignature {
    const char *name, *cuda;
    const char *arch;  // as in "sm_90a"
    const void *cubin; // of the fast entry point
    size_t cubin_size;
    int tensor_count, size_count, scalar_count;
    const TwillParameter *tensors;
    const char *const *sizes, *const *scalars; // their names
    const float *scalar_defaults;
    // What a launch takes as its workspace, in device memory. Launches that may overlap need zeros of their
    // own.
    bool planned;   // a copy of what twill_kernel_plan makes
    size_t zeros;   // or this many bytes of zeros, aligned to 8, which stay zeros
    bool unordered; // it adds floats to a tensor in no fixed order, so their last bits may differ from run to
                    // run
    // The loop is split, and a launch takes twill_kernel_zeros bytes of zeros, aligned to 16, in place of
    // `zeros`.
    bool split;
    const bool *updated;        // of each tensor: it is written, and what it held is read
    const bool *covered;        // of each tensor: every element is stored, so it need not be cleared
    int registers, spill_bytes; // of the fast entry point, as the assembler has them
    const char *summary;        // as twill_summary
} TwillSignature;

const TwillSignature *twill_kernel_signature(const TwillKernel *kernel); // lives as long as the kernel

typedef struct TwillTensor {
    void *data;
    const char *type; // NULL if the tensor is left out, which only inferring and planning allow
    int rank;
    int64_t shape[TWILL_MAX_RANK], strides[TWILL_MAX_RANK]; // in elements
} TwillTensor;

// Each array is in the signature's order. A tensor that is written and overlaps another, or itself, is
// refused.
typedef struct TwillCall {
    TwillTensor *tensors;
    // Negative for one that is to follow from the shapes, or else from the option `define`. NULL for all so.
    int32_t *sizes;
    const float *scalars; // NULL for the defaults
} TwillCall;

// Fills in the sizes, and the rank and shape of each tensor that is left out. It reads no data and no
// strides.
TwillStatus twill_kernel_infer(Twill *twill, const TwillKernel *kernel, TwillCall *call);

// Starts the kernel on `stream`, a CUstream or cudaStream_t of the GPU numbered `device`, whose primary
// context becomes current. The first launch on a GPU loads the kernel there, and the first with a tensor that
// lacks its `alignment` compiles and loads a slower entry point. Later ones neither allocate nor wait, so a
// CUDA graph can capture them.
TwillStatus twill_kernel_launch(Twill *twill, TwillKernel *kernel, const TwillCall *call, int device,
                                void *stream, void *workspace);

// For a planned kernel: makes the workspace's content for that GPU, as the output. It reads the tables, which
// must be in host memory, and of the other tensors only the shapes. It holds as long as the tables and sizes
// do.
TwillStatus twill_kernel_plan(Twill *twill, TwillKernel *kernel, const TwillCall *call, int device);

// How many bytes of zeros a launch takes as its workspace at these sizes. They stay fit for the next launch.
TwillStatus twill_kernel_zeros(Twill *twill, const TwillKernel *kernel, const TwillCall *call, size_t *bytes);

// Runs the kernel in the emulator, on tensors in host memory, and refuses what a launch would. With `repack`
// it takes any strides instead, and f32 in place of any narrower float.
TwillStatus twill_kernel_emulate(Twill *twill, const TwillKernel *kernel, const TwillCall *call, bool repack);

#ifdef __cplusplus
}
#endif

#endif
