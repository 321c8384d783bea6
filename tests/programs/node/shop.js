// A program with known call chains. The argument is the mode: see `modes` at the end.
const fs = require('fs');
const vm = require('vm');
const zlib = require('zlib');
const { Worker, isMainThread } = require('worker_threads');

function say(word) {
    fs.writeSync(1, word + '\n');
}

function hot_loop(count) {
    let total = 0;
    for (let number = 0; number < count; number++)
        total = (total + number * 7) % 1000003;
    return total;
}

function checkout() {
    return hot_loop(500000) + 1;
}

function serve() {
    for (;;) {
        checkout();
        say('round');
    }
}

// hang: the main thread waits beneath one function of each kind, and a worker beneath another.

function wait_for_payment() {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

function café() {
    say('ready');
    wait_for_payment();
}

function 结账𠮷() {
    café();
}

const handlers = {};
handlers.refund = function () {
    结账𠮷();
};

class Stock {
    constructor() {
        this.reserve();
    }

    reserve() {
        handlers.refund();
    }
}

// A function's name comes after its variables, and V8 keeps them in another way when there are many.
function compile_with_variables(name, count) {
    const variables = Array.from({ length: count }, (_, number) => `v${number}`);
    const source = `(function ${name}(then) { let ${variables}; then(() => [${variables}]); })`;
    return vm.runInThisContext(source, { filename: `/generated/${name}-` + String(count).repeat(8) });
}

function revive() {
    compile_with_variables('few', 74)(function next() {
        compile_with_variables('many', 75)(() => new Stock());
    });
}

function compare() {
    JSON.parse('1', revive);
}

function hang() {
    globalThis.sort_orders = function sort_orders() {
        [2, 1].sort(compare);
    };
    new Worker(__filename).on('online', () => import('/app/till.mjs'));
}

function audit() {
    // (module (import "e" "f" (func)) (func (export "run") call 0))
    const code = '0061736d01000000010401600000020701016501660000030201000707010372756e00010a0601040010000b';
    const module = new WebAssembly.Module(Buffer.from(code, 'hex'));
    new WebAssembly.Instance(module, { e: { f: wait_for_payment } }).exports.run();
}

// churn: closures are young, and the collector soon gives their addresses to others.

function run_tea() {
    return function made_for_tea() {
        return new Array(2000).fill(1).length;
    }();
}

function run_jam() {
    return function made_for_jam() {
        return new Array(2000).fill(2).length;
    }();
}

function churn() {
    say('ready');
    for (;;)
        Math.random() < 0.5 ? run_tea() : run_jam();
}

// mixed: the event loop, promises, allocation, garbage collection, libraries and system calls.

const kept = [];

function by_price(left, right) {
    return right.price - left.price;
}

async function handle(number) {
    const items = [];
    for (let item = 0; item < 200; item++)
        items.push({ name: `item ${item}`, price: Math.pow(item, 1.5) % 97 });
    await null;
    const text = JSON.stringify({ number, items: items.sort(by_price) });
    kept[number % 500] = text.replace(/(\d+)\.(\d+)/g, '$2');
    fs.statSync('/');
    return JSON.parse(zlib.inflateSync(zlib.deflateSync(text)));
}

function mixed() {
    let number = 0;
    say('ready');
    setImmediate(async function turn() {
        await handle(number++);
        setImmediate(turn);
    });
}

const modes = { hang, churn, mixed };

function main() {
    if (!isMainThread) {
        audit();
    } else if (process.argv[2] === 'spin') {
        say('ready');
        serve();
    } else {
        modes[process.argv[2]]();
    }
}

main();
