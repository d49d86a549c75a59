#include "os/placement.h"

void usp_move_to_other_processor(void) {
}
