// The runtime around a small hand-written kernel, and around faulty copies of it.
#include "runtime/run.h"
#include "support/kernel.h"

static const char FILE_TEXT[] = "name: dequantise\n"
                                "sizes: {M: 3, N: 22}\n"
                                "scalars: {gain: 0.3}\n"
                                "tensors:\n"
                                "  W: {type: u4, shape: [M, N], tile: [32]}\n"
                                "  Y: {type: f32, shape: [M, N], tile: [32]}\n"
                                "grid: {i: M}\n"
                                "loop:\n"
                                "  index: j\n"
                                "  to: 1\n"
                                "  ops:\n"
                                "    out: store(Y[i, 0], load(W[i, 0]) * gain)\n";

static const char CUDA[] =
    "struct alignas(64) Map { char bytes[128]; };\n"
    "extern \"C\" __global__ void dequantise(const __grid_constant__ Map w, float *y, long long stride,\n"
    "                                        int m, int n, float gain) {\n"
    "  __shared__ alignas(128) unsigned char row[16];\n"
    "  __shared__ unsigned long long full;\n"
    "  unsigned to = __cvta_generic_to_shared(row), bar = __cvta_generic_to_shared(&full), phase = 0;\n"
    "  int t = threadIdx.x;\n"
    "  if (t == 0) asm volatile(\"mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;\" :: \"r\"(bar));\n"
    "  for (int i = blockIdx.x; i < m; i += gridDim.x, phase ^= 1) {\n"
    "    asm volatile(\"fence.proxy.async;\");\n"
    "    __syncthreads();\n"
    "    if (t == 0) asm volatile(\"mbarrier.arrive.expect_tx.shared.b64 _, [%0], 16;\"\n"
    "      \"cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes\"\n"
    "      \" [%1], [%2, {%3, %4}], [%0];\" :: \"r\"(bar), \"r\"(to), \"l\"(&w), \"r\"(n ? 0 : 16), \"r\"(i) "
    ": "
    "\"memory\");\n"
    "    asm volatile(\"{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1;\"\n"
    "      \" @!p bra again; }\" :: \"r\"(bar), \"r\"(phase) : \"memory\");\n"
    "    if (t < n) y[i * stride + t] = (row[t / 2] >> t % 2 * 4 & 15) * gain;\n"
    "  }\n"
    "}\n";

static Text report = {.arena = &arena};

static bool runs(const char *cuda, const char *defines, RunOptions options) {
    LaunchMap map = {.tensor = 0, .box = {1, 16}};
    Parameter parameters[] = {{PARAMETER_MAP, 0, 0},  {PARAMETER_POINTER, 1, 0}, {PARAMETER_STRIDE, 1, 0},
                              {PARAMETER_SIZE, 0, 0}, {PARAMETER_SIZE, 1, 0},    {PARAMETER_SCALAR, 0, 0}};
    Launch launch = {.entry = "dequantise",
                     .arch = "sm_90a",
                     .threads = 32,
                     .cluster = 1,
                     .maps = {&map, 1, 1},
                     .parameters = {parameters, COUNT_OF(parameters), COUNT_OF(parameters)}};
    Source source = {"dequantise.cu", cuda, strlen(cuda)};
    options.device = DEVICE_EMULATOR;
    options.sm_count = 2;
    const Program *program = kernel(FILE_TEXT, defines);
    return run_kernel(&arena, &diag, program, &(Binary){&arena, &launch, .cuda = &source}, &options, &report);
}

static const struct {
    const char *defines;
    RunOptions options;
} SETTINGS[] = {
    {"", {0}},
    {"M=0", {0}},
    {"N=0", {0}},
    {"N=32 gain=-2", {.padding = 3}},
    {"", {.far_tensor = "W"}},
    {"", {.far_tensor = "Y"}},
};

START_TEST(a_right_kernel_passes) {
    ck_assert_msg(runs(CUDA, SETTINGS[_i].defines, SETTINGS[_i].options), "%s", diag_text(&diag));
    ck_assert_contains(text_string(&report), "device: emulator\n");
    ck_assert_contains(text_string(&report), " registers a thread, no spills\n");
    ck_assert_contains(text_string(&report), "\nY: ok");
}
END_TEST

static const struct {
    const char *old, *new;
    RunOptions options;
    const char *message;
} FAULTS[] = {
    {"* gain;", "* gain + (i == 1 && t > 4);", {0}, "wrong result: Y[1, 5] is "},
    {"t < n", "t <= n", {.padding = 1}, "wrote outside 'Y', 1 bytes past Y[0, 21]"},
    {"stride + t]", "stride + t - 1]", {0}, "wrote outside 'Y', 4 bytes before Y[0, 0]"},
    {"i * stride", "i * n", {.padding = 2}, "wrote outside 'Y'"},
    {"i * stride", "(unsigned)(i * stride * 4) / 4", {.far_tensor = "Y"}, "Y["},
};

START_TEST(a_faulty_kernel_fails) {
    ck_assert(!runs(edited(CUDA, FAULTS[_i].old, FAULTS[_i].new), "", FAULTS[_i].options));
    ck_assert_int_eq(diag.status, STATUS_NO);
    ck_assert_contains(diag_text(&diag), FAULTS[_i].message);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite;
    TCase *tests = suite_start("run", &suite);
    tcase_add_loop_test(tests, a_right_kernel_passes, 0, COUNT_OF(SETTINGS));
    tcase_add_loop_test(tests, a_faulty_kernel_fails, 0, COUNT_OF(FAULTS));
    return suite;
}
