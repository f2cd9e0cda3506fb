// The plan's checker, on real plans that are damaged in one place at a time.
#include "commands/job.h"
#include "support/suite.h"

static const char *const FILES[] = {
    "examples/attention.yaml",
    "examples/gemm.yaml",
    "examples/attention_backward.yaml",
    "examples/linear_cross_entropy.yaml",
    "examples/linear_attention.yaml",
    "examples/attention_fp8.yaml",
    "examples/graphs/attention_hopper.yaml",
};
enum { ATTENTION, GEMM, ATTENTION_FP8 = 5 };

static Arena arena;
static Diag diag = {.arena = &arena};
static Job job;
static Plan *const plan = &job.plan;
static int refusals;

static void prepare(const char *path, const char *machine) {
    job = (Job){.arena = &arena, .diag = &diag, .options = options_default(), .path = path};
    job.options.machine = machine;
    job.output.arena = job.summary.arena = &arena;
}

static void perform(void) {
    ck_assert_msg(job_perform(&job), "%s", diag_text(&diag));
    refusals = 0;
}

static void build_defined(const char *path, const char *machine, const char *define) {
    prepare(path, machine);
    VEC_PUSH(&arena, &job.options.defines, define);
    perform();
}

static void build_file(const char *path, const char *machine) {
    prepare(path, machine);
    perform();
}

static void build(int file) {
    build_file(FILES[file], NULL);
}

static void expect_refusal(const char *reason) {
    Diag refusal = {.arena = &arena};
    ck_assert_msg(!plan_check(&arena, &refusal, plan), "%s: damage %d was accepted", job.path, refusals);
    ck_assert_contains(diag_text(&refusal), reason);
    refusals++;
}

// Each test undoes its damage, so what was refused was the damage alone.
static void finish(void) {
    ck_assert_int_gt(refusals, 0);
    ck_assert_msg(plan_check(&arena, &diag, plan), "%s", diag_text(&diag));
    arena_free(&arena);
}

static void expect_refusal_with(int *field, int value, const char *reason) {
    int kept = *field;
    *field = value;
    expect_refusal(reason);
    *field = kept;
}

// Takes out step `from`, and unless `to` is NONE puts it before step `to`, in that stage.
static void expect_refusal_moving(Steps *steps, int from, int to, int stage, const char *reason) {
    Steps kept = *steps;
    Step moved = kept.at[from];
    moved.stage = stage;
    *steps = (Steps){0};
    for (int i = 0; i <= kept.count; i++) {
        if (i == to)
            VEC_PUSH(&arena, steps, moved);
        if (i != from && i < kept.count)
            VEC_PUSH(&arena, steps, kept.at[i]);
    }
    expect_refusal(reason);
    *steps = kept;
}

static void expect_refusal_without(Steps *steps, int index, const char *reason) {
    expect_refusal_moving(steps, index, NONE, 0, reason);
}

static void each_step(void (*damage)(Steps *steps, int index)) {
    VEC_EACH (role, &plan->roles)
        for (int region = 0; region < MAX_REGIONS; region++)
            for (int i = 0; i < role->regions[region].count; i++)
                damage(&role->regions[region], i);
}

static void each_peeled_step(void (*damage)(Block *block, int index)) {
    VEC_EACH (role, &plan->roles)
        VEC_EACH (block, &role->blocks)
            for (int i = 0; i < block->steps.count; i++)
                damage(block, i);
}

// What the checker says when this step is missing or misplaced; NULL if it is no step of a ring.
static const char *ring_reason(const Step *step) {
    if (step->kind == STEP_ACQUIRE || step->kind == STEP_PUBLISH)
        return "is not written between one acquire and one publish";
    if (step->kind == STEP_AWAIT || step->kind == STEP_RELEASE)
        return "is not read between one wait and one release";
    return NULL;
}

static void drop_ring_step(Steps *steps, int index) {
    if (ring_reason(&steps->at[index]))
        expect_refusal_without(steps, index, ring_reason(&steps->at[index]));
}

START_TEST(a_dropped_wait_or_signal) {
    build(_i);
    each_step(drop_ring_step);
    finish();
}
END_TEST

static bool ends(const Step *wait, const Step *step) {
    if (wait->kind == STEP_ACQUIRE && step->kind == STEP_RUN) {
        const Task *task = &plan->kernel->tasks.at[step->task];
        return task->kind == TASK_FETCH && plan->ring_of_buffer[task->buffer] == wait->ring;
    }
    return step->ref == wait->ref && ((wait->kind == STEP_ACQUIRE && step->kind == STEP_PUBLISH) ||
                                      (wait->kind == STEP_AWAIT && step->kind == STEP_RELEASE));
}

// The wait and its signal stay in order, but no longer enclose the accesses.
static void close_up(Steps *steps, int index) {
    Step wait = steps->at[index];
    for (int i = 0; i < steps->count; i++) {
        Step signal = steps->at[i];
        if (!ends(&wait, &signal))
            continue;
        expect_refusal_moving(steps, index, i + (signal.kind == STEP_RUN), signal.stage, ring_reason(&wait));
        if (signal.kind != STEP_RUN)
            expect_refusal_moving(steps, i, index + 1, wait.stage, ring_reason(&wait));
    }
}

START_TEST(a_late_wait_or_an_early_signal) {
    build(_i);
    each_step(close_up);
    finish();
}
END_TEST

START_TEST(wrong_counts) {
    build(_i);
    VEC_EACH (ring, &plan->rings) {
        for (int change = -1; change <= 1; change += 2) {
            expect_refusal_with(&ring->full_count, ring->full_count + change, "count other arrivals");
            expect_refusal_with(&ring->empty_count, ring->empty_count + change, "count other arrivals");
        }
    }
    expect_refusal_with(&plan->period, plan->period / 2, "loses its phase");
    finish();
}
END_TEST

START_TEST(overlapping_or_misaligned_buffers) {
    build(_i);
    VEC_EACH (ring, &plan->rings) {
        VEC_EACH (other, &plan->rings) {
            if (other != ring) {
                expect_refusal_with(&ring->offset, other->offset, "overlaps");
                expect_refusal_with(&ring->barriers, other->barriers, "overlaps");
            }
            expect_refusal_with(&ring->barriers, other->offset, "overlaps");
        }
        expect_refusal_with(&ring->slot_bytes, ring->slot_bytes - ring->alignment / 2, "misaligned");
        expect_refusal_with(&plan->staging_bytes, ring->offset + 1, "overlaps");
    }
    expect_refusal_with(&plan->launch.shared_bytes, plan->launch.shared_bytes - 1, "overlaps");
    finish();
}
END_TEST

// Holding each slot a trip longer is safe, until the ring has no slot left for the writer.
static void hold_too_long(Steps *steps, int index) {
    Step *step = &steps->at[index];
    RingBuffer *ring = step->kind == STEP_RELEASE ? &plan->rings.at[step->ring] : NULL;
    if (!ring || ring->region != kernel_body(plan->kernel))
        return;
    expect_refusal_with(&step->stage, step->stage + ring->depth, "can wait for ever");
    step->stage++;
    expect_refusal_with(&ring->depth, 1, "can wait for ever");
    step->stage--;
}

START_TEST(a_ring_too_shallow) {
    build(_i);
    int multicast = 0; // a bit for each channel. With it, a later release would call for another drain
    for (int c = 0; c < plan->rings.count; c++) {
        multicast |= plan->rings.at[c].multicast << c;
        plan->rings.at[c].multicast = false;
    }
    each_step(hold_too_long);
    for (int c = 0; c < plan->rings.count; c++)
        plan->rings.at[c].multicast = multicast >> c & 1;
    finish();
}
END_TEST

static void lose_turn(Steps *steps, int index) {
    Step *step = &steps->at[index];
    if (step->kind == STEP_TAKE_TURN || step->kind == STEP_PASS_TURN)
        expect_refusal_without(steps, index, "is not passed and taken once each");
    if (step->kind == STEP_PASS_TURN)
        expect_refusal_with(&step->stage, step->stage + 1, "can wait for ever");
}

START_TEST(a_lost_or_late_turn) {
    build(ATTENTION);
    each_step(lose_turn);
    VEC_EACH (role, &plan->roles)
        for (int i = 0; i < role->opening.count; i++)
            expect_refusal_without(&role->opening, i, "is not passed and taken once each");
    finish();
}
END_TEST

START_TEST(a_block_that_leaves_before_its_cluster_has_released) {
    build(GEMM);
    VEC_EACH (role, &plan->roles)
        for (int i = 0; i < role->closing.count; i++)
            if (role->closing.at[i].kind == STEP_DRAIN)
                expect_refusal_without(&role->closing, i, "is not drained");
    finish();
}
END_TEST

static void wait_for_less(Block *block, int index) {
    Step *step = &block->steps.at[index];
    bool is_covered = index + 1 < block->steps.count && step[1].kind == STEP_RETIRE;
    if (step->kind == STEP_RETIRE && step->pending != NONE && !is_covered)
        expect_refusal_with(&step->pending, step->pending + 1, "MMA");
}

START_TEST(a_wait_that_leaves_too_many_mmas_in_flight) {
    build(_i);
    each_peeled_step(wait_for_less);
    finish();
}
END_TEST

static void drop_peeled_step(Block *block, int index) {
    StepKind kind = block->steps.at[index].kind;
    if (kind != STEP_ROTATE && kind != STEP_RETIRE)
        expect_refusal_without(&block->steps, index, "is peeled wrongly");
}

START_TEST(a_dropped_peeled_step) {
    build(_i);
    each_peeled_step(drop_peeled_step);
    finish();
}
END_TEST

static void drop_rotation(Block *block, int index) {
    if (block->kind == BLOCK_STEADY && block->steps.at[index].kind == STEP_ROTATE)
        expect_refusal_without(&block->steps, index, "reads another trip's value");
}

static void read_other_versions(const Role *role, int t) {
    const Task *task = &plan->kernel->tasks.at[t];
    for (int i = 0; i < task->variables.count; i++) {
        const Input *input = &task->variables.at[i];
        if (input->order_only || plan->kernel->tasks.at[input->writer].region != task->region)
            continue;
        // Until its writer has run, version 0 holds what version 1 does.
        int *version = &role->reads[t][i];
        if (role->versions[input->from] > 1 && !input->distance)
            expect_refusal_with(version, *version ? 0 : 1, "reads another trip's value");
    }
}

START_TEST(a_wrong_version) {
    build(ATTENTION);
    each_peeled_step(drop_rotation);
    VEC_EACH (role, &plan->roles)
        VEC_EACH (step, &role->regions[kernel_body(plan->kernel)])
            if (step->kind == STEP_RUN)
                read_other_versions(role, step->ref);
    finish();
}
END_TEST

static void expect_refusal_flipping(bool *flag, const char *reason) {
    *flag = !*flag;
    expect_refusal(reason);
    *flag = !*flag;
}

static bool is_wait(const Step *step) {
    return step->kind == STEP_AWAIT || step->kind == STEP_ACQUIRE;
}

// The planner leaves out all that it can, so each wait that stays in the steady loop is needed.
static void leave_out_wait(Block *block, int index) {
    Step *step = &block->steps.at[index];
    if (block->kind == BLOCK_STEADY && is_wait(step) && !step->implied)
        expect_refusal_flipping(&step->implied, "has a wait left out");
}

static int waits_left_out;

static void count_left_out(Block *block, int index) {
    waits_left_out += block->steps.at[index].implied;
}

START_TEST(a_wait_that_is_wrongly_left_out) {
    build(_i);
    each_peeled_step(leave_out_wait);
    finish();
}
END_TEST

// Both groups write a part of each sum, and read the other's.
START_TEST(a_wait_that_others_imply_is_left_out) {
    build_file("examples/layer_norm_statistics.yaml", NULL);
    each_peeled_step(count_left_out);
    ck_assert_int_gt(waits_left_out, 0);
    each_peeled_step(leave_out_wait);
    finish();
}
END_TEST

static void weaken_signal(Block *block, int index) {
    Step *step = &block->steps.at[index];
    if (block->kind != BLOCK_STEADY || (step->kind != STEP_PUBLISH && step->kind != STEP_RELEASE))
        return;
    if (step->fences)
        expect_refusal_flipping(&step->fences, "no proxy fence");
    if (step->joins)
        expect_refusal_flipping(&step->joins, "lanes have joined");
    expect_refusal_flipping(&step->commits, "by a commit");
    expect_refusal_with((int *)&step->destination, step->destination == TO_BLOCK ? TO_CLUSTER : TO_BLOCK,
                        "other blocks");
}

START_TEST(a_signal_without_its_fence_its_join_or_its_audience) {
    build(_i);
    each_peeled_step(weaken_signal);
    finish();
}
END_TEST

static void drop_fences(Steps *steps, int index) {
    VEC_EACH (role, &plan->roles) {
        if (steps < role->regions || steps >= role->regions + MAX_REGIONS ||
            steps->at[index].kind != STEP_RUN)
            continue;
        Fences *fences = &role->fences[steps->at[index].task];
        bool *const each[] = {&fences->mma, &fences->proxy, &fences->cluster, &fences->earlier,
                              &fences->global};
        for (int i = 0; i < COUNT_OF(each); i++)
            if (*each[i] && (each[i] != &fences->mma || steps == &role->regions[kernel_body(plan->kernel)]))
                expect_refusal_flipping(each[i], "lacks the");
    }
}

START_TEST(an_mma_or_a_fetch_without_its_fence) {
    build(ATTENTION_FP8);
    each_step(drop_fences);
    finish();
}
END_TEST

START_TEST(a_pairs_fetch_without_the_clusters_fence) {
    build_file(FILES[GEMM], "b200");
    each_step(drop_fences);
    ck_assert_int_eq(refusals, 4); // two fences in each of two fetches
    finish();
}
END_TEST

START_TEST(a_pair_whose_threads_signal_the_other_block) {
    build_file("examples/precision/gemm_mxfp8.yaml", "b200");
    VEC_EACH (ring, &plan->rings) {
        Joining right = ring->joining;
        for (ring->joining = JOINS_NOT; ring->joining <= JOINS_BY_RELAY; ring->joining++)
            if (ring->joining != right)
                expect_refusal("does not tell the pair's issuer");
        ring->joining = right;
    }
    finish();
}
END_TEST

START_TEST(a_pair_whose_groups_signal_the_wrong_block) {
    build_file("examples/gemm_fp8_blockwise.yaml", "b200");
    ck_assert(plan->kernel->paired);
    VEC_EACH (ring, &plan->rings) {
        Destination right = ring->released_to;
        if (right != TO_LEADER)
            continue;
        ring->released_to = TO_BLOCK;
        ring->empty_count /= CLUSTER_BLOCKS;
        expect_refusal("does not tell the pair's issuer");
        ring->released_to = right;
        ring->empty_count *= CLUSTER_BLOCKS;
    }
    ck_assert_int_eq(refusals, 2); // the result of each sub-tile
    finish();
}
END_TEST

START_TEST(a_repeated_store_without_its_wait_or_its_fence) {
    build_file("tests/plan/repeated_store.yaml", NULL);
    each_step(drop_fences);
    ck_assert_int_eq(refusals, 2 * plan->roles.count - 1); // two for each group, and one for the loader
    finish();
}
END_TEST

static int first_wait_for_an_mma(const Role *role) {
    int index = 0;
    while (role->regions[IN_LOOP].at[index].kind != STEP_RETIRE)
        index++;
    return index;
}

START_TEST(a_seam_that_mixes_its_work_tiles) {
    build_defined(FILES[ATTENTION], NULL, "BN=64");
    VEC_EACH (role, &plan->roles) {
        if (!role->overlaps || role->single_warp)
            continue;
        for (VariableId v = 0; v < plan->kernel->variables.count; v++)
            if (role->doubled[v] && plan->kernel->variables.at[v].init != NONE)
                expect_refusal_flipping(&role->doubled[v], "another work tile's value");
        expect_refusal_with(&role->early, role->regions[BEFORE_LOOP].count, "another work tile's value");
        expect_refusal_with(&role->early, 0, "work tile's");
        expect_refusal_with(&role->tail, first_wait_for_an_mma(role), "an MMA in flight");
    }
    finish();
}
END_TEST

START_TEST(a_seam_with_one_slot_for_two_work_tiles) {
    build_defined(FILES[ATTENTION], NULL, "BN=64");
    VEC_EACH (ring, &plan->rings)
        if (ring->region == BEFORE_LOOP)
            expect_refusal_with(&ring->depth, 1, "`a seam` can wait for ever");
    finish();
}
END_TEST

Suite *test_suite(void) {
    Suite *suite;
    TCase *tests = suite_start("plan_check", &suite);
    tcase_add_loop_test(tests, a_dropped_wait_or_signal, 0, COUNT_OF(FILES));
    tcase_add_loop_test(tests, a_late_wait_or_an_early_signal, 0, COUNT_OF(FILES));
    tcase_add_loop_test(tests, wrong_counts, 0, COUNT_OF(FILES));
    tcase_add_loop_test(tests, overlapping_or_misaligned_buffers, 0, COUNT_OF(FILES));
    tcase_add_loop_test(tests, a_ring_too_shallow, 0, COUNT_OF(FILES));
    tcase_add_test(tests, a_block_that_leaves_before_its_cluster_has_released);
    tcase_add_test(tests, a_lost_or_late_turn);
    tcase_add_loop_test(tests, a_wait_that_leaves_too_many_mmas_in_flight, 0, COUNT_OF(FILES) - 1);
    tcase_add_loop_test(tests, a_dropped_peeled_step, 0, COUNT_OF(FILES));
    tcase_add_test(tests, a_seam_that_mixes_its_work_tiles);
    tcase_add_test(tests, a_seam_with_one_slot_for_two_work_tiles);
    tcase_add_test(tests, a_wrong_version);
    tcase_add_loop_test(tests, a_wait_that_is_wrongly_left_out, 0, COUNT_OF(FILES) - 1);
    tcase_add_test(tests, a_wait_that_others_imply_is_left_out);
    tcase_add_loop_test(tests, a_signal_without_its_fence_its_join_or_its_audience, 0, COUNT_OF(FILES));
    tcase_add_test(tests, an_mma_or_a_fetch_without_its_fence);
    tcase_add_test(tests, a_pairs_fetch_without_the_clusters_fence);
    tcase_add_test(tests, a_pair_whose_threads_signal_the_other_block);
    tcase_add_test(tests, a_pair_whose_groups_signal_the_wrong_block);
    tcase_add_test(tests, a_repeated_store_without_its_wait_or_its_fence);
    return suite;
}
