// Expressions as trees, before any name is looked up.
#ifndef TWILL_FRONT_SYNTAX_H
#define TWILL_FRONT_SYNTAX_H

#include "base/yaml.h"
#include "ir/function.h"

#define REDUCTIONS_HINT                                                                                      \
    "rowsum(x), rowmax(x) and rowmin(x) reduce axis 1, and colsum(x), colmax(x) and colmin(x) axis 0"

enum {
    MAX_TERMS = 8192,       // nodes in all the expressions of a file
    MAX_NESTING = 64,       // of brackets and prefix operators
    MAX_TREE_HEIGHT = 1000, // a chain such as a + b + c adds one for each operator
};

typedef enum ExprKind {
    EXPR_NUMBER,
    EXPR_NAME,
    EXPR_OPERATOR,  // `function` of one or two items
    EXPR_CHAIN,     // items[0], then comparisons that each hold their right operand alone
    EXPR_CALL,      // `name` of the items
    EXPR_SUBSCRIPT, // items[0] by the rest
    EXPR_RANGE,     // items[0]:items[1]:items[2], any of which may be NULL
    EXPR_TRANSPOSE,
} ExprKind;

typedef struct Expr Expr;
struct Expr {
    ExprKind kind;
    Place place;
    const char *name;
    Function function;
    Type type; // of a number: i32 or f32
    Element number;
    VEC(const Expr *) items;
    int height;
};

// What the expressions of one file share.
typedef struct Syntax {
    Arena *arena;
    Diag *diag;
    bool not_is_name; // the file defines a name `not`
    int terms;
} Syntax;

// NULL on error. `what` names the node in a message.
const Expr *syntax_parse(Syntax *syntax, const YamlNode *node, const char *what);

#endif
