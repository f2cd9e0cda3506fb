// A kernel file's sections, with every expression parsed and every name declared, but nothing typed.
#ifndef TWILL_FRONT_OUTLINE_H
#define TWILL_FRONT_OUTLINE_H

#include "base/names.h"
#include "front/syntax.h"
#include "ir/program.h"

enum { MAX_NAMES = 2048, MAX_NAME_LENGTH = 200 };

typedef enum SymbolKind {
    SYMBOL_TYPE, // a param that is a type
    SYMBOL_PARAM,
    SYMBOL_SIZE,
    SYMBOL_SCALAR,
    SYMBOL_TENSOR,
    SYMBOL_GRID,
    SYMBOL_INDEX,
    SYMBOL_LINE,
} SymbolKind;

typedef struct Symbol {
    SymbolKind kind;
    const char *name;
    Place place;
    int ref;              // its index among those of its kind
    RegionId region;      // in which it is defined; of an index, the one before its loop
    LoopId loop;          // the innermost loop that it belongs to, or -1
    const YamlNode *node; // what is written under the name
    const Expr *expr;     // that node parsed; NULL for a tensor or an index
    bool overridden;      // by -D, with this value
    Element override;
    Type type; // of a SYMBOL_TYPE
} Symbol;

typedef VEC(const Expr *) Exprs;

typedef struct TensorOutline {
    Tensor tensor; // its name, place, type and example, and whether it is written
    Exprs shape, tile;
    bool blocked; // it holds scales in the order that cuBLAS gives them
} TensorOutline;

typedef struct Initial {
    int symbol;
    LoopId loop;
    Place place;
    const Expr *expr;
} Initial;

typedef struct MergeLine {
    const char *name;
    Place place;
    const Expr *expr;
} MergeLine;

typedef struct LoopOutline {
    const YamlNode *node; // NULL for the loop of a kernel that has none
    Place place;
    LoopId parent;
    int index;             // a symbol
    const Expr *from, *to; // `from` may be NULL
    VEC(MergeLine) merge;
} LoopOutline;

typedef struct Outline {
    bool has_body; // the caller says so; else it has only arguments
    const char *name;
    Place place;
    VEC(Symbol) symbols; // in the order of evaluation
    Names names;
    VEC(TensorOutline) tensors;
    VEC(LoopOutline) loops;
    int regions;
    VEC(Initial) initials;
    VEC(Tuning) tunings;
} Outline;

// Each of `defines` is "NAME=VALUE".
bool outline_read(Arena *arena, Diag *diag, const YamlNode *root, const char *const *defines,
                  int define_count, Outline *outline);

// outline_define.c: applies one of those, once the names are declared.
bool outline_define(Diag *diag, Outline *outline, const char *definition);

const Symbol *outline_find(const Outline *outline, const char *name); // or NULL

// "; did you mean ...?" or "", among the symbols of the kinds from `first` to `last`.
const char *outline_suggest(Arena *arena, const Outline *outline, const char *word, SymbolKind first,
                            SymbolKind last);

// Reads the type, the example and the expressions of one tensor.
bool outline_read_tensor(Syntax *syntax, const Outline *kernel, const Symbol *symbol, TensorOutline *outline);

#endif
