// Recursive descent over Python's expression grammar. After an error the parser sees only the end of the
// text, so every rule returns some tree and the caller discards it.
#include "front/syntax.h"

#include "base/integer.h"
#include "front/lexer.h"

typedef struct Parser {
    Syntax *syntax;
    const YamlNode *node;
    YamlWalk walk;
    Lexeme next;
    int nesting;
    bool failed;
} Parser;

// From the loosest to the tightest.
typedef enum Level {
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_NOT,
    LEVEL_COMPARISON,
    LEVEL_BIT_OR,
    LEVEL_BIT_XOR,
    LEVEL_BIT_AND,
    LEVEL_SHIFT,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_SIGN,
} Level;

static const struct {
    Function function;
    Level level;
} INFIX[] = {
    {FN_OR, LEVEL_OR},
    {FN_AND, LEVEL_AND},
    {FN_LESS, LEVEL_COMPARISON},
    {FN_LESS_EQUAL, LEVEL_COMPARISON},
    {FN_GREATER, LEVEL_COMPARISON},
    {FN_GREATER_EQUAL, LEVEL_COMPARISON},
    {FN_EQUAL, LEVEL_COMPARISON},
    {FN_NOT_EQUAL, LEVEL_COMPARISON},
    {FN_BIT_OR, LEVEL_BIT_OR},
    {FN_BIT_XOR, LEVEL_BIT_XOR},
    {FN_BIT_AND, LEVEL_BIT_AND},
    {FN_SHIFT_LEFT, LEVEL_SHIFT},
    {FN_SHIFT_RIGHT, LEVEL_SHIFT},
    {FN_ADD, LEVEL_SUM},
    {FN_SUB, LEVEL_SUM},
    {FN_MUL, LEVEL_PRODUCT},
    {FN_DIV, LEVEL_PRODUCT},
    {FN_FLOOR_DIV, LEVEL_PRODUCT},
    {FN_MOD, LEVEL_PRODUCT},
};

static Place here(Parser *parser) {
    if (parser->failed)
        return parser->node->place;
    return yaml_place_in(&parser->walk, (size_t)(parser->next.start - parser->node->text));
}

static void fail(Parser *parser, const char *format, ...) __attribute__((format(printf, 2, 3)));

static void fail(Parser *parser, const char *format, ...) {
    if (parser->failed)
        return;
    Text message = {.arena = parser->syntax->arena};
    va_list args;
    va_start(args, format);
    text_vprintf(&message, format, args);
    va_end(args);
    diag_at(parser->syntax->diag, here(parser), "%s", text_string(&message));
    parser->failed = true;
    parser->next = lexeme_at("");
}

static void advance(Parser *parser) {
    Lexeme next = parser->next = lexeme_at(parser->next.start + parser->next.length);
    if (next.kind == LEXEME_BAD)
        fail(parser, "'%.*s' %s", (int)min_of(next.length, 40), next.start, next.problem);
}

static bool accept(Parser *parser, const char *spelling) {
    bool found = lexeme_is(parser->next, spelling);
    if (found)
        advance(parser);
    return found;
}

static void expected(Parser *parser, const char *what) {
    Lexeme next = parser->next;
    if (next.kind == LEXEME_END)
        fail(parser, "expected %s, but the expression ends%s", what,
             parser->node->in_flow ? "; " YAML_FLOW_HINT : "");
    else
        fail(parser, "expected %s, not '%.*s'%s", what, (int)min_of(next.length, 40), next.start,
             lexeme_is(next, "if") ? "; a choice is written where(condition, a, b)" : "");
}

static Expr *new_expr(Parser *parser, ExprKind kind) {
    if (++parser->syntax->terms > MAX_TERMS)
        fail(parser, "a kernel's expressions may have at most %d terms in all", MAX_TERMS);
    Expr *expr = NEW(parser->syntax->arena, Expr, 1);
    *expr = (Expr){.kind = kind, .place = here(parser)};
    return expr;
}

static void adopt(Parser *parser, Expr *parent, const Expr *child) {
    VEC_PUSH(parser->syntax->arena, &parent->items, child);
    parent->height = (int)max_of(parent->height, child ? child->height + 1 : 0);
    if (parent->height > MAX_TREE_HEIGHT)
        fail(parser, "more than %d operators in a row; split the expression", MAX_TREE_HEIGHT);
}

// Takes the operator that comes next.
static Expr *new_operator(Parser *parser, Function function) {
    Expr *expr = new_expr(parser, EXPR_OPERATOR);
    expr->function = function;
    advance(parser);
    return expr;
}

static const Expr *parse_level(Parser *parser, Level level);

static const Expr *parse_nested(Parser *parser, Level level) {
    if (++parser->nesting > MAX_NESTING)
        fail(parser, "the expression is nested more than %d deep", MAX_NESTING);
    const Expr *expr = parse_level(parser, level);
    parser->nesting--;
    return expr;
}

static const Expr *parse_argument(Parser *parser) {
    return parse_nested(parser, LEVEL_OR);
}

// An argument of a call, which has no name.
static const Expr *parse_positional(Parser *parser) {
    Lexeme name = parser->next;
    if (name.kind != LEXEME_NAME || !lexeme_is(lexeme_at(name.start + name.length), "="))
        return parse_argument(parser);
    static const char *const OF_REDUCTIONS[] = {"axis", "dim", "keepdim", "keepdims", "keep_dims"};
    for (int i = 0; i < COUNT_OF(OF_REDUCTIONS); i++)
        if (lexeme_is(name, OF_REDUCTIONS[i]))
            fail(parser, "no function takes '%s'; %s", OF_REDUCTIONS[i], REDUCTIONS_HINT);
    fail(parser, "arguments go by position, and have no names; a comparison is written '=='");
    return parse_argument(parser);
}

// NULL if it is left out.
static const Expr *parse_bound(Parser *parser) {
    bool open = lexeme_is(parser->next, ",") || lexeme_is(parser->next, "]") || lexeme_is(parser->next, ":");
    return open ? NULL : parse_argument(parser);
}

// index: expression | expression? ':' expression? (':' expression?)?
static const Expr *parse_index(Parser *parser) {
    const Expr *first = lexeme_is(parser->next, ":") ? NULL : parse_argument(parser);
    if (first && !lexeme_is(parser->next, ":"))
        return first;
    Expr *range = new_expr(parser, EXPR_RANGE);
    advance(parser);
    adopt(parser, range, first);
    adopt(parser, range, parse_bound(parser));
    adopt(parser, range, accept(parser, ":") ? parse_bound(parser) : NULL);
    return range;
}

// items: (item (',' item)* ','?)? close
static void parse_items(Parser *parser, Expr *parent, const Expr *(*parse_item)(Parser *),
                        const char *close) {
    while (!parser->failed && !accept(parser, close)) {
        adopt(parser, parent, parse_item(parser));
        if (!accept(parser, ",") && !lexeme_is(parser->next, close))
            expected(parser, *close == ')' ? "',' or ')'" : "',' or ']'");
    }
}

static const Expr *parse_number(Parser *parser, int sign) {
    Expr *expr = new_expr(parser, EXPR_NUMBER);
    double number = sign * parser->next.number;
    expr->type = parser->next.is_float ? TYPE_F32 : TYPE_I32;
    if (parser->next.is_float)
        expr->number.f = (float)number;
    else if (number >= INT32_MIN && number <= INT32_MAX)
        expr->number.i = (int32_t)number;
    else if (parser->next.is_pattern && number > 0 && number <= UINT32_MAX)
        expr->number.i = (int32_t)(uint32_t)number;
    else
        fail(parser, "this integer does not fit in 32 bits; for a float, write a decimal point");
    advance(parser);
    return expr;
}

// atom: number | name | name '(' items ')' | '(' expression ')'
static const Expr *parse_atom(Parser *parser) {
    if (parser->next.kind == LEXEME_NUMBER)
        return parse_number(parser, 1);
    if (accept(parser, "(")) {
        const Expr *inner = parse_argument(parser);
        if (!accept(parser, ")"))
            expected(parser, "')'");
        return inner;
    }
    if (parser->next.kind != LEXEME_NAME)
        expected(parser, "a value");
    Expr *expr = new_expr(parser, EXPR_NAME);
    expr->name = arena_string(parser->syntax->arena, parser->next.start, (size_t)parser->next.length);
    advance(parser);
    if (accept(parser, "(")) {
        expr->kind = EXPR_CALL;
        parse_items(parser, expr, parse_positional, ")");
    }
    return expr;
}

// postfix: atom ('.T' | '[' items ']')*
static const Expr *parse_postfix(Parser *parser) {
    const Expr *expr = parse_atom(parser);
    while (lexeme_is(parser->next, ".") || lexeme_is(parser->next, "[")) {
        Expr *outer = new_expr(parser, lexeme_is(parser->next, ".") ? EXPR_TRANSPOSE : EXPR_SUBSCRIPT);
        adopt(parser, outer, expr);
        advance(parser);
        if (outer->kind == EXPR_SUBSCRIPT)
            parse_items(parser, outer, parse_index, "]");
        else if (parser->next.kind == LEXEME_NAME &&
                 lexeme_is(lexeme_at(parser->next.start + parser->next.length), "("))
            fail(parser, "there are no methods or modules; a function is called as in exp(x)");
        else if (!accept(parser, "T"))
            expected(parser, "T after '.'");
        expr = outer;
    }
    return expr;
}

// sign: ('-' | '+') sign | postfix
static const Expr *parse_sign(Parser *parser) {
    if (accept(parser, "+"))
        return parse_nested(parser, LEVEL_SIGN);
    if (!lexeme_is(parser->next, "-"))
        return parse_postfix(parser);
    Expr *expr = new_operator(parser, FN_NEGATE);
    if (parser->next.kind == LEXEME_NUMBER) // the least integer has no positive twin
        return parse_number(parser, -1);
    adopt(parser, expr, parse_nested(parser, LEVEL_SIGN));
    return expr;
}

// Where `not` is also a name, it is the operator only if what follows could not follow a name.
static bool at_not(const Parser *parser) {
    if (!lexeme_is(parser->next, "not"))
        return false;
    Lexeme after = lexeme_at(parser->next.start + parser->next.length);
    return !parser->syntax->not_is_name || after.kind == LEXEME_NUMBER || lexeme_is(after, "(") ||
           (after.kind == LEXEME_NAME && !lexeme_is(after, "and") && !lexeme_is(after, "or"));
}

// negation: 'not' negation | comparison
static const Expr *parse_negation(Parser *parser) {
    if (!at_not(parser))
        return parse_level(parser, LEVEL_COMPARISON);
    Expr *expr = new_operator(parser, FN_NOT);
    adopt(parser, expr, parse_nested(parser, LEVEL_NOT));
    return expr;
}

// Takes an infix operator of this level, if one comes next.
static Expr *accept_infix(Parser *parser, Level level) {
    for (int i = 0; i < COUNT_OF(INFIX); i++)
        if (INFIX[i].level == level && lexeme_is(parser->next, function_name(INFIX[i].function)))
            return new_operator(parser, INFIX[i].function);
    return NULL;
}

// comparison: operand (comparator operand)*
static const Expr *parse_comparison(Parser *parser) {
    const Expr *first = parse_level(parser, LEVEL_BIT_OR);
    Expr *link = accept_infix(parser, LEVEL_COMPARISON);
    if (!link)
        return first;
    Expr *chain = new_expr(parser, EXPR_CHAIN);
    chain->place = link->place;
    adopt(parser, chain, first);
    for (; link; link = accept_infix(parser, LEVEL_COMPARISON)) {
        adopt(parser, link, parse_level(parser, LEVEL_BIT_OR));
        adopt(parser, chain, link);
    }
    return chain;
}

// level: tighter (operator tighter)*
static const Expr *parse_level(Parser *parser, Level level) {
    if (level == LEVEL_NOT)
        return parse_negation(parser);
    if (level == LEVEL_COMPARISON)
        return parse_comparison(parser);
    if (level == LEVEL_SIGN)
        return parse_sign(parser);
    const Expr *left = parse_level(parser, level + 1);
    for (Expr *expr; (expr = accept_infix(parser, level)); left = expr) {
        adopt(parser, expr, left);
        adopt(parser, expr, parse_level(parser, level + 1));
    }
    return left;
}

const Expr *syntax_parse(Syntax *syntax, const YamlNode *node, const char *what) {
    const char *text = node->text; // a null node keeps its spelling, and `null` may be a name
    if (!(text && is_identifier(text)) && !yaml_text(syntax->diag, node, what, &text))
        return NULL;
    Parser parser = {.syntax = syntax, .node = node, .walk.text = node, .next = {.start = text}};
    advance(&parser);
    const Expr *expr = parse_level(&parser, LEVEL_OR);
    if (parser.next.kind != LEXEME_END)
        expected(&parser, "an operator");
    return parser.failed ? NULL : expr;
}
