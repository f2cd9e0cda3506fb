#include "runtime/nvrtc.h"
#include "support/suite.h"

#include <stdlib.h>

static Arena arena;
static Diag diag;
static KernelImage image;
static AssemblerNotes notes;

static bool compiles(const char *text) {
    Source source = {"edited.cu", text, strlen(text)};
    diag = (Diag){.arena = &arena};
    return nvrtc_compile(&arena, &diag, "sm_90a", arena_copy(&arena, &source, sizeof source), &image, &notes);
}

START_TEST(gives_ptx_cubin_and_registers) {
    ck_assert(compiles("extern \"C\" __global__ void twice(float *x) { x[threadIdx.x] *= 2; }"));
    ck_assert_contains(image.ptx, ".target sm_90a");
    ck_assert_contains(image.ptx, ".loc");
    ck_assert_mem_eq(image.cubin, "\177ELF", 4);
    ck_assert_int_gt(image.registers, 0);
    ck_assert_int_eq(notes.spill_store_bytes + notes.stack_bytes + notes.warning_count, 0);
}
END_TEST

START_TEST(passes_on_what_the_assembler_says) {
    ck_assert(compiles("extern \"C\" __global__ void pick(int *x) {\n"
                       "  asm volatile(\"setmaxnreg.dec.sync.aligned.u32 40;\");\n"
                       "  volatile int table[1024];\n"
                       "  for (int i = 0; i < x[67]; i++) table[i] = x[i];\n"
                       "  table[x[65]] += x[66];\n"
                       "  x[0] = table[x[64]];\n"
                       "}"));
    ck_assert_int_ge(notes.stack_bytes, 4096);
    ck_assert_int_eq(notes.warning_count, 1);
    ck_assert_contains(notes.warnings, "setmaxnreg");
}
END_TEST

START_TEST(a_compile_error_is_bad_input) {
    ck_assert(!compiles("\n__global__ void broken() { nothing(); }"));
    ck_assert_int_eq(diag.status, STATUS_BAD_INPUT);
    ck_assert_contains(diag_text(&diag), "edited.cu(2)");
}
END_TEST

START_TEST(a_missing_library_says_so) {
    setenv("TWILL_NVRTC", "no/such/libnvrtc.so", 1);
    ck_assert(!compiles(""));
    ck_assert_int_eq(diag.status, STATUS_MISSING);
    ck_assert_contains(diag_text(&diag), "no/such/libnvrtc.so");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite;
    TCase *tests = suite_start("nvrtc", &suite);
    tcase_add_test(tests, gives_ptx_cubin_and_registers);
    tcase_add_test(tests, passes_on_what_the_assembler_says);
    tcase_add_test(tests, a_compile_error_is_bad_input);
    tcase_add_test(tests, a_missing_library_says_so);
    return suite;
}
