'use strict';
// A process to attach to. It writes its pid to the file `pid`, and does what each line on the FIFO `orders` says.
const { fork } = require('node:child_process');
const fs = require('node:fs');
const net = require('node:net');
const { Worker, isMainThread, workerData } = require('node:worker_threads');

const tell = (name, text = '') => { fs.writeFileSync(`${name}.new`, String(text)); fs.renameSync(`${name}.new`, name); };
const threadId = () => fs.readlinkSync('/proc/thread-self').split('/').pop();

function spinUntil(file) {
  while (!fs.existsSync(file)) for (let i = 0; i < 1e5; i++);
}

let isHot = false;
const deeds = {
  // Blocks until the file `release` appears.
  stick() { tell('stuck', threadId()); spinUntil('release'); setImmediate(tell, 'released'); },
  stall() { for (const until = Date.now() + 600; Date.now() < until;); setTimeout(tell, 50, 'stalled'); },
  // The same, while it keeps setting timers, which moves the loop's clock on.
  fidget() {
    for (const until = Date.now() + 600; Date.now() < until;) clearTimeout(setTimeout(() => {}, 1e4));
    setTimeout(tell, 50, 'stalled');
  },
  tick() { setTimeout(() => fs.stat('.', () => setImmediate(() => setTimeout(tell, 5, 'ticked', threadId()))), 5); },
  pulse() { setInterval(fs.stat, 5, '.', () => {}); tell('pulsing'); },
  heat() { isHot = true; (function turn() { if (isHot) setImmediate(turn); })(); tell('hot'); },
  burst() { let left = 3e5; (function turn() { if (left--) setImmediate(turn); else tell('cooled'); })(); },
  cool() { isHot = false; },
  worker(deed) { new Worker(__filename, { workerData: deed }); },
  child(deed) { fork(__filename, [deed]).disconnect(); },
  exit() { process.exit(0); },
};

const given = isMainThread ? process.argv[2] : workerData;
if (given) {
  setTimeout(deeds[given], 300);
} else {
  const orders = new net.Socket({ fd: fs.openSync('orders', 'r+'), writable: false }).setEncoding('utf8');
  orders.on('data', (text) => {
    for (const [deed, argument] of text.trim().split('\n').map((line) => line.split(' '))) deeds[deed](argument);
  });
  setImmediate(tell, 'pid', process.pid);
}
