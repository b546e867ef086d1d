#include "alias.h"

i2v_status alias_build(const double *weights, const int32_t *rows, int64_t n, alias_cell *cells) {
    bool ok = true;
    double *mass = allocate((size_t)n, sizeof *mass, &ok), total = 0;
    /* Two stacks in one array: cells with too little mass from the front, those with too much from the back. */
    int32_t *stacks = allocate((size_t)n, sizeof *stacks, &ok);
    int64_t n_light = 0, heavy = n;
    for (int64_t i = 0; i < n; i++) total += weights[i];
    for (int32_t i = 0; ok && i < n; i++) {
        mass[i] = weights[i] / total * (double)n;
        cells[i] = (alias_cell){UINT32_MAX, {rows[i], rows[i]}};
        stacks[mass[i] < 1 ? n_light++ : --heavy] = i;
    }
    while (n_light && heavy < n) {
        int32_t light = stacks[--n_light], donor = stacks[heavy];
        cells[light].threshold = (uint32_t)(MAX(mass[light], 0) * 0x1p32);
        cells[light].rows[1] = rows[donor];
        mass[donor] -= 1 - mass[light];
        if (mass[donor] < 1) stacks[n_light++] = donor, heavy++;
    }
    free(mass);
    free(stacks);
    return ok ? I2V_OK : I2V_NO_MEMORY;
}
