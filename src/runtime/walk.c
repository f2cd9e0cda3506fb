#include "runtime/walk.h"

#include "base/integer.h"
#include "runtime/reference.h"

double tensor_bytes(Arena *arena, const Program *program, TensorId index) {
    const Tensor *tensor = &program->tensors.at[index];
    double bytes = type_bits(tensor->type) / 8.0;
    for (int dim = tensor->leading; dim < tensor->rank; dim++)
        bytes *= extent_of(arena, program, program->sizes.at, tensor->shape[dim]);
    return bytes;
}

static Bands make_sets(Arena *arena, const Program *program, const WorkOrder *walk, int cluster) {
    const Work *work = walk->work;
    unsigned others = 1;
    double streamed = 0;
    for (int i = 0; i < walk->count; i++)
        others *= i == work->lengthening ? 1 : walk->extents[i].value;
    for (TensorId t = 0; t < program->tensors.count; t++)
        streamed += is_loaded_in_loop(program, t) ? tensor_bytes(arena, program, t) : 0;
    return bands_make(others, walk->extents[work->lengthening].value,
                      set_size(others, streamed / (double)work->set_bytes, (unsigned)cluster));
}

WorkOrder walk_make(Arena *arena, const Program *program, const Launch *launch, int cluster) {
    const Work *work = &launch->work;
    WorkOrder walk = {.work = work,
                      .count = program->grid.count + (launch->runs && launch->joiner != JOINER_STREAM)};
    walk.extents = NEW(arena, Divisor, walk.count);
    for (int i = 0; i < walk.count; i++) {
        int extent = launch->runs;
        if (i < program->grid.count)
            extent = extent_of(arena, program, program->sizes.at, program->grid.at[i].extent);
        walk.extents[i] = divisor_make((unsigned)round_up(extent, i == launch->cluster_index ? cluster : 1));
    }
    if (work->set_bytes)
        walk.bands = make_sets(arena, program, &walk, cluster);
    else if (work->banded != NONE)
        walk.bands =
            bands_make(walk.extents[work->fastest].value, walk.extents[work->banded].value, BAND_ROWS);
    return walk;
}

void walk_point(const WorkOrder *walk, unsigned tile, int *point) {
    const Work *work = walk->work;
    int columns = band_columns(work);
    if (columns != NONE) {
        BandPoint place = band_point(left_over(tile, walk->bands.plane), &walk->bands);
        bool is_reversed = work->set_bytes && work->rising;
        point[columns] = (int)(is_reversed ? walk->extents[columns].value - 1 - place.column : place.column);
        tile = divided(tile, walk->bands.plane) * walk->bands.height + place.row;
    }
    for (int n = 0, index; (index = walked_index(work, walk->count, n)) != NONE; n++) {
        point[index] = (int)left_over(tile, walk->extents[index]);
        tile = divided(tile, walk->extents[index]);
    }
}
