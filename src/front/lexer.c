#include "front/lexer.h"

#include "base/arena.h"
#include "base/number.h"
#include "base/utf8.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_NUMBER_LENGTH = 200 };

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_word_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c);
}

static int word_length(const char *text) {
    int length = 0;
    while (is_word_character(text[length]))
        length++;
    return length;
}

bool is_identifier(const char *text) {
    return *text && !is_digit(*text) && !text[word_length(text)];
}

static Lexeme bad(Lexeme lexeme, const char *problem) {
    lexeme.kind = LEXEME_BAD;
    lexeme.problem = problem;
    return lexeme;
}

static int base_of(const char *text) {
    if (!strncasecmp(text, "0x", 2))
        return 16;
    if (!strncasecmp(text, "0o", 2))
        return 8;
    return !strncasecmp(text, "0b", 2) ? 2 : 10;
}

// Python's numbers: 12, 1_000, 0xFF, 0o17, 0b101, 1.5, .5, 1e-5.
static Lexeme number_at(const char *text) {
    Lexeme lexeme = {.kind = LEXEME_NUMBER, .start = text};
    char digits[MAX_NUMBER_LENGTH + 1] = {0};
    char *end;
    int base = base_of(text);
    int count = 0;
    for (const char *at = text;; at++, lexeme.length++) {
        bool exponent_sign = base == 10 && (*at == '+' || *at == '-') && (at[-1] == 'e' || at[-1] == 'E');
        if (!is_word_character(*at) && *at != '.' && !exponent_sign)
            break;
        if (count == MAX_NUMBER_LENGTH)
            return bad(lexeme, "has too many digits");
        if (*at != '_')
            digits[count++] = *at;
    }
    const char *first = base == 10 ? digits : digits + 2;
    lexeme.is_float = base == 10 && strpbrk(digits, ".eE");
    lexeme.number = lexeme.is_float ? decimal_read(first, &end) : (double)strtoull(first, &end, base);
    lexeme.is_pattern = base != 10;
    if (*end || end == first)
        return bad(lexeme, "is not a number");
    if (base == 10 && !lexeme.is_float && digits[0] == '0' && lexeme.number != 0)
        return bad(lexeme, "may be meant as octal or as decimal; drop the leading zero");
    return isinf((float)lexeme.number) ? bad(lexeme, "is too large for f32; infinity is written inf")
                                       : lexeme;
}

static Lexeme sign_at(const char *text) {
    static const struct {
        const char *spelling, *problem;
    } SIGNS[] = {
        {"**", "is not an operator here; multiply, or use exp2 and log2"},
        {"<<", NULL},
        {"&&", "is written 'and'"},
        {"||", "is written 'or'"},
        {"//", NULL},
        {">>", NULL},
        {"<=", NULL},
        {">=", NULL},
        {"==", NULL},
        {"!=", NULL},
        {"@", "is written mma(a, b)"},

        {"!", "is written 'not'"},
        {"~", "is not an operator here; negate a condition with 'not'"},
        {"=", "is not an operator; a comparison is written '=='"},
    };
    Lexeme lexeme = {.kind = LEXEME_SIGN, .start = text};
    for (int i = 0; i < COUNT_OF(SIGNS); i++) {
        lexeme.length = (int)strlen(SIGNS[i].spelling);
        if (lexeme_is(lexeme, SIGNS[i].spelling))
            return SIGNS[i].problem ? bad(lexeme, SIGNS[i].problem) : lexeme;
    }
    if (strchr("+-*/%&|^<>()[],:.", *text))
        return lexeme;
    while (utf8_continues(text[lexeme.length]))
        lexeme.length++;
    return bad(lexeme, *text & 0x80 ? "is not ASCII, as expressions must be" : "has no meaning here");
}

Lexeme lexeme_at(const char *text) {
    text += strspn(text, " \t\r\n");
    if (!*text)
        return (Lexeme){.kind = LEXEME_END, .start = text};
    if (is_digit(*text) || (*text == '.' && is_digit(text[1])))
        return number_at(text);
    if (is_word_character(*text))
        return (Lexeme){.kind = LEXEME_NAME, .start = text, .length = word_length(text)};
    if (!strncasecmp(text, ".inf", 4) && !is_word_character(text[4])) // as YAML writers spell it
        return (Lexeme){
            .kind = LEXEME_NUMBER, .start = text, .length = 4, .is_float = true, .number = INFINITY};
    return sign_at(text);
}

bool lexeme_is(Lexeme lexeme, const char *spelling) {
    return (int)strlen(spelling) == lexeme.length && !strncmp(lexeme.start, spelling, (size_t)lexeme.length);
}

bool literal_read(const char *text, double *number, bool *is_float) {
    Lexeme lexeme = lexeme_at(text);
    bool negative = lexeme_is(lexeme, "-");
    if (negative || lexeme_is(lexeme, "+"))
        lexeme = lexeme_at(lexeme.start + 1);
    bool infinite = lexeme_is(lexeme, "inf");
    *number = (negative ? -1 : 1) * (infinite ? INFINITY : lexeme.number);
    *is_float = infinite || lexeme.is_float;
    return (infinite || lexeme.kind == LEXEME_NUMBER) &&
           lexeme_at(lexeme.start + lexeme.length).kind == LEXEME_END;
}
