// Memory that is freed all at once, and growable arrays inside it.
#ifndef TWILL_BASE_ARENA_H
#define TWILL_BASE_ARENA_H

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Where a computation ends that cannot go on. The library's entry points set one.
typedef struct Trap {
    jmp_buf jump;
    char broken[256]; // the invariant that did not hold, with its file and line; empty if memory ran out
} Trap;

// A zeroed Arena is empty and ready. Allocation never returns NULL: when memory runs out it jumps to `trap`.
typedef struct Arena {
    struct ArenaBlock *blocks;
    Trap *trap;
    struct Cleanup *cleanups;
} Arena;

// No index, no pin, or no limit.
#define NONE (-1)

void *arena_alloc(Arena *arena, size_t count, size_t size); // zeroed, aligned to 16 bytes
void *arena_copy(Arena *arena, const void *data, size_t size);
char *arena_string(Arena *arena, const char *text, size_t length);
char *arena_printf(Arena *arena, const char *format, ...) __attribute__((format(printf, 2, 3)));
void arena_free(Arena *arena);
_Noreturn void arena_exhausted(const Arena *arena);

// States what must hold whatever the input. If it does not, this jumps to the arena's trap, and the library
// reports an internal error. With no trap it aborts.
#define INVARIANT(arena, condition)                                                                          \
    ((condition) ? (void)0 : invariant_broken(arena, "%s:%d: %s", __FILE_NAME__, __LINE__, #condition))
_Noreturn void invariant_broken(const Arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// Releases what another library holds, once: at cleanup_run, or else when the arena is freed. So nothing
// leaks when memory runs out. `state` must live as long as the arena.
typedef struct Cleanup Cleanup;
Cleanup *arena_defer(Arena *arena, void (*release)(void *state), void *state);
void cleanup_run(Cleanup *cleanup);

// An arena for short-lived work: free it as often as needed; it is freed with its parent at the latest.
Arena *arena_child(Arena *parent);

#define NEW(arena, type, count) ((type *)arena_alloc(arena, (size_t)(count), sizeof(type)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

// A growable array; a zeroed one is empty. Pushing may move the elements, so link to them by index.
#define VEC(type)                                                                                            \
    struct {                                                                                                 \
        type *at; /* NOLINT(bugprone-macro-parentheses): a type */                                           \
        int count, capacity;                                                                                 \
    }
typedef VEC(int) Ints;
typedef VEC(const char *) Strings;

// Appends a value and gives its index. The value must not itself push to the same array.
#define VEC_PUSH(arena, vec, ...)                                                                            \
    ((vec)->at = arena_grow(arena, (vec)->at, (vec)->count, &(vec)->capacity, sizeof *(vec)->at),            \
     (vec)->at[(vec)->count] = (__VA_ARGS__), vec_advance(&(vec)->count))

// Runs with `item` pointing at each element in turn.
#define VEC_EACH(item, vec)                                                                                  \
    /* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration */                                          \
    for (__typeof__(&*(vec)->at) item = (vec)->at; item && item < (vec)->at + (vec)->count; item++)

void *arena_grow(Arena *arena, void *elements, int count, int *capacity, size_t size);

static inline int vec_advance(int *count) {
    return (*count)++;
}

int ints_find(const Ints *ints, int value);         // its index, or -1
bool ints_add(Arena *arena, Ints *ints, int value); // pushes it unless present; true if it was new

#endif
