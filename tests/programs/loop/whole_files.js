// The file operations that Node 26 gives to the pool as one request each.
const fs = require('node:fs/promises');

(async () => {
  await fs.mkdir('from/inner', { recursive: true });
  await fs.writeFile('from/inner/note', 'text');
  await fs.readFile('from/inner/note');
  await fs.readdir('from', { recursive: true });
  await fs.cp('from', `to-${process.pid}`, { recursive: true });
})();
