/* Wakes the recorder just when a loop could have become late, since a wake-up disturbs whatever shares its
 * CPU. */
#pragma once

#include "cli/record/recorder.h"

void cadence_add(struct recorder *recorder, uint32_t threshold_ms);
