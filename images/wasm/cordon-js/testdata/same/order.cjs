const EventEmitter = require('events'), { setTimeout: sleep } = require('timers/promises');

process.on('exit', (status) => console.log('exit', status));
process.on('unhandledRejection', (reason) => console.log('unhandled', reason));
process.once('uncaughtException', (error) => console.log('uncaught', error.message));
clearTimeout(setTimeout(() => console.log('cleared'), 1));
setTimeout(() => console.log('unreferenced'), 1e6).unref();
Promise.resolve().then(() => console.log('promise'));
queueMicrotask(() => console.log('microtask'));
process.nextTick((value) => console.log('tick', value), 1);
Promise.reject('reason');
Promise.reject('handled').catch(() => {});
setImmediate(() => { throw new Error('thrown'); });

/** @param {number} limit */
async function* numbers(limit) {
  try {
    for (var i = 0; i < limit; i++) {
      try {
        console.log('sent', yield await sleep(1, i));
      } catch (error) {
        console.log('caught', error);
      }
    }
    yield* ['a', 'b'];
    return 'end';
  } finally {
    console.log('finally');
  }
}

setImmediate(async () => {
  for await (const n of numbers(1)) console.log(n);
  for await (const n of numbers(5)) if (n === 1) break;
  const g = numbers(2);
  console.log(await Promise.all([g.next(), g.next('x'), g.throw('y'), g.return(7), g.next()]));
  for await (const v of { v: 3, async* [Symbol.asyncIterator]() { yield this.v; } }) console.log(v);
  let turns = 0;
  await new Promise((resolve) => { const id = setInterval(() => ++turns === 3 && resolve(clearInterval(id)), 1); });
  console.log(turns, await Promise.race([sleep(1, 'soon'), sleep(20, 'late')]));
  const control = new AbortController(), aborted = sleep(1e6, 0, { signal: control.signal });
  control.abort();
  console.log(await aborted.catch((error) => error.name));
  const emitter = new (class extends EventEmitter {})();
  emitter.on('e', (...values) => console.log('on', values)).prependOnceListener('e', () => console.log('once'));
  console.log(emitter.emit('e', 1, 2), emitter.emit('e'), emitter.emit('other'), emitter.listenerCount('e'), emitter.eventNames());
  console.log(typeof process.hrtime.bigint(), process.hrtime(process.hrtime()).length, performance.now() > 0);
  process.exitCode = 3;
});
