#include "lower/node.h"

static const NodeKindInfo NODE_KINDS[] = {
#define NODE_KIND(id, ...) [NODE_##id] = {__VA_ARGS__},
#include "lower/node_kinds.def"
#undef NODE_KIND
};

const NodeKindInfo *node_kind_info(NodeKind kind) {
    return &NODE_KINDS[kind];
}
