#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Under AddressSanitizer each allocation is a block of its own, so that overruns are seen.
#if defined(__SANITIZE_ADDRESS__) || defined(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
enum { FIRST_BLOCK_BYTES = 0, BLOCK_BYTES = 0 };
#else
enum { FIRST_BLOCK_BYTES = 2048, BLOCK_BYTES = 64 * 1024 }; // a launch needs little, and must not zero much
#endif

typedef struct ArenaBlock {
    struct ArenaBlock *next;
    size_t used, size;
    _Alignas(16) unsigned char bytes[];
} ArenaBlock;

_Noreturn void arena_exhausted(const Arena *arena) {
    if (!arena->trap)
        abort();
    arena->trap->broken[0] = '\0';
    longjmp(arena->trap->jump, 1);
}

_Noreturn void invariant_broken(const Arena *arena, const char *format, ...) {
    if (!arena->trap)
        abort();
    va_list args;
    va_start(args, format);
    vsnprintf(arena->trap->broken, sizeof arena->trap->broken, format, args);
    va_end(args);
    longjmp(arena->trap->jump, 1);
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        arena_exhausted(arena);
    bytes = (bytes + 15) & ~(size_t)15;
    ArenaBlock *block = arena->blocks;
    if (!block || block->size - block->used < bytes) {
        size_t usual = block ? BLOCK_BYTES : FIRST_BLOCK_BYTES;
        bool alone = bytes > usual / 4;
        size_t room = alone ? bytes : usual;
        block = calloc(1, sizeof *block + room);
        if (!block)
            arena_exhausted(arena);
        block->size = room;
        // A large allocation goes behind the current block, whose free space stays in use.
        ArenaBlock **link = alone && arena->blocks ? &arena->blocks->next : &arena->blocks;
        block->next = *link;
        *link = block;
    }
    block->used += bytes;
    return block->bytes + block->used - bytes;
}

void *arena_copy(Arena *arena, const void *data, size_t size) {
    void *copy = arena_alloc(arena, size, 1);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_string(Arena *arena, const char *text, size_t length) {
    char *copy = arena_alloc(arena, length + 1, 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *arena_printf(Arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *text = arena_alloc(arena, size, 1);
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

struct Cleanup {
    Cleanup *next;
    void (*release)(void *state);
    void *state;
};

Cleanup *arena_defer(Arena *arena, void (*release)(void *state), void *state) {
    Cleanup cleanup = {arena->cleanups, release, state};
    return arena->cleanups = arena_copy(arena, &cleanup, sizeof cleanup);
}

void cleanup_run(Cleanup *cleanup) {
    if (cleanup->release)
        cleanup->release(cleanup->state);
    cleanup->release = NULL;
}

static void free_child(void *child) {
    arena_free(child);
}

Arena *arena_child(Arena *parent) {
    Arena *child = NEW(parent, Arena, 1);
    child->trap = parent->trap;
    arena_defer(parent, free_child, child);
    return child;
}

void arena_free(Arena *arena) {
    for (; arena->cleanups; arena->cleanups = arena->cleanups->next)
        cleanup_run(arena->cleanups);
    while (arena->blocks) {
        ArenaBlock *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
}

void *arena_grow(Arena *arena, void *elements, int count, int *capacity, size_t size) {
    if (count < *capacity)
        return elements;
    if (count > INT32_MAX / 2)
        arena_exhausted(arena);
    *capacity = count < 4 ? 8 : count * 2;
    void *grown = arena_alloc(arena, (size_t)*capacity, size);
    return count ? memcpy(grown, elements, (size_t)count * size) : grown;
}

int ints_find(const Ints *ints, int value) {
    for (int i = 0; i < ints->count; i++)
        if (ints->at[i] == value)
            return i;
    return -1;
}

bool ints_add(Arena *arena, Ints *ints, int value) {
    if (ints_find(ints, value) >= 0)
        return false;
    VEC_PUSH(arena, ints, value);
    return true;
}
