/* Wakes the recorder just when a loop could have become late, since a wake-up disturbs whatever shares its
 * CPU. */
#pragma once

#include "cli/record/recorder.h"

/* A session that stays on keeps to the slowest pace, and yields rarely. */
void cadence_add(struct recorder *recorder, uint32_t threshold_ms, bool stays_on);

/* How long the recorder may sleep from now. */
uint64_t cadence_period_ns(const struct model *model, uint32_t threshold_ms, uint64_t now_ns);
