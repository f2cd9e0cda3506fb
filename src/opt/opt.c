#include "opt/opt.h"

#include "ir/print.h"
#include "ir/verify.h"

static const PassName PARSE = {"parse", "the kernel file, typed"};

const PassName *opt_pass(int index) {
    return index ? NULL : &PARSE;
}

const Program *optimise(Arena *arena, const Program *program, OptOptions options, Dump dump) {
    (void)options;
    const char *fault = program_fault(arena, program);
    if (fault)
        invariant_broken(arena, "after the pass %s, %s", PARSE.name, fault);
    if (dump_wants(dump, PARSE.name))
        program_print(dump.out, program);
    return program;
}
