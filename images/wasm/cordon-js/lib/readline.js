const EventEmitter = require('events');

class Interface extends EventEmitter {
  #input;
  #output;
  /** @type {((answer: string) => void) | undefined} */
  #asking;
  closed = false;

  /** @param {EventEmitter} input @param {{write: Function}} [output] */
  constructor(input, output) {
    super();
    this.#input = input;
    this.#output = output;
    let rest = '';
    input.setEncoding?.('utf8');
    input.on('data', (text) => {
      const lines = (rest + text).split('\n');
      rest = lines.pop();
      for (const line of lines) this.#deliver(line);
    }).on('end', () => {
      if (rest) this.#deliver(rest);
      this.close();
    }).on('error', (error) => this.emit('error', error));
  }

  /** @param {string} text */
  #deliver(text) {
    const line = text.endsWith('\r') ? text.slice(0, -1) : text, asking = this.#asking;
    this.#asking = undefined;
    if (asking) asking(line);
    else this.emit('line', line);
  }

  /** Without a callback it returns a promise. @param {string} query @param {(answer: string) => void} [callback] */
  question(query, callback) {
    if (!callback) return new Promise((resolve) => this.question(query, resolve));
    this.#output?.write(query);
    this.#asking = callback;
  }

  pause() { this.#input.pause(); }
  resume() { this.#input.resume(); }

  close() {
    if (this.closed) return;
    this.closed = true;
    this.pause();
    this.emit('close');
  }

  [Symbol.asyncIterator]() {
    const events = EventEmitter.on(this, 'line', { close: ['close'] });
    return { next: () => events.next().then(({ value, done }) => ({ value: value?.[0], done })), return: () => events.return() };
  }
}

module.exports = {
  Interface,
  /** @param {any} options The input, or an object with input and output. @param {{write: Function}} [output] */
  createInterface: (options, output) => new Interface(options.input ?? options, options.output ?? output),
};
module.exports.promises = module.exports;
