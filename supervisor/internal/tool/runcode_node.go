package tool

// runJavaScript runs $src as if it lay in the current folder, which is where
// Node then looks for ./x and node_modules. What compiles as CommonJS runs as
// that. The rest runs as an ES module, given require, from standard input: the
// one way to choose a module's folder that every Node since 18 has.
const runJavaScript = `cat >"$dir/commonjs.cjs" <<'END' || exit
const fs = require('fs'), Module = require('module'), path = require('path');
const code = fs.readFileSync(process.argv.pop(), 'utf8').replace(/^\uFEFF/, '').replace(/^#!/, '//');
try {
  require('vm').compileFunction(code, ['exports', 'require', 'module', '__filename', '__dirname']);
} catch {
  fs.writeFileSync(path.join(__dirname, 'is-module'), '');
  return;
}
const main = new Module('.');
main.path = process.cwd();
main.filename = process.argv[1] = path.join(main.path, '[code].cjs');
main.paths = Module._nodeModulePaths(main.path);
process.mainModule = main;
main._compile(code, main.filename);
END
"$bin" "$dir/commonjs.cjs" "$src" || exit
[ -e "$dir/is-module" ] || exit 0
cat >"$dir/globals.cjs" <<'END' || exit
const Module = require('module'), threads = require('worker_threads');
globalThis.__dirname = process.cwd();
globalThis.__filename = require('path').join(process.cwd(), '[code].mjs');
globalThis.require = Module.createRequire(globalThis.__filename);
// A child or a worker that inherited --input-type would refuse to run a file.
process.execArgv = [];
threads.Worker = class Worker extends threads.Worker {
  constructor(file, options) { super(file, { execArgv: [], ...options }); }
};
Module.syncBuiltinESMExports();
END
"$bin" --require "$dir/globals.cjs" --input-type=module <"$src"`

// stripTypes rewrites $src as JavaScript. Stripping keeps every position, so it
// is tried first; enums and namespaces need the transform.
const stripTypes = `"$bin" --no-warnings --input-type=commonjs - "$src" <<'END' || exit
const fs = require('fs'), strip = require('module').stripTypeScriptTypes, file = process.argv[2];
if (!strip) {
  console.error('RunCode: cannot run typescript: it needs Node 22.13 or later, and this is ' + process.version);
  process.exit(127);
}
const code = fs.readFileSync(file, 'utf8');
let failure;
for (const mode of ['strip', 'transform']) {
  try {
    fs.writeFileSync(file, strip(code, { mode }));
    process.exit(0);
  } catch (error) {
    failure ??= error;
  }
}
console.error(failure.stack.split('\n    at ')[0]);
process.exit(1);
END
`
