// Every chip.
#include "target/chip.h"

extern const Chip HOPPER, BLACKWELL;

const Chip *const CHIPS[] = {&HOPPER, &BLACKWELL, NULL};
