// The words of an expression.
#ifndef TWILL_FRONT_LEXER_H
#define TWILL_FRONT_LEXER_H

#include "ir/function.h"

#include <stddef.h>

typedef enum LexemeKind { LEXEME_END, LEXEME_NUMBER, LEXEME_NAME, LEXEME_SIGN, LEXEME_BAD } LexemeKind;

typedef struct Lexeme {
    LexemeKind kind;
    const char *start;
    int length;
    bool is_float;       // of a number
    bool is_pattern;     // it is written as bits, so it may have 32 of them
    double number;       // never negative
    const char *problem; // of LEXEME_BAD
} Lexeme;

Lexeme lexeme_at(const char *text); // the first, after any spaces
bool lexeme_is(Lexeme lexeme, const char *spelling);

bool is_identifier(const char *text);

// Whether the whole text is one number, or `inf`, with an optional sign.
bool literal_read(const char *text, double *number, bool *is_float);

#endif
