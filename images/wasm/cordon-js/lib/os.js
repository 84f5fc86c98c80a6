const { env } = require('process');

module.exports = {
  EOL: '\n',
  platform: () => 'wasi',
  type: () => 'WASI',
  release: () => 'preview1',
  arch: () => 'wasm32',
  endianness: () => 'LE',
  hostname: () => env.HOSTNAME ?? 'localhost',
  homedir: () => env.HOME ?? '/',
  tmpdir: () => env.TMPDIR ?? '/tmp',
  availableParallelism: () => 1,
  // Node too gives none where it cannot tell.
  cpus: () => [],
};
