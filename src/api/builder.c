// Graphs built in memory. They reach a command as the text of a graph file, so that one reader checks both.
#include "api/context.h"

#include "base/yaml_quote.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A scalar, a list or a map.
struct TwillNode {
    struct Builder *builder;
    const char *key;    // NULL for an item of a list
    const char *scalar; // as YAML spells it
    int depth;
    TwillNode *first, *last, *next;
};

typedef struct Builder {
    TwillNode root;
    Arena arena;
    Trap trap;
    TwillStatus status; // of the first failure
    const char *failure;
} Builder;

typedef enum Spelling { SPELT_AS_MAP, SPELT_AS_IS, SPELT_AS_TEXT } Spelling;

static TwillNode *fail(Builder *builder, TwillStatus status, const char *failure) {
    if (!builder->status) {
        builder->status = status;
        builder->failure = failure;
    }
    return NULL;
}

static TwillNode *append(TwillNode *parent, const char *key, Spelling spelling, const char *value) {
    Builder *builder = parent->builder;
    Arena *arena = &builder->arena;
    if (parent->depth == YAML_MAX_NESTING)
        return fail(builder, TWILL_BAD_INPUT, "the graph's maps are nested too deeply");
    if (setjmp(builder->trap.jump))
        return fail(builder, TWILL_MISSING, "out of memory");
    TwillNode *node = NEW(arena, TwillNode, 1);
    *node = (TwillNode){
        .builder = builder, .key = key ? arena_printf(arena, "%s", key) : NULL, .depth = parent->depth + 1};
    if (spelling != SPELT_AS_MAP)
        node->scalar =
            arena_printf(arena, "%s", spelling == SPELT_AS_TEXT ? yaml_quote(arena, value) : value);
    *(parent->last ? &parent->last->next : &parent->first) = node;
    return parent->last = node;
}

static bool is_named(TwillNode *node, const char *name) {
    return node &&
           (name || fail(node->builder, TWILL_BAD_INPUT, "a key, a name or a text of the graph is NULL"));
}

static TwillNode *find(const TwillNode *map, const char *key) {
    TwillNode *child = map->first;
    while (child && !(child->key && !strcmp(child->key, key)))
        child = child->next;
    return child;
}

// A node that was replaced stays valid, but is no longer part of the graph.
static void remove_child(TwillNode *map, const TwillNode *child) {
    TwillNode **link = &map->first, *before = NULL;
    for (; *link != child; link = &before->next)
        before = *link;
    *link = child->next;
    if (map->last == child)
        map->last = before;
}

static TwillNode *put(TwillNode *map, const char *key, Spelling spelling, const char *value) {
    if (!is_named(map, key) || !is_named(map, value))
        return NULL;
    TwillNode *old = find(map, key);
    if (old && !old->scalar && spelling == SPELT_AS_MAP)
        return old;
    if (old)
        remove_child(map, old);
    return append(map, key, spelling, value);
}

TwillNode *twill_child(TwillNode *node, const char *key) {
    return put(node, key, SPELT_AS_MAP, "");
}

void twill_put(TwillNode *node, const char *key, int64_t number) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, number);
    put(node, key, SPELT_AS_IS, digits);
}

void twill_put_flag(TwillNode *node, const char *key, bool flag) {
    put(node, key, SPELT_AS_IS, flag ? "true" : "false");
}

void twill_put_text(TwillNode *node, const char *key, const char *text) {
    put(node, key, SPELT_AS_TEXT, text);
}

// A name that is added twice is left for the reader to report.
static TwillNode *add(TwillNode *node, const char *section, const char *key) {
    TwillNode *parent = twill_child(node, section);
    return parent ? append(parent, key, SPELT_AS_MAP, "") : NULL;
}

TwillNode *twill_add_op(TwillNode *graph, const char *name, int64_t cycles) {
    TwillNode *op = is_named(graph, name) ? add(graph, "ops", name) : NULL;
    twill_put(op, "cycles", cycles);
    return op;
}

TwillNode *twill_add_edge(TwillNode *graph, const char *from, const char *to) {
    TwillNode *edge = add(graph, "edges", NULL);
    twill_put_text(edge, "from", from);
    twill_put_text(edge, "to", to);
    return edge;
}

TwillNode *twill_add_use(TwillNode *op, const char *unit) {
    TwillNode *use = add(op, "uses", NULL);
    twill_put_text(use, "unit", unit);
    return use;
}

TwillNode *twill_graph_new(const char *name) {
    Builder *builder = calloc(1, sizeof *builder);
    if (!builder)
        return NULL;
    builder->arena.trap = &builder->trap;
    builder->root.builder = builder;
    if (name)
        twill_put_text(&builder->root, "name", name);
    return &builder->root;
}

void twill_graph_free(TwillNode *graph) {
    if (!graph)
        return;
    Builder *builder = graph->builder;
    arena_free(&builder->arena);
    free(builder);
}

// Each op and edge gets a line, which is what an error quotes.
static void write_node(Text *out, const TwillNode *node) {
    if (node->key)
        text_printf(out, "%s: ", yaml_quote(out->arena, node->key));
    if (node->scalar) {
        text_add(out, node->scalar);
        return;
    }
    bool is_list = node->first && !node->first->key;
    text_add(out, is_list ? "[" : "{");
    for (const TwillNode *child = node->first; child; child = child->next) {
        if (child->depth <= 2)
            text_add(out, "\n ");
        else if (child != node->first)
            text_add(out, " ");
        write_node(out, child);
        text_add(out, child->next ? "," : "");
    }
    text_add(out, is_list ? "]" : "}");
}

static void write_graph(Twill *twill, void *state) {
    const Builder *builder = state;
    context_forget(twill);
    twill->text = NULL;
    if (!builder)
        arena_exhausted(&twill->work);
    if (builder->status)
        diag_fail(&twill->diag, (Status)builder->status, "%s", builder->failure);
    else
        write_node(&twill->job.output, &builder->root);
}

TwillStatus twill_use_graph(Twill *twill, const TwillNode *graph) {
    TwillStatus status = context_enter(twill, write_graph, graph ? graph->builder : NULL);
    const Text *text = &twill->job.output;
    return status ? status : twill_use_text(twill, "<graph>", text->data, text->length);
}
