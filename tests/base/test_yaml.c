#include "base/suggest.h"
#include "base/yaml.h"
#include "support/suite.h"

static Arena arena;
static Diag diag;

static void set_up(void) {
    diag = (Diag){.arena = &arena};
}

static void tear_down(void) {
    arena_free(&arena);
}

static const YamlNode *parse(const char *text) {
    Source source = {"f.yaml", text, strlen(text)};
    return yaml_read(&arena, &diag, arena_copy(&arena, &source, sizeof source));
}

static void show(Text *out, const YamlNode *node) {
    if (node->kind == YAML_NULL || node->kind == YAML_TEXT) {
        text_add(out, node->kind == YAML_NULL ? "NULL" : node->text);
        return;
    }
    text_add(out, "(");
    for (int i = 0; i < node->count; i++) {
        text_printf(out, "%s%s%s", i ? " " : "", node->keys ? node->keys[i]->text : "",
                    node->keys ? "=" : "");
        show(out, node->items[i]);
    }
    text_add(out, ")");
}

static const char *const TREES[][2] = {
    {"a: 1\nb: [x, {c: ~}]\n", "(a=1 b=(x (c=NULL)))"},
    {"\xEF\xBB\xBF---\r\na: 1\r\n'b': \"2\"\r\n...\r\n", "(a=1 b=2)"},
    {"a: &x [1]\nb: *x\nc: &x 2\nd: *x", "(a=(1) b=(1) c=2 d=2)"},
    {"- &p {a: 1, b: 2}\n- &q {a: 3, c: 4}\n- {z: 0, <<: [*p, *q], b: 5}",
     "((a=1 b=2) (a=3 c=4) (z=0 a=1 c=4 b=5))"},
    {"'<<': 1\nnull: 'null'", "(<<=1 null=null)"},
    {"a: ['f(x, y)']\nb: f(x, y)", "(a=(f(x, y)) b=f(x, y))"},
};

START_TEST(reads_trees) {
    const YamlNode *root = parse(TREES[_i][0]);
    ck_assert_msg(root, "%s", diag_text(&diag));
    Text out = {.arena = &arena};
    show(&out, root);
    ck_assert_str_eq(text_string(&out), TREES[_i][1]);
}
END_TEST

static const char *const ERRORS[][2] = {
    {"# nothing\n", "f.yaml:1:1: error: the file is empty"},
    {"a: 1\nb: 2\na: 3\n",
     "f.yaml:3:1: error: key 'a' is repeated; it first stands on line 1\n  a: 3\n  ^\n"},
    {"a: *b", "1:4: error: no anchor '&b'"},
    {"&a [*a]", "1:5: error: no anchor '&a'"},
    {"a: \"x\\0y\"", "1:4: error: text may not contain a NUL"},
    {"a: 1\nb: \xFF", "2:4: error: this is not UTF-8 text"},
    {"a: 1\n---\nb: 2", "2:1: error: a file may hold only one document"},
    {"a:\xC2\xA0x\nb: 1", "non-breaking space"},
    {"a:\n\tb: 1", "2:1: error: found character that cannot start any token while scanning for the next "
                   "token; indent with spaces"},
    {"[a]: 1", "1:1: error: a key must be text"},
    {"<<: 1", "'<<' takes a map"},
    {"x: load(T[a: b])", "YAML ends a value at ': '"},
    {"ops: {s: mma(q, k)}", "1:10: error: 'mma(q' is cut short; inside {...} or [...]"},
    {"ops: {s: T[i]}", "put such an expression in quotes"},
    {"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "1:33: error: nested more than 32 deep"},
    {"- &a [[[[[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]]]]\n- [[[[[[[[[[[[*a]]]]]]]]]]]]",
     "nested more than 32 deep"},
    {"- &a [1,1,1,1,1,1,1,1,1,1]\n- &b [*a,*a,*a,*a,*a,*a,*a,*a,*a,*a]\n- &c "
     "[*b,*b,*b,*b,*b,*b,*b,*b,*b,*b]\n"
     "- &d [*c,*c,*c,*c,*c,*c,*c,*c,*c,*c]\n- [*d,*d,*d,*d,*d,*d,*d,*d,*d,*d]",
     "more than 100000 nodes"},
};

START_TEST(names_each_error) {
    ck_assert_ptr_null(parse(ERRORS[_i][0]));
    ck_assert_int_eq(diag.status, STATUS_BAD_INPUT);
    ck_assert_contains(diag_text(&diag), ERRORS[_i][1]);
}
END_TEST

START_TEST(finds_places_within_text) {
    const YamlNode *root = parse("\xC3\xA9: \"x + y\"\r\nb: >\r\n  one\r\n  two\r\n");
    Place quoted = yaml_place_in(&(YamlWalk){.text = root->items[0]}, 4);
    Place folded = yaml_place_in(&(YamlWalk){.text = root->items[1]}, 5);
    ck_assert(quoted.line == 1 && quoted.column == 9);
    ck_assert(folded.line == 4 && folded.column == 4);
}
END_TEST

START_TEST(checks_values) {
    const YamlNode *root = parse("[12, Yes, 99999999999999999999]");
    int number = 0;
    bool flag = false;
    ck_assert(yaml_int(&diag, root->items[0], "n", 0, 12, &number) &&
              yaml_int(&diag, NULL, "n", 0, 1, &number));
    ck_assert(number == 12 && yaml_bool(&diag, root->items[1], "f", &flag) && flag);
    ck_assert(!yaml_int(&diag, root->items[2], "n", 0, 12, &number));
    ck_assert_contains(diag_text(&diag), "n must be from 0 to 12");
}
END_TEST

START_TEST(suggests_only_near_names) {
    static const char *const KNOWN[] = {"cycles", "issue", "to", NULL};
    ck_assert_str_eq(suggest_among(&arena, "cylces", KNOWN), "; did you mean 'cycles'?");
    ck_assert_str_eq(suggest_among(&arena, "TO", KNOWN), "; did you mean 'to'?");
    ck_assert_str_eq(suggest_among(&arena, "latency", KNOWN), "");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite;
    TCase *tests = suite_start("yaml", &suite);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, reads_trees, 0, COUNT_OF(TREES));
    tcase_add_loop_test(tests, names_each_error, 0, COUNT_OF(ERRORS));
    tcase_add_test(tests, finds_places_within_text);
    tcase_add_test(tests, checks_values);
    tcase_add_test(tests, suggests_only_near_names);
    return suite;
}
