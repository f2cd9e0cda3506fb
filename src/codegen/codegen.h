// A plan as CUDA text.
#ifndef TWILL_CODEGEN_CODEGEN_H
#define TWILL_CODEGEN_CODEGEN_H

#include "chain/chain.h"
#include "plan/plan.h"

void codegen_cuda(Text *out, const Plan *plan);

// The C header of the launcher that ends the CUDA file.
void codegen_header(Text *out, const Plan *plan);

// The same two for a chain whose steps are planned.
void codegen_chain(Text *out, const Chain *chain);
void codegen_chain_header(Text *out, const Chain *chain);

// Kernels of one file, and a launcher that takes the first whose value is not below a size, or else the last.
typedef struct Dispatch {
    const char *name;
    int size;
    Ints values;
    const Plan *plans; // for each
} Dispatch;

void codegen_dispatch(Text *out, const Dispatch *dispatch);
void codegen_dispatch_header(Text *out, const Dispatch *dispatch);

#endif
