// Reads a kernel file. docs/kernel-format.md describes the language.
#ifndef TWILL_FRONT_READ_H
#define TWILL_FRONT_READ_H

#include "front/syntax.h"
#include "ir/program.h"

// Each of `defines` is "NAME=VALUE", for a param, a size or a scalar.
bool program_read(Arena *arena, Diag *diag, const YamlNode *root, const char *const *defines,
                  int define_count, Program *program);

// An expression over params, sizes and scalars, and the value that it gets.
typedef struct Formula {
    const Expr *expr;
    ValueId value;
} Formula;

typedef VEC(Formula) Formulas;

// The same for a file that has no grid and no lines. The program has no loop, and the formulas among its
// values.
bool arguments_read(Arena *arena, Diag *diag, const YamlNode *root, const Strings *defines,
                    Formulas *formulas, Program *program);

#endif
