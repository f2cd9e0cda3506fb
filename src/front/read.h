// Reads a kernel file. docs/kernel-format.md describes the language.
#ifndef TWILL_FRONT_READ_H
#define TWILL_FRONT_READ_H

#include "ir/program.h"

// Each of `defines` is "NAME=VALUE", for a param, a size or a scalar.
bool program_read(Arena *arena, Diag *diag, const YamlNode *root, const char *const *defines,
                  int define_count, Program *program);

#endif
