// The order of work tiles: the kernel's indices of one, and the divisors that the host prepares for them.
#include "codegen/work.h"

static const char *extent_text(Emitter *e, int index) {
    if (work_of(e)->has_divisors)
        return arena_printf(e->arena, "%s.value", e->names.extents[index]);
    return arena_printf(e->arena, "unsigned(%s)", print_expression(e, e->kernel->grid.at[index]));
}

const char *work_tile_count(Emitter *e) {
    Text product = {.arena = e->arena};
    for (int index = 0; index < e->kernel->grid.count; index++)
        text_printf(&product, "%s%s", index ? " * " : "", extent_text(e, index));
    return product.length ? product.data : "1";
}

static void emit_index(Emitter *e, int index, const char *value) {
    bool is_declared = e->role && e->role->overlaps;
    line(e, "%s%s = %s;", is_declared ? "" : "[[maybe_unused]] const int ", e->names.grid[index], value);
}

static const char *division_text(Emitter *e, const char *number, int index, bool wants_rest) {
    if (work_of(e)->has_divisors)
        return arena_printf(e->arena, "tw::%s(%s, %s)", wants_rest ? "left_over" : "divided", number,
                            e->names.extents[index]);
    return arena_printf(e->arena, "%s %c %s", number, wants_rest ? '%' : '/', extent_text(e, index));
}

// `first` counts the indices that are known already, and `number` gives the rest.
static void emit_other_indices(Emitter *e, int first, const char *number) {
    int count = e->kernel->grid.count;
    for (int n = first, index; (index = walked_index(work_of(e), count, n)) != NONE; n++) {
        bool is_last = walked_index(work_of(e), count, n + 1) == NONE;
        emit_index(e, index, is_last ? number : division_text(e, number, index, true));
        number = division_text(e, number, index, false);
    }
}

void emit_grid_indices(Emitter *e) {
    const Work *work = work_of(e);
    int columns = band_columns(work);
    if (columns == NONE) {
        emit_other_indices(e, 0, "tile");
        return;
    }
    bool has_planes = !work->set_bytes && e->kernel->grid.count > 2;
    line(e, "const tw::BandPoint point = tw::band_point(%s, &bands);",
         has_planes ? "tw::left_over(tile, bands.plane)" : "tile");
    if (work->set_bytes && work->rising)
        emit_index(e, columns, arena_printf(e->arena, "%s - 1 - point.column", extent_text(e, columns)));
    else
        emit_index(e, columns, "point.column");
    if (work->set_bytes) {
        emit_other_indices(e, 0, "point.row");
        return;
    }
    emit_index(e, work->fastest, "point.row");
    emit_other_indices(e, 1, "tw::divided(tile, bands.plane)");
}

static const char *streamed_bytes_text(Emitter *e) {
    Text bytes = {.arena = e->arena};
    for (TensorId t = 0; t < e->program->tensors.count; t++) {
        const Tensor *tensor = &e->program->tensors.at[t];
        if (!is_loaded_in_loop(e->program, t))
            continue;
        text_printf(&bytes, "%s%d / 8.0", bytes.length ? " + " : "", type_bits(tensor->type));
        for (int d = tensor->leading; d < tensor->rank; d++)
            text_printf(&bytes, " * tensors[%d].shape[%d]", t, d);
    }
    return bytes.length ? bytes.data : "0.0";
}

static void emit_sets(Emitter *e) {
    const Work *work = work_of(e);
    line(e, "// The longest work tiles come first, within sets whose streams fit in L2.");
    line(e, "const double streamed = %s;", streamed_bytes_text(e));
    line(e, "const unsigned lengths = extents[%d].value, others = grid.tiles ? grid.tiles / lengths : 0;",
         work->lengthening);
    line(e,
         "const tw::Bands bands = tw::bands_make(others, lengths, tw::set_size(others, streamed / %lld, "
         "grid.cluster));",
         (long long)work->set_bytes);
}

void emit_divisors(Emitter *e) {
    const Launch *launch = &e->plan->launch;
    const Work *work = &launch->work;
    if (!work->has_divisors)
        return;
    open_block(e, "const tw::Divisor extents[] =");
    for (int index = 0; index < e->kernel->grid.count; index++) {
        bool is_clustered = launch->cluster > 1 && index == launch->cluster_index;
        line(e, "tw::%s%s),", is_clustered ? "extent_in(grid, " : "divisor_make(",
             print_expression(e, e->kernel->grid.at[index]));
    }
    close_block(e, ";");
    if (work->set_bytes)
        emit_sets(e);
    else if (work->banded != NONE)
        line(e, "const tw::Bands bands = tw::bands_make(extents[%d].value, extents[%d].value, %d);",
             work->fastest, work->banded, BAND_ROWS);
}
