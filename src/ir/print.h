// A program as text, a value on each line, for --dump and for tests.
#ifndef TWILL_IR_PRINT_H
#define TWILL_IR_PRINT_H

#include "ir/program.h"

void value_print_name(Text *out, const Program *program, ValueId index);
void program_print(Text *out, const Program *program);

#endif
