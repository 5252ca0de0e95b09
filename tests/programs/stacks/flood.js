'use strict';
// One unbroken flood of timers. Prints when each began, in nanoseconds of the monotonic clock.
const TIMERS = 2500;
const starts = [];

function spin(ms) {
  const until = performance.now() + ms;
  while (performance.now() < until);
}

function expire() {
  starts.push(Number(process.hrtime.bigint()));
  spin(0.2);
}

// A timer that is not yet due would let the loop turn in between. The wait is no stall, so the flood is the first.
for (let i = 0; i < TIMERS; i++) setTimeout(expire, 1);
spin(2);
process.on('exit', () => console.log(JSON.stringify(starts)));
