// What the parts of a chain's file share.
#ifndef TWILL_CODEGEN_CHAIN_H
#define TWILL_CODEGEN_CHAIN_H

#include "chain/chain.h"
#include "codegen/emitter.h"

// `e` has the chain's launch, and its arguments with the scratch tensors. `parts` has one for each kernel
// step.
void emit_chain_kernel(Emitter *e, const FileParts *parts);   // chain_kernel.c
void emit_chain_launcher(Emitter *e, const FileParts *parts); // chain_launcher.c

#endif
