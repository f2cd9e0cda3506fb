#include "report/reserved.h"

int reserved_memory(const Kernel *kernel, int memory) {
    if (!kernel)
        return 0;
    const Target *target = kernel->target;
    int whole =
        memory == target->shared_memory ? kernel->shared_limit : target->machine.memories.at[memory].amount;
    if (kernel->has_issuer && memory == target->tensor_memory)
        whole = target->tensor_columns;
    return whole - kernel->graph.machine.memories.at[memory].amount;
}
